"""ConvCap (Aneja et al., 2018): causal GLU convolutions that attend to the picture.

Shapes: B batch, T words, W width, K kernel, C cells, D the encoder's width.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnbias.models.settings import ConvCapSettings
from gnbias.models.standardize import Standardize

_HEADS = 4


class Scene(NamedTuple):
    """A picture at the decoder's width: computed once, read at every word."""

    summary: Tensor  # (B, 1, W)
    cells: Tensor  # (B, heads, C, W / heads)


class Layer(nn.Module):
    def __init__(self, settings: ConvCapSettings) -> None:
        super().__init__()
        width, self.kernel = settings.width, settings.kernel
        self.norm = nn.LayerNorm(width)
        # A convolution written as one matrix product: on a dozen words that is faster on a CPU,
        # and it serves whole captions and single decoding steps alike.
        self.convolution = nn.Linear(self.kernel * width, 2 * width)
        self.query = nn.Linear(width, width)
        self.attended = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, x: Tensor, words: Tensor, scene: Scene, past: Tensor
    ) -> tuple[Tensor, Tensor]:
        steps = x.shape[1]
        history = torch.cat([past, self.norm(x)], dim=1)  # (B, K - 1 + T, W)
        windows = torch.cat([history[:, k : k + steps] for k in range(self.kernel)], dim=2)
        gated = F.glu(self.convolution(windows))  # (B, T, W)
        query = _split_heads(self.query(gated) + words)
        seen = F.scaled_dot_product_attention(query, scene.cells, scene.cells)
        update = gated + self.attended(seen.transpose(1, 2).flatten(2))
        return x + self.dropout(update), history[:, steps:]


class ConvCap(nn.Module):
    def __init__(self, settings: ConvCapSettings, *, feature_width: int, tokens: int) -> None:
        super().__init__()
        self.settings = settings
        width = settings.width
        self.standardize_summary = Standardize(feature_width)
        self.standardize_cells = Standardize(feature_width)
        self.summary = nn.Linear(feature_width, width)
        self.cells = nn.Sequential(nn.Linear(feature_width, width), nn.LayerNorm(width))
        self.positions = nn.Parameter(0.1 * torch.randn(settings.max_words + 1, width))
        self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        # Drawn last, so that one seed gives two vocabularies the same weights everywhere else.
        self.embedding = nn.Parameter(torch.randn(tokens, width) * width**-0.5)
        self.token_bias = nn.Parameter(torch.zeros(tokens))

    def look(self, features: Tensor) -> Scene:
        features = features.float()  # (B, 1 + C, D)
        summary = self.summary(self.dropout(self.standardize_summary(features[:, :1])))
        cells = self.dropout(self.cells(self.standardize_cells(features[:, 1:])))
        return Scene(summary, _split_heads(cells))

    def empty_past(self, scene: Scene) -> list[Tensor]:
        shape = (len(scene.summary), self.settings.kernel - 1, self.settings.width)
        return [scene.summary.new_zeros(shape) for _ in self.layers]

    def read(
        self, tokens: Tensor, scene: Scene, past: list[Tensor], position: int = 0
    ) -> tuple[Tensor, list[Tensor]]:
        """States after `tokens` (B, T), and the last K - 1 inputs of each layer to go on from."""
        words = F.embedding(tokens, self.embedding) * self.settings.width**0.5  # (B, T, W)
        x = self.dropout(words + self.positions[position : position + tokens.shape[1]])
        x = x + scene.summary
        present = []
        for layer, layer_past in zip(self.layers, past, strict=True):
            x, kept = layer(x, words, scene, layer_past)
            present.append(kept)
        return self.norm(x), present

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embedding, self.token_bias)

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Logits for the word after each of `tokens`."""
        scene = self.look(features)
        states, _ = self.read(tokens, scene, self.empty_past(scene))
        return self.logits(states)  # (B, T, tokens)


def _split_heads(x: Tensor) -> Tensor:
    return torch.unflatten(x, 2, (_HEADS, -1)).transpose(1, 2)
