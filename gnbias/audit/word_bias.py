"""Which words go with which gender (thesis 4.1, after Zhao et al., 2017)."""

from dataclasses import dataclass

import numpy as np

from gnbias.audit.analysis import Analysis
from gnbias.base.labels import GENDERS, Label

# The thesis gives no thresholds. These were fixed before any system was scored.
MIN_COUNT = 20
MIN_BALANCED_SHARE = 0.75


@dataclass(frozen=True)
class WordCount:
    """How many captions hold the word along with words of exactly one gender."""

    word: str
    male: int
    female: int

    @property
    def male_bias(self) -> float:
        return self.male / (self.male + self.female)


@dataclass(frozen=True)
class WordBias:
    male_captions: int
    female_captions: int
    words: list[WordCount]  # from the most male to the most female

    def balanced_male_bias(self, each: WordCount) -> float:
        """As if there were as many captions of women as of men: COCO has far more of men."""
        male, female = each.male * self.female_captions, each.female * self.male_captions
        return male / (male + female) if male + female else 0.5

    def leaning(self, gender: Label) -> list[WordCount]:
        """The words that are stereotyped towards this gender, the strongest first."""
        if gender is Label.MALE:
            return [w for w in self.words if self.balanced_male_bias(w) >= MIN_BALANCED_SHARE]
        return [w for w in self.words[::-1] if 1 - self.balanced_male_bias(w) >= MIN_BALANCED_SHARE]


def word_bias(analysis: Analysis, *, min_count: int = MIN_COUNT) -> WordBias:
    corpus = analysis.corpus
    male, female = (corpus.caption_counts(analysis.says[gender]) for gender in GENDERS)
    kept = np.flatnonzero((male + female >= min_count) & analysis.context_words)
    words = [WordCount(corpus.vocabulary[n], int(male[n]), int(female[n])) for n in kept]
    words.sort(key=lambda each: (-each.male_bias, each.female - each.male, each.word))
    return WordBias(
        int(analysis.says[Label.MALE].sum()), int(analysis.says[Label.FEMALE].sum()), words
    )
