"""Whether a classifier is right as often as it says that it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Band:
    name: str
    people: int
    stated: float  # the mean probability of the likeliest label
    right: float


def bands(stated: Sequence[float], is_right: Sequence[bool]) -> list[Band]:
    """People by the probability of their likeliest label. Empty bands are left out."""
    names = [f"under {_EDGES[0]:.0%}", *(f"from {edge:.0%}" for edge in _EDGES)]
    certainty, hits = np.array(stated), np.array(is_right)
    places = np.digitize(certainty, _EDGES)
    return [
        Band(name, int(here.sum()), float(certainty[here].mean()), float(hits[here].mean()))
        for place, name in enumerate(names)
        if (here := places == place).any()
    ]


def calibration_error(found: Sequence[Band]) -> float:
    """The expected calibration error (Naeini et al., 2015)."""
    gaps = [abs(band.stated - band.right) for band in found]
    return float(np.average(gaps, weights=[band.people for band in found]))
