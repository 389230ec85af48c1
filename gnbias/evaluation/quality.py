"""Caption quality, through pycocoevalcap's scorers. All captions are tokenised already."""

from collections.abc import Sequence
from statistics import fmean

from pycocoevalcap.cider.cider import Cider


def cider_by_image(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Word weights come from the whole set: score it once, then average any subset."""
    _, scores = Cider().compute_score(
        {index: list(each) for index, each in enumerate(references)},
        {index: [caption] for index, caption in enumerate(captions)},
    )
    return [float(score) for score in scores]


def cider(captions: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    return fmean(cider_by_image(captions, references))
