"""Self-critical training (Rennie et al., 2017), with the other samples as the baseline (Luo, 2020).

The captioner draws several captions of an image, and moves towards those with the better CIDEr.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gnbias.models.captioners.convcap import END, PAD, ConvCapCaptioner, sample, sampling_logits
from gnbias.training.loop import Task, shuffled_batches
from gnbias.training.recipe import SelfCritical

_ORDERS = 4
_LENGTH_SIGMA = 6.0
Words = Sequence[Hashable]
Gram = tuple[Hashable, ...]


def self_critical_task(
    captioner: ConvCapCaptioner,
    rows: Sequence[Tensor],
    tokens: list[list[list[str]]],
    recipe: SelfCritical,
) -> Task:
    network, spelled, samples = captioner.network, captioner.vocabulary.tokens, recipe.samples
    # The end counts as a word. Otherwise CIDEr pays for captions that stop at "with a".
    references = [[[*caption, spelled[END]] for caption in each] for each in tokens]
    reward = CiderReward(references)

    def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
        return [torch.stack([rows[n] for n in mine.tolist()]), mine, torch.tensor(len(whole))]

    def advantages(drawn: Tensor, images: Tensor) -> Tensor:
        captions = [[spelled[n] for n in row[1:] if n != PAD] for row in drawn.tolist()]
        scores = torch.tensor(
            [
                reward(captions[row * samples : (row + 1) * samples], references[image])
                for row, image in enumerate(images.tolist())
            ]
        )  # (B, samples)
        others = (scores.sum(1, keepdim=True) - scores) / (samples - 1)
        return (scores - others).flatten().to(drawn.device)

    def loss(features: Tensor, images: Tensor, images_in_batch: Tensor) -> Tensor:
        network.eval()  # with dropout, the network that is scored would not be the one that drew
        each = torch.arange(len(features), device=features.device).repeat_interleave(samples)
        context = network.project(features).rows(each)
        drawn = sample(network, context, recipe.temperature)
        torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        states = network.read(drawn[:, :-1], context, network.empty_past(context)).states
        is_word = drawn[:, 1:] != PAD
        surprise = F.cross_entropy(
            sampling_logits(network, states[is_word], recipe.temperature),
            drawn[:, 1:][is_word],
            reduction="none",
        )
        weights = advantages(drawn, images)[:, None].expand_as(is_word)[is_word]
        return (surprise * weights).sum() / (images_in_batch * samples)

    def batches() -> Sequence[Tensor]:
        chosen = torch.arange(len(rows))[: recipe.max_images]
        return shuffled_batches(chosen, recipe.schedule.batch_size)

    return Task(network, batches, load, loss)


class _Vector(NamedTuple):
    weights: dict[Gram, float]
    norms: list[float]  # by order
    length: int


class CiderReward:
    """CIDEr-D (Vedantam et al., 2015).

    pycocoevalcap's scorer counts the whole corpus again at every call, which no training step can
    afford. A test holds this one to its scores.
    """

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
