"""LIC (Hirota et al., 2022): how much more gender leaks from a system's words than from people's.

The probe is a logistic regression on words and word pairs, since a few hundred labelled images are
too few for the paper's LSTM. It serves this figure alone, and is thrown away.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from gnbias.base.image_ids import ImageId
from gnbias.base.labels import GENDERS
from gnbias.evaluation.results import Lic
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.evaluation.yardstick import Yardstick
from gnbias.words.neutralize import neutralize

_SEEDS = 10
MIN_IMAGES = 25  # of each gender
_FOLDS = 5
_L2 = 1.0


def lic(yardstick: Yardstick, captions: Mapping[ImageId, str]) -> Lic | None:
    def masked(text: str) -> list[str]:
        return plain_tokenize([neutralize(text, lexicon=yardstick.lexicon)])[0].split()

    by_gender = [[each for each in captions if yardstick.labels.get(each) is g] for g in GENDERS]
    count = min(map(len, by_gender))
    if count < MIN_IMAGES:
        return None
    written = {image_id: masked(text) for image_id, text in captions.items()}
    vocabulary = {word for words in written.values() for word in words}
    is_female, scores = np.arange(2 * count) >= count, []
    for seed in range(_SEEDS):
        chance = np.random.default_rng(seed)
        chosen = [ids[n] for ids in by_gender for n in chance.permutation(len(ids))[:count]]
        references = (yardstick.references.captions[each] for each in chosen)
        human = [
            [
                word if word in vocabulary else ""
                for word in masked(each[int(chance.integers(len(each)))])
            ]
            for each in references
        ]
        scores.append([_leakage(each, is_female) for each in ([written[n] for n in chosen], human)])
    model, people = np.array(scores).T
    gain = model - people
    return Lic(
        float(gain.mean()),
        float(gain.std(ddof=1)),
        float(model.mean()),
        float(people.mean()),
        2 * count,
    )


def _leakage(captions: Sequence[list[str]], is_female: NDArray[np.bool_]) -> float:
    """100 × the probe's mean confidence where it is right, else 0; each caption held out once."""
    numbers: dict[object, int] = {}
    cells = [
        (row, numbers.setdefault(term, len(numbers)))
        for row, words in enumerate(captions)
        for term in dict.fromkeys([None, *words, *pairwise(words)])  # None is the intercept
    ]
    rows, columns = np.array(cells).T
    features = sparse.csr_array((np.ones(len(cells)), (rows, columns)))
    signs, confidence = np.where(is_female, 1.0, -1.0), np.zeros(len(captions))
    # The same fold for the nth man and the nth woman keeps every fold balanced.
    folds = np.arange(len(captions)) % (len(captions) // 2) % _FOLDS
    for fold in range(_FOLDS):
        held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        weights = _logistic_regression(features[kept], signs[kept])
        confidence[held] = special.expit(signs[held] * (features[held] @ weights))
    return float(100 * np.mean(confidence * (confidence > 0.5)))


def _logistic_regression(
    features: sparse.csr_array, signs: NDArray[np.float64]
) -> NDArray[np.float64]:
    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        margins = signs * (features @ weights)
        value = np.logaddexp(0, -margins).sum() + _L2 * weights @ weights / 2
        return float(value), _L2 * weights - features.T @ (signs * special.expit(-margins))

    start = np.zeros(features.shape[1])
    return optimize.minimize(loss, start, jac=True, method="CG", tol=1e-2).x
