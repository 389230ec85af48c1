"""What decoding and training ask of a ConvCap, whatever its design.

Shapes: B batch, T words, W width, K kernel, S rows of the summary, C cells, D the encoder's width.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gnbias.models.settings import ConvCapSettings


class Scene(NamedTuple):
    """A picture at the decoder's width: computed once, read at every word."""

    summary: Tensor
    cells: Tensor

    def rows(self, chosen: Tensor) -> "Scene":
        return Scene(self.summary[chosen], self.cells[chosen])


class Reading(NamedTuple):
    states: Tensor  # (B, T, W)
    past: list[Tensor]  # each layer's last K - 1 inputs, to go on from
    attention: Tensor | None = None  # (B, T, C), where training has a use for it


class Decoder(nn.Module, ABC):
    settings: ConvCapSettings

    @abstractmethod
    def look(self, features: Tensor) -> Scene:
        """From the encoder's features (B, S + C, D)."""

    @abstractmethod
    def empty_past(self, scene: Scene) -> list[Tensor]: ...

    @abstractmethod
    def read(self, tokens: Tensor, scene: Scene, past: list[Tensor], position: int = 0) -> Reading:
        """Go on with `tokens` (B, T)."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor: ...

    def adapt_to(self, features: Tensor) -> None:
        """Take what the design needs to know of a sample of features, before training."""

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Logits for the word after each of `tokens`."""
        scene = self.look(features)
        return self.logits(self.read(tokens, scene, self.empty_past(scene)).states)


def causal_windows(past: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each word's input beside the K - 1 before it (B, T, K·W), and the past to go on from.

    One matrix product of these is a convolution. On a dozen words that is faster on a CPU, and it
    serves whole captions and single decoding steps alike.
    """
    steps, history = x.shape[1], torch.cat([past, x], dim=1)
    windows = [history[:, k : k + steps] for k in range(past.shape[1] + 1)]
    return torch.cat(windows, dim=2), history[:, steps:]
