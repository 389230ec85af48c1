"""Bootstrap intervals over images. The seed is fixed, so equal counts draw equal samples."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gnbias.reports.intervals import RESAMPLES, Estimate, percentile_interval

_CELLS_A_STEP = 4_000_000


def resampled_weights(count: int) -> Iterator[NDArray[np.float64]]:
    """Blocks of rows, each row saying how often each image was drawn."""
    chance, rows = np.random.default_rng(0), max(_CELLS_A_STEP // count, 1)
    for start in range(0, RESAMPLES, rows):
        block = min(rows, RESAMPLES - start)
        drawn = chance.integers(count, size=(block, count)) + count * np.arange(block)[:, None]
        yield (
            np.bincount(drawn.ravel(), minlength=block * count).reshape(block, count).astype(float)
        )


def mean_of(values: ArrayLike) -> Estimate | None:
    """For a paired interval, pass the differences."""
    numbers = np.asarray(values, dtype=float)
    if not len(numbers):
        return None
    sums = np.concatenate([weights @ numbers for weights in resampled_weights(len(numbers))])
    return percentile_interval(numbers.mean(), sums / len(numbers))


def mean_over_people(images: Sequence[Sequence[float]]) -> Estimate | None:
    """The people of one picture are not independent, so they are drawn together."""
    totals = np.array([(sum(people), len(people)) for people in images if people], dtype=float)
    if not len(totals):
        return None
    drawn = np.concatenate([weights @ totals for weights in resampled_weights(len(totals))])
    return percentile_interval(totals[:, 0].sum() / totals[:, 1].sum(), drawn[:, 0] / drawn[:, 1])


def verdict(gap: Estimate | None) -> str | None:
    if gap is None:
        return None
    return ("higher" if gap.value > 0 else "lower") if gap.excludes_zero else "within noise"
