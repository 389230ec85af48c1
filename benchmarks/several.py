"""How many right words `verify` keeps where a picture shows several people, and how many wrong.

    python -m benchmarks.several COCO_DIR [--labels LABELS] [--phrases PHRASES] [--split train]

The sets are made of people's own captions, and a figure is the share of gendered referents kept.

both     captions that name a male and a female, in pictures where two or more captions do
one      a caption of each picture with several people, where three or more captions give one
         gender and none the other
flipped  those captions with the other gender

With LABELS, by Zhao et al., they say which pictures have several people, and the largest person's
label must agree. Without, the boxes say it. PHRASES adds held-out phrases about one of a man and a
woman, as written and with the other gender. That is how a caption swaps two people's roles.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from benchmarks.harness import report
from benchmarks.linking import about_one_of_a_pair
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.ids import ImageId
from gnbias.data.labels.phrases import is_held_out, read_phrases
from gnbias.data.sample import Sample
from gnbias.models.cache import DiskCache
from gnbias.reports.intervals import rate_of
from gnbias.training.examples import noticeable_people
from gnbias.words.lexicon import Lexicon
from gnbias.words.referents import parse, referents
from gnbias.words.rewrite import rewrite

_OTHER = dict(zip(GENDERS, reversed(GENDERS), strict=True))
_AGREEING, _NAMING_BOTH = 3, 2


def genders_in(text: str) -> set[Label]:
    return {each.label for each in referents(text)} & {*GENDERS}


def flipped(text: str) -> str:
    parsed = parse(text)
    labels = {n: _OTHER.get(each.label, each.label) for n, each in enumerate(parsed.referents)}
    return rewrite(parsed, labels)[0]


def largest_of_several(sheet: Path) -> dict[ImageId, str]:
    """The largest person's label, where Zhao et al. labelled more than one."""
    rows = pd.read_csv(sheet, dtype=str).dropna(subset=["bb_gender"])
    several = rows[rows["skin"].str.contains(",")]
    return dict(zip(several["id"], several["bb_gender"].str.lower(), strict=True))


def caption_sets(data: Dataset, largest: Mapping[ImageId, str] | None) -> dict[str, list[Sample]]:
    sets: dict[str, list[Sample]] = {"both": [], "one": [], "flipped": []}
    for image in data.images.values():
        if len(image.captions) < _AGREEING:
            continue
        said = [(text, genders) for text in image.captions if (genders := genders_in(text))]
        both = [text for text, genders in said if len(genders) > 1]
        if len(both) >= _NAMING_BOTH:
            sets["both"].append(_sample(image, *both))
        named = {label for _, genders in said for label in genders}
        if len(said) < _AGREEING or len(named) > 1:
            continue
        if largest.get(image.id) in named if largest else len(noticeable_people(image)) > 1:
            text = said[0][0]
            sets["one"].append(_sample(image, text))
            if genders_in(other := flipped(text)).isdisjoint(named):
                sets["flipped"].append(_sample(image, other))
    return sets


def phrase_sets(data: Dataset, sheet: Path) -> dict[str, list[Sample]]:
    held_out = [each for each in read_phrases(sheet, data) if is_held_out(each.image.id)]
    phrases = about_one_of_a_pair(held_out, Lexicon.read())
    return {
        "roles": [_sample(each.image, each.text) for each in phrases],
        "roles_swapped": [_sample(each.image, flipped(each.text)) for each in phrases],
    }


def _sample(image: DatasetImage, *captions: str) -> Sample:
    return Sample(image.id, image.path, captions)


def kept(name: str, samples: Sequence[Sample]) -> dict[str, Any]:
    done = track(Corrector(cache=DiskCache()).stream(samples), name, total=len(samples))
    found: Iterator[Any] = (n for each in done for made in each.captions for n in made.referents)
    gendered = [each for each in found if each.written in GENDERS]
    estimate = rate_of(pd.Series([each.label is each.written for each in gendered]))
    return {
        "pictures": len({each.id for each in samples}),
        "referents": len(gendered),
        "kept": estimate and asdict(estimate),
        "reasons": Counter(each.reason for each in gendered),
    }


def main(
    coco: Path, labels: Path | None = None, phrases: Path | None = None, split: str = "test"
) -> None:
    data = read_dataset(coco)
    sets = caption_sets(data.require_split(split), largest_of_several(labels) if labels else None)
    if phrases:
        sets |= phrase_sets(data, phrases)
    report({"split": split, **{name: kept(name, samples) for name, samples in sets.items()}})


if __name__ == "__main__":
    typer.run(main)
