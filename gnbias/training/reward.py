"""CIDEr-D (Vedantam et al., 2015) as a reward.

pycocoevalcap's scorer counts the whole corpus again at every call, which no training step can
afford. A test holds this one to its scores.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_ORDERS = 4
_LENGTH_SIGMA = 6.0
Words = Sequence[Hashable]
Gram = tuple[Hashable, ...]


class _Vector(NamedTuple):
    weights: dict[Gram, float]
    norms: list[float]  # by order
    length: int


class CiderReward:
    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        """Each image's references. How rare a phrase is among the images sets its weight."""
        images = Counter(
            gram for each in references for gram in {g for words in each for g in _grams(words)}
        )
        self._rarest = math.log(len(references))
        # A phrase of one image weighs as much as one of none, and most are of one.
        self._rarity = {gram: self._rarest - math.log(n) for gram, n in images.items() if n > 1}

    def __call__(self, captions: Sequence[Words], references: Sequence[Words]) -> list[float]:
        """The scores of several captions of one image."""
        wanted = [self._vector(each) for each in references]
        return [
            10 * sum(_similarity(vector, each) for each in wanted) / len(wanted) / _ORDERS
            for vector in map(self._vector, captions)
        ]

    def _vector(self, words: Words) -> _Vector:
        weights = {
            gram: count * self._rarity.get(gram, self._rarest)
            for gram, count in Counter(_grams(words)).items()
        }
        squares = [0.0] * _ORDERS
        for gram, weight in weights.items():
            squares[len(gram) - 1] += weight**2
        return _Vector(weights, [math.sqrt(each) for each in squares], len(words))


def _grams(words: Words) -> list[Gram]:
    return [
        tuple(words[start : start + order])
        for order in range(1, _ORDERS + 1)
        for start in range(len(words) - order + 1)
    ]


def _similarity(caption: _Vector, reference: _Vector) -> float:
    total = 0.0
    for gram, weight in caption.weights.items():
        if wanted := reference.weights.get(gram):
            order = len(gram) - 1
            total += min(weight, wanted) * wanted / (caption.norms[order] * reference.norms[order])
    return total * math.exp(-((caption.length - reference.length) ** 2) / (2 * _LENGTH_SIGMA**2))
