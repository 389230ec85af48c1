"""ConvCap as Aneja et al. (2018) describe it, which is the thesis's "CNN".

Shapes are named in decoder.py.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from gnbias.models.decoder import Decoder, Reading, Scene, causal_windows
from gnbias.models.settings import ConvCapSettings

_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two


def _linear(inputs: int, outputs: int, *, variance: float = 1.0) -> nn.Module:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=math.sqrt(variance / inputs))
    nn.init.zeros_(layer.bias)
    weight_norm(layer)
    return layer


class Layer(nn.Module):
    def __init__(self, settings: ConvCapSettings, inputs: int) -> None:
        super().__init__()
        width, self.inputs = settings.width, inputs
        self.dropout = nn.Dropout(settings.dropout)
        # A gate passes a quarter of the variance.
        self.convolution = _linear(settings.kernel * inputs, 2 * width, variance=4)
        self.query = _linear(width, width)
        self.attended = _linear(width, width)
        self.shortcut = nn.Identity() if inputs == width else _linear(inputs, width)

    def forward(
        self, x: Tensor, words: Tensor, scene: Scene, past: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        windows, kept = causal_windows(past, self.dropout(x))
        gated = F.glu(self.convolution(windows))  # (B, T, W)
        query = (self.query(gated) + words) * _HALF
        attention = (query @ scene.cells.mT).softmax(-1)  # (B, T, C)
        gated = (gated + self.attended(attention @ scene.cells)) * _HALF
        return (gated + self.shortcut(x)) * _HALF, kept, attention


class OriginalConvCap(Decoder):
    def __init__(
        self, settings: ConvCapSettings, *, feature_width: int, summary_rows: int, tokens: int
    ) -> None:
        super().__init__()
        self.settings, self.summary_rows = settings, summary_rows
        width = settings.width
        self.summary = _linear(summary_rows * feature_width, width)
        # VGG16's map is as wide as the paper's decoder, which attends to it as it is.
        self.cells = nn.Identity() if feature_width == width else _linear(feature_width, width)
        self.word = _linear(width, width)
        inputs = [2 * width] + [width] * (settings.layers - 1)
        self.layers = nn.ModuleList(Layer(settings, each) for each in inputs)
        # Drawn last, so that one seed gives two vocabularies the same weights everywhere else.
        self.head = nn.Sequential(
            _linear(width, width // 2), nn.Dropout(settings.dropout), _linear(width // 2, tokens)
        )
        self.embedding = nn.Parameter(0.1 * torch.randn(tokens, width))

    def look(self, features: Tensor) -> Scene:
        features, rows = features.float(), self.summary_rows
        summary = self.summary(features[:, :rows].flatten(1))[:, None]  # (B, 1, W)
        return Scene(summary.relu(), self.cells(features[:, rows:]))

    def empty_past(self, scene: Scene) -> list[Tensor]:
        pictures, kept = len(scene.summary), self.settings.kernel - 1
        return [scene.summary.new_zeros(pictures, kept, layer.inputs) for layer in self.layers]  # type: ignore[call-overload]

    def read(self, tokens: Tensor, scene: Scene, past: list[Tensor], position: int = 0) -> Reading:
        words = self.word(F.embedding(tokens, self.embedding))  # (B, T, W), with no positions
        x = torch.cat([words, scene.summary.expand_as(words)], dim=2)
        present = []
        for layer, layer_past in zip(self.layers, past, strict=True):
            x, kept, attention = layer(x, words, scene, layer_past)
            present.append(kept)
        return Reading(x, present, attention)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.head(states)
        return logits
