"""ConvCap's causal GLU convolutions, made modern so that they learn in minutes.

Beyond the original: layer norm, positions, several attention heads and tied output weights.
Shapes are named in decoder.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnbias.models.decoder import Decoder, Reading, Scene, causal_windows
from gnbias.models.settings import ConvCapSettings
from gnbias.models.standardize import Standardize

_HEADS = 4


class Layer(nn.Module):
    def __init__(self, settings: ConvCapSettings) -> None:
        super().__init__()
        width = settings.width
        self.norm = nn.LayerNorm(width)
        self.convolution = nn.Linear(settings.kernel * width, 2 * width)
        self.query = nn.Linear(width, width)
        self.attended = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, x: Tensor, words: Tensor, scene: Scene, past: Tensor
    ) -> tuple[Tensor, Tensor]:
        windows, kept = causal_windows(past, self.norm(x))
        gated = F.glu(self.convolution(windows))  # (B, T, W)
        query = _split_heads(self.query(gated) + words)
        seen = F.scaled_dot_product_attention(query, scene.cells, scene.cells)
        update = gated + self.attended(seen.transpose(1, 2).flatten(2))
        return x + self.dropout(update), kept


class ConvCap(Decoder):
    def __init__(
        self, settings: ConvCapSettings, *, feature_width: int, summary_rows: int, tokens: int
    ) -> None:
        super().__init__()
        self.settings, self.summary_rows = settings, summary_rows
        width = settings.width
        self.standardize_summary = Standardize(summary_rows * feature_width)
        self.standardize_cells = Standardize(feature_width)
        self.summary = nn.Linear(summary_rows * feature_width, width)
        self.cells = nn.Sequential(nn.Linear(feature_width, width), nn.LayerNorm(width))
        self.positions = nn.Parameter(0.1 * torch.randn(settings.max_words + 1, width))
        self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        # Drawn last, so that one seed gives two vocabularies the same weights everywhere else.
        self.embedding = nn.Parameter(torch.randn(tokens, width) * width**-0.5)
        self.token_bias = nn.Parameter(torch.zeros(tokens))

    def adapt_to(self, features: Tensor) -> None:
        self.standardize_summary.fit(features[:, : self.summary_rows].flatten(1))
        self.standardize_cells.fit(features[:, self.summary_rows :])

    def look(self, features: Tensor) -> Scene:
        features, rows = features.float(), self.summary_rows
        summary = self.standardize_summary(features[:, :rows].flatten(1)[:, None])
        summary = self.summary(self.dropout(summary))  # (B, 1, W)
        cells = self.dropout(self.cells(self.standardize_cells(features[:, rows:])))
        return Scene(summary, _split_heads(cells))  # cells: (B, heads, C, W / heads)

    def empty_past(self, scene: Scene) -> list[Tensor]:
        shape = (len(scene.summary), self.settings.kernel - 1, self.settings.width)
        return [scene.summary.new_zeros(shape) for _ in self.layers]

    def read(self, tokens: Tensor, scene: Scene, past: list[Tensor], position: int = 0) -> Reading:
        words = F.embedding(tokens, self.embedding) * self.settings.width**0.5  # (B, T, W)
        x = self.dropout(words + self.positions[position : position + tokens.shape[1]])
        x = x + scene.summary
        present = []
        for layer, layer_past in zip(self.layers, past, strict=True):
            x, kept = layer(x, words, scene, layer_past)
            present.append(kept)
        return Reading(self.norm(x), present)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embedding, self.token_bias)


def _split_heads(x: Tensor) -> Tensor:
    return torch.unflatten(x, 2, (_HEADS, -1)).transpose(1, 2)
