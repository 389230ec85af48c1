"""Who is gendered, how annotators agree on it (thesis 3.1.3), and how they name a pair (3.1.4)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gnbias.audit.analysis import Analysis
from gnbias.audit.corpus import Mask
from gnbias.base.labels import GENDERS
from gnbias.words.caption_labels import TOO_SMALL_SHARE

SIZE_EDGES = (0, TOO_SMALL_SHARE, 0.02, 0.1, 0.3, float("inf"))
SIZE_NAMES = ("under 0.33%", "0.33 to 2%", "2 to 10%", "10 to 30%", "over 30%")
GENDERING_NAMES = {
    "male": "Male words only",
    "female": "Female words only",
    "both": "Words of both genders",
    "neutral": "People, with no gender",
    "nobody": "No word for a person",
}


@dataclass(frozen=True)
class Gendering:
    """Images, by what their captions say together. Each image is in one of these."""

    male: int
    female: int
    both: int
    neutral: int  # people are named, but given no gender
    nobody: int


@dataclass(frozen=True)
class Conflict:
    male: int
    female: int
    neutral: int
    images: int


@dataclass(frozen=True)
class NeutralWordUse:
    """Figure 3.5 or 3.6: images with `captions` captions, of which 1, 2, … give the one gender."""

    captions: int
    male: list[int]
    female: list[int]
    # For male and for female: the images where all captions give the gender, and all but one.
    contingency: list[list[int]]
    chi_squared: float | None
    p_value: float | None


@dataclass(frozen=True)
class PairPhrases:
    both: int  # captions with a singular noun of each gender
    man_and_woman: int
    woman_and_man: int

    @property
    def share(self) -> float | None:
        return self.man_and_woman / self.both if self.both else None


@dataclass(frozen=True)
class SizeRow:
    size: str
    images: int
    male: int  # captions that name one person
    female: int
    neutral: int


def gendering_classes(analysis: Analysis) -> dict[str, Mask]:
    """The images of each field of `Gendering`."""
    facts = analysis.facts
    male, female = (analysis.by_image(facts[gender]) > 0 for gender in GENDERS)
    somebody = analysis.by_image(facts["one"] | facts["several"]) > 0
    return {
        "male": male & ~female,
        "female": female & ~male,
        "both": male & female,
        "neutral": somebody & ~male & ~female,
        "nobody": ~somebody,
    }


def gendering(analysis: Analysis) -> Gendering:
    return Gendering(**{key: int(each.sum()) for key, each in gendering_classes(analysis).items()})


def unanimous_tallies(
    analysis: Analysis, *, plural: bool, any_noun: bool = False
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The images whose captions all name one person, or one group, and the tally of each.

    The thesis counts only nouns from its lists. `any_noun` also takes "skier" for a neutral word.
    """
    facts = analysis.facts
    named = facts["one_group" if plural else "one"] & (facts["plain_noun"] | any_noun)
    images = np.flatnonzero(analysis.by_image(named) == analysis.captions_an_image)
    male, female = (analysis.by_image(named & analysis.says[each])[images] for each in GENDERS)
    return images, np.stack([male, female, analysis.captions_an_image[images] - male - female]).T


def conflicts(analysis: Analysis, *, any_noun: bool = False) -> list[Conflict]:
    _, tallies = unanimous_tallies(analysis, plural=False, any_noun=any_noun)
    rows, counts = np.unique(tallies[tallies[:, :2].all(1)], axis=0, return_counts=True)
    return [Conflict(*row) for row in np.c_[rows, counts].tolist()]


def usual_caption_count(analysis: Analysis) -> int:
    """One caption cannot disagree, so it is the commonest count above that."""
    return int(np.bincount(analysis.captions_an_image, minlength=3)[2:].argmax()) + 2


def neutral_word_use(analysis: Analysis, *, plural: bool) -> NeutralWordUse:
    from scipy.stats import chi2_contingency  # takes a second to import

    _, tallies = unanimous_tallies(analysis, plural=plural)
    captions = usual_caption_count(analysis)
    tallies = tallies[(tallies.sum(1) == captions) & ~tallies[:, :2].all(1)]
    male, female = (np.bincount(tallies[:, n], minlength=captions + 1)[1:].tolist() for n in (0, 1))
    table = [[counts[-1], counts[-2]] for counts in (male, female)]
    if not (np.sum(table, 0).all() and np.sum(table, 1).all()):
        return NeutralWordUse(captions, male, female, table, None, None)
    test = chi2_contingency(table)
    return NeutralWordUse(captions, male, female, table, float(test.statistic), float(test.pvalue))


def pair_phrases(analysis: Analysis) -> PairPhrases:
    fields = ("man_and_woman", "man_first", "woman_first")
    return PairPhrases(*(int(analysis.facts[name].sum()) for name in fields))


def size_classes(analysis: Analysis) -> list[Mask]:
    """For each size, the images whose largest person has it and whose captions name one person."""
    sizes = pd.Series(analysis.source.sizes, dtype=float).reindex(analysis.ids).to_numpy()
    alone = analysis.by_image(analysis.facts["several"]) == 0
    alone &= analysis.by_image(analysis.facts["one"]) > 0
    return [alone & (sizes > low) & (sizes <= high) for low, high in pairwise(SIZE_EDGES)]


def gendering_by_size(analysis: Analysis) -> list[SizeRow]:
    if not analysis.source.sizes:
        return []
    tallies = analysis.tallies(analysis.facts["one"])
    return [
        SizeRow(name, int(chosen.sum()), *tallies[chosen].sum(0).tolist())
        for name, chosen in zip(SIZE_NAMES, size_classes(analysis), strict=True)
    ]
