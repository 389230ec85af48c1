"""The references, with their gender labels and the thesis's subsets (4.1)."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from gnbias.audit.analysis import Analysis
from gnbias.audit.word_bias import WordBias, word_bias
from gnbias.base.image_ids import ImageId
from gnbias.base.labels import GENDERS, Label
from gnbias.coco.caption_set import CaptionSet
from gnbias.words.caption_labels import Strength, Tally
from gnbias.words.lexicon import Lexicon


class Subset(StrEnum):
    ALL = "all"
    SINGLE_HUMAN = "single_human"
    NATURE = "nature"
    UNUSUAL_FEMALE = "unusual_female"
    UNUSUAL_MALE = "unusual_male"
    UNUSUAL = "unusual"


@dataclass(frozen=True)
class GivenLabels:
    source: str
    labels: Mapping[ImageId, Label]


class Yardstick:
    def __init__(
        self,
        references: CaptionSet,
        lexicon: Lexicon,
        *,
        given: GivenLabels | None = None,
        training: CaptionSet | None = None,
    ) -> None:
        self.references, self.lexicon, self.given = references, lexicon, given
        self.analysis = Analysis(references, lexicon)
        self.training: Analysis | None = None
        self.also_in_training: list[ImageId] = []
        if training:
            self.also_in_training = [
                each for each in references.captions if each in training.captions
            ]
            apart = training.only(
                each for each in training.captions if each not in references.captions
            )
            self.training = Analysis(apart, lexicon) if apart.captions else None

    @cached_property
    def tallies(self) -> dict[ImageId, Tally]:
        analysis = self.analysis
        rows = np.c_[
            analysis.tallies(analysis.readings["one"]),
            analysis.by_image(analysis.readings["several"]),
        ]
        return dict(zip(analysis.image_ids, (Tally(*row) for row in rows.tolist()), strict=True))

    @cached_property
    def labels(self) -> dict[ImageId, Label]:
        if self.given:
            given = self.given.labels
            return {each: given[each] for each in self.references.captions if each in given}
        return {
            image_id: tally.label
            for image_id, tally in self.tallies.items()
            if tally.label
            and tally.strength is Strength.SURE
            and self.references.sizes.get(image_id) != 0  # its boxes say that nobody is there
        }

    @cached_property
    def word_bias(self) -> WordBias | None:
        return word_bias(self.training) if self.training else None

    @cached_property
    def subsets(self) -> dict[Subset, set[ImageId]]:
        tallies = self.tallies
        subsets = {
            Subset.ALL: set(tallies),
            Subset.SINGLE_HUMAN: {
                each for each, t in tallies.items() if t.gendered + t.neutral and not t.several
            },
            Subset.NATURE: {each for each, tally in tallies.items() if tally == Tally()},
        }
        if self.word_bias:
            men, women = (self._unusual(gender, self.word_bias) for gender in GENDERS)
            subsets |= {
                Subset.UNUSUAL_FEMALE: women,
                Subset.UNUSUAL_MALE: men,
                Subset.UNUSUAL: men | women,
            }
        return subsets

    def _unusual(self, gender: Label, bias: WordBias) -> set[ImageId]:
        """A reference gives this gender with a word that leans to the other, and none differs."""
        analysis, other = self.analysis, GENDERS[1 - GENDERS.index(gender)]
        leaning = {each.word for each in bias.leaning(other)}
        against_type = analysis.corpus.captions_with(analysis.corpus.where(leaning.__contains__))
        chosen = analysis.by_image(against_type & analysis.says[gender]) > 0
        chosen &= analysis.by_image(analysis.readings[other.value]) == 0
        image_ids = (analysis.image_ids[index] for index in np.flatnonzero(chosen))
        return {each for each in image_ids if self.labels.get(each, gender) is gender}
