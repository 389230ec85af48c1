"""The images behind a row of the audit. report.py writes the keys that are read here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gnbias.audit import annotators
from gnbias.audit.analysis import Analysis
from gnbias.audit.corpus import Mask
from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.base.plurals import counted
from gnbias.data.ids import ImageId
from gnbias.words.text import words_of

CAPTIONS_AN_IMAGE = 10  # that a page shows
_MOST_WORDS = 10  # the key comes from a visitor, and each word costs a pass over all captions
_MOST_IMAGES = 1200
_MOST_CHARACTERS = 400


@dataclass(frozen=True)
class Picked:
    title: str  # what the key means, in words
    total: int
    image_ids: list[ImageId]  # fewer than `total` once shortened
    captions: Mapping[ImageId, Sequence[str]]

    def shortened(self) -> "Picked":
        """The first images and the start of their captions: a few MB at most."""
        image_ids = self.image_ids[:_MOST_IMAGES]
        captions = {
            each: [_cut(text) for text in self.captions[each][:CAPTIONS_AN_IMAGE]]
            for each in image_ids
        }
        return replace(self, image_ids=image_ids, captions=captions)


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def pick(analysis: Analysis, key: str) -> Picked:
    try:
        title, chosen = _chosen(analysis, key)
    except (ValueError, IndexError):
        raise InputError("the audit has no such row") from None
    image_ids = analysis.ids[chosen].tolist()
    return Picked(title, len(image_ids), image_ids, analysis.source.captions)


def _chosen(analysis: Analysis, key: str) -> tuple[str, Mask | NDArray[np.intp]]:
    def images_of(captions: Mask) -> Mask:
        return analysis.by_image(captions) > 0

    match key.split(":", 1):
        case ["gendering", name] if name in annotators.GENDERING_NAMES:
            return annotators.GENDERING_NAMES[name], annotators.gendering_classes(analysis)[name]
        case ["conflict", tally]:
            male, female, neutral = map(int, tally.split())
            images, tallies = annotators.unanimous_tallies(analysis, plural=False)
            title = f"Captions: {male} male, {female} female and {neutral} neutral"
            return title, images[(tallies == (male, female, neutral)).all(1)]
        case ["singular" | "plural" as number, gendered]:
            images, tallies = annotators.unanimous_tallies(analysis, plural=number == "plural")
            is_usual = tallies.sum(1) == annotators.usual_caption_count(analysis)
            genders = np.sort(tallies[:, :2], axis=1)
            how_many = counted(int(gendered), "caption")
            title = f"One gender’s {number} noun in {how_many}, the rest neutral"
            return title, images[is_usual & (genders == (0, int(gendered))).all(1)]
        case ["pair", "man_and_woman" | "man_first" | "woman_first" as fact]:
            return "A man and a woman in one caption", images_of(analysis.facts[fact])
        case ["size", name]:
            chosen = annotators.size_classes(analysis)[annotators.SIZE_NAMES.index(name)]
            is_gendered = ~analysis.says[Label.INDETERMINATE]
            return f"A gendered person of {name} of the picture", chosen & images_of(is_gendered)
        case ["phrase", text] if len(words_of(text)) <= _MOST_WORDS:
            phrase = " ".join(words_of(text))
            return f"“{phrase}”", images_of(analysis.corpus.captions_with_phrase(phrase))
        case ["word", word] if len(word.split()) == 1:
            captions = (
                analysis.corpus.captions_with_phrase(word) & ~analysis.says[Label.INDETERMINATE]
            )
            return f"“{word}” in a gendered caption", images_of(captions)
    raise ValueError(key)
