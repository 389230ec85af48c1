"""Teach a captioner each caption's next word, from cached features or through its encoder."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gnbias.coco.images import open_image
from gnbias.models.captioner import Captioner
from gnbias.models.vocabulary import PAD
from gnbias.training.features import stack
from gnbias.training.loop import Task, shuffled_batches
from gnbias.training.pictures import Pictures
from gnbias.training.tuning import TunedEncoder

_BATCHES_SORTED_TOGETHER = 16


class NextWord:
    def __init__(
        self,
        captioner: Captioner,
        pictures: Pictures,
        tokens: list[list[list[str]]],
        label_smoothing: float,
    ) -> None:
        """`tokens` are the wording to learn of each of the pictures' captions."""
        self._network, self._pictures, self._smoothing = (
            captioner.network,
            pictures,
            label_smoothing,
        )
        # A caption that is cut short loses its end token too, and so teaches no false ending.
        longest = captioner.settings.network.max_words + 2
        self._captions = [
            captioner.vocabulary.encode(caption)[:longest] for each in tokens for caption in each
        ]
        self._predicted = torch.tensor([len(each) - 1 for each in self._captions])
        self._of_image = [range(*each) for each in pairwise([0, *accumulate(map(len, tokens))])]

    def on_features(self, batch_size: int) -> Task:
        """A batch holds `batch_size` captions."""
        pictures = self._pictures
        rows = [row for row, each in zip(pictures.rows, self._of_image, strict=True) for _ in each]
        # Lengths before rewording, so that both captioners get the same batches.
        lengths = torch.tensor([len(text.split()) for each in pictures.captions for text in each])

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            captions = mine.tolist()
            features = stack([rows[n] for n in captions])
            return [features, self._padded(captions), self._predicted[whole].sum()]

        return Task(
            self._network, lambda: _batches_by_length(lengths, batch_size), load, self._loss
        )

    def on_pixels(self, encoder: TunedEncoder, batch_size: int) -> Task:
        """A batch holds `batch_size` images with all their captions, so each is encoded once."""
        images = self._pictures.images

        def captions_of(chosen: Tensor) -> list[int]:
            return [caption for n in chosen.tolist() for caption in self._of_image[n]]

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            return [
                encoder.pixels([open_image(images[n].path) for n in mine.tolist()]),
                torch.tensor(
                    [row for row, n in enumerate(mine.tolist()) for _ in self._of_image[n]]
                ),
                self._padded(captions_of(mine)),
                self._predicted[captions_of(whole)].sum(),
            ]

        def loss(pixels: Tensor, rows: Tensor, tokens: Tensor, words_in_batch: Tensor) -> Tensor:
            return self._loss(encoder(pixels)[rows], tokens, words_in_batch)

        def batches() -> Sequence[Tensor]:
            return shuffled_batches(torch.arange(len(images)), batch_size)

        return Task(self._network, batches, load, loss, encoder=encoder)

    def _padded(self, captions: list[int]) -> Tensor:
        return pad_sequence([torch.tensor(self._captions[n]) for n in captions], batch_first=True)

    def _loss(self, features: Tensor, tokens: Tensor, words_in_batch: Tensor) -> Tensor:
        network, wanted = self._network, tokens[:, 1:]
        scene = network.look(features)
        states, _, attention = network.read(tokens[:, :-1], scene, network.empty_past(scene))
        summed = F.cross_entropy(
            network.logits(states).flatten(0, 1),
            wanted.flatten(),
            ignore_index=PAD,
            label_smoothing=self._smoothing,
            reduction="sum",
        )
        if attention is not None:  # the original design asks that each cell be looked at once
            is_word = wanted != PAD
            looks = (attention * is_word[..., None]).sum(1)  # (B, C)
            summed = summed + ((1 - looks).square().mean(1) * is_word.sum(1)).sum()
        return summed / words_in_batch


def _batches_by_length(lengths: Tensor, batch_size: int) -> Sequence[Tensor]:
    """Shuffled batches of captions of like length, so that little work goes into padding."""
    batches = [
        batch
        for pool in torch.split(torch.randperm(len(lengths)), batch_size * _BATCHES_SORTED_TOGETHER)
        for batch in torch.split(pool[lengths[pool].argsort(stable=True)], batch_size)
    ]
    return [batches[index] for index in torch.randperm(len(batches))]
