"""How far reviewers agree with each other."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gnbias.reports.intervals import RESAMPLES, Estimate, percentile_interval
from gnbias.review.consensus import COUNTED, vote_counts


def krippendorff_alpha(counts: NDArray[np.int_]) -> Estimate | None:
    """Nominal alpha from each item's count of each label, with a bootstrap over items.

    None where it is undefined: no item has two votes, or all votes are the same.
    """
    patterns, times = np.unique(counts[counts.sum(1) >= 2], axis=0, return_counts=True)
    if not len(patterns):
        return None
    sizes = patterns.sum(1)
    disagreeing_pairs = (sizes**2 - (patterns**2).sum(1)) / (sizes - 1)

    def alpha(weights: NDArray[np.int_]) -> NDArray[np.float64]:
        totals = weights @ patterns  # (samples, labels)
        votes = totals.sum(1)
        by_chance = (votes**2 - (totals**2).sum(1)) / (votes - 1)
        with np.errstate(invalid="ignore"):
            return np.asarray(1 - weights @ disagreeing_pairs / by_chance)

    [value] = alpha(times[None])
    if np.isnan(value):
        return None
    # Items with the same counts are interchangeable, so the patterns are resampled.
    drawn = np.random.default_rng(0).multinomial(times.sum(), times / times.sum(), RESAMPLES)
    return percentile_interval(value, alpha(drawn))


def agreement_by_reviewer(cast: pd.DataFrame) -> "pd.Series[float]":
    """Of the others' counted votes on a reviewer's items, the share that match their own."""
    counts = vote_counts(cast[cast["counts"]]).reindex(cast["item_id"], fill_value=0).to_numpy()
    own = pd.Index(COUNTED).get_indexer(pd.Index(cast["answer"]))
    itself = cast["counts"].to_numpy(int)
    pairs = pd.DataFrame(
        {"same": counts[np.arange(len(counts)), own] - itself, "all": counts.sum(1) - itself}
    )
    sums = pairs.groupby(cast["reviewer_id"].to_numpy()).sum()
    return (sums["same"] / sums["all"]).dropna()
