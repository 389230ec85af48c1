"""Caption quality, through pycocoevalcap's scorers. All captions are tokenised already."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from pycocoevalcap.bleu.bleu_scorer import BleuScorer, cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge


class Case(NamedTuple):
    """One image's caption, and what it is scored against."""

    caption: str
    references: tuple[str, ...]


def cider_by_image(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Word weights come from the whole set: score it once, then average any subset."""
    if not any(text for each in references for text in each):
        return [0.0] * len(captions)  # the scorer would fail on having no word to weigh
    _, scores = Cider().compute_score(
        {index: list(each) for index, each in enumerate(references)},
        {index: [caption] for index, caption in enumerate(captions)},
    )
    return [float(score) for score in scores]


def cider(captions: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    return fmean(cider_by_image(captions, references))


class Overlaps:
    """BLEU and ROUGE-L. Each case is counted once, however many subsets and scorings hold it."""

    def __init__(self) -> None:
        self._counts = cache(self._count)
        self._rouge = cache(lambda case: Rouge().calc_score([case.caption], list(case.references)))

    def bleu(self, cases: Sequence[Case]) -> tuple[list[float], list[list[float]]]:
        """BLEU-1 to 4 of the whole, which is no mean; and of each case."""
        scorer = BleuScorer()
        scorer.ctest = [self._counts(case) for case in cases]
        whole, by_case = scorer.compute_score(option="closest")
        return whole, by_case

    def rouge_l(self, cases: Sequence[Case]) -> float:
        return fmean(map(self._rouge, cases))

    @staticmethod
    def _count(case: Case) -> Any:
        return cook_test(case.caption, cook_refs(case.references))
