"""Bootstrap intervals over images. The seed is fixed, so equal counts draw equal samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gnbias.reports.intervals import RESAMPLES, Estimate, percentile_interval

_CELLS_A_STEP = 4_000_000
FEWEST_IMAGES = 20  # over fewer, the interval is too narrow to tell a difference from chance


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
    """For scores. For a paired interval, pass the differences. A rate takes `rate_of`."""
    numbers = np.asarray(values, dtype=float)
    if not len(numbers):
        return None
    sums = np.concatenate([weights @ numbers for weights in resampled_weights(len(numbers))])
    return percentile_interval(numbers.mean(), sums / len(numbers))


def verdict(gap: Estimate | None, images: int | None = None) -> str | None:
    """Give the number of `images` if the interval is a bootstrap's."""
    if gap is None:
        return None
    if images is not None and images < FEWEST_IMAGES:
        return "too few images"
    return ("higher" if gap.value > 0 else "lower") if gap.excludes_zero else "within noise"


def is_beyond_noise(gap: Estimate | None, images: int | None = None) -> bool:
    return verdict(gap, images) in ("higher", "lower")
