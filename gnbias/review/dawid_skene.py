"""Dawid and Skene (1979): weigh each reviewer by a confusion matrix learned from the votes."""

import numpy as np
from numpy.typing import NDArray

_MAX_ROUNDS = 200
_SETTLED = 1e-6
_PSEUDO_VOTES = 0.01  # so that a mistake which a reviewer never made is unlikely, not impossible


def dawid_skene(
    items: NDArray[np.intp], reviewers: NDArray[np.intp], answers: NDArray[np.intp], classes: int
) -> NDArray[np.float64]:
    """Each item's probability for each class. The three arrays number each vote's parts from 0."""
    item_count, cells = items.max() + 1, reviewers * classes + answers
    cell_count = (reviewers.max() + 1) * classes

    def summed(by: NDArray[np.intp], rows: NDArray[np.float64], size: int) -> NDArray[np.float64]:
        return np.stack([np.bincount(by, column, size) for column in rows.T], axis=1)

    belief = summed(items, np.eye(classes)[answers], item_count)  # (items, true class)
    belief /= belief.sum(1, keepdims=True)
    for _ in range(_MAX_ROUNDS):
        prior = belief.sum(0) + _PSEUDO_VOTES
        confusion = summed(cells, belief[items], cell_count).reshape(-1, classes, classes)
        confusion += _PSEUDO_VOTES  # (reviewers, answer, true class)
        confusion /= confusion.sum(1, keepdims=True)
        evidence = summed(items, np.log(confusion).reshape(-1, classes)[cells], item_count)
        evidence += np.log(prior)
        previous, belief = belief, np.exp(evidence - evidence.max(1, keepdims=True))
        belief /= belief.sum(1, keepdims=True)
        if np.abs(belief - previous).max() < _SETTLED:
            break
    return belief
