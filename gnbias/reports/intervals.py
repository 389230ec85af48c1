"""A figure with its 95% interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def percentile_interval(value: float, resampled: ArrayLike) -> Estimate:
    """Resamples in which the figure is undefined are left out."""
    low, high = np.nanpercentile(np.asarray(resampled, dtype=float), [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))


def share_of(count: int, total: int) -> Estimate | None:
    """With Wilson's interval, which holds for small counts too."""
    from scipy.stats import binomtest  # takes a second to import

    if total == 0:
        return None
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return Estimate(count / total, float(low), float(high))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent shares, by Newcombe's method."""
    value = first.value - second.value
    return Estimate(
        value,
        value - math.hypot(first.value - first.low, second.high - second.value),
        value + math.hypot(first.high - first.value, second.value - second.low),
    )
