"""The linker: how well a description fits each person in a picture.

It scores in two steps. The first needs only the boxes, and reads words such as "left". It rules
out most people in a crowd before any crop is encoded. The second adds how each person looks.
Descriptions come with their gender words hidden, so the linker cannot just confirm a caption.

Shapes: B descriptions, N people, G numbers about a box, D the encoder's width.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from gnbias.base.labels import Box
from gnbias.models.cache import OutputCache
from gnbias.models.encoder import Encoder
from gnbias.models.settings import LinkerSettings
from gnbias.models.text_encoder import TextEncoder, text_encoder
from gnbias.models.weights import load_weights, read_settings, save_model

_LAYOUT_NUMBERS = 13
_NOTICEABLE = 0.15  # "the left one" passes over people under this share of the largest's size
# Cosines differ by hundredths. This brings the weight on them to the size of the others.
_COSINE_SCALE = 50


def words_of(description: str) -> list[str]:
    return re.findall(r"\w+", description.lower())


def layout(boxes: Sequence[Box]) -> Tensor:
    """Each person's size and place, (N, G). The boxes are shares of the picture's sides."""
    x, y, w, h = torch.tensor(boxes, dtype=torch.float).T
    w, h = w.clamp(min=1e-3), h.clamp(min=1e-3)
    size, across, down = w * h / (w * h).max(), x + w / 2, y + h / 2
    weight = (size >= _NOTICEABLE).float()
    to_left = (across[None] < across[:, None]).float() @ weight
    to_right = (across[None] > across[:, None]).float() @ weight
    numbers = [
        size.log() / 2,
        size.sqrt(),
        (size == 1).float(),
        4 * (across - 0.5),
        4 * (across - 0.5).abs(),
        4 * (down - 0.5),
        4 * y,
        (h / w).log(),
        (to_left == 0) * weight,
        (to_right == 0) * weight,
        (to_left == 1) * weight,
        (to_right == 1) * weight,
        (to_left - to_right).abs() / weight.sum(),
    ]
    return torch.stack(numbers, dim=1)


class LinkerNetwork(nn.Module):
    def __init__(self, settings: LinkerSettings) -> None:
        super().__init__()
        width = settings.feature_width
        self.always = nn.Parameter(torch.zeros(_LAYOUT_NUMBERS))
        self.by_word = nn.Parameter(torch.zeros(len(settings.words), _LAYOUT_NUMBERS))
        self.weights = nn.Parameter(torch.tensor([1.0, 0.0]))  # of the first step, and the cosine
        self.by_dimension = nn.Parameter(torch.zeros(width))

    def by_layout(self, words: Tensor, layouts: Tensor) -> Tensor:
        """From which words each description has (B, words), and the layouts (B, N, G)."""
        return torch.einsum("bg,bng->bn", self.always + words @ self.by_word, layouts)

    def by_looks(self, first_step: Tensor, texts: Tensor, crops: Tensor) -> Tensor:
        """From `by_layout` (B, N), the descriptions' vectors (B, D) and the crops' (B, N, D)."""
        texts, crops = F.normalize(texts.float(), dim=-1), F.normalize(crops.float(), dim=-1)
        fit = torch.einsum("bd,bnd->bn", texts * (self.weights[1] + self.by_dimension), crops)
        return self.weights[0] * first_step + _COSINE_SCALE * fit


@dataclass(frozen=True)
class Linker:
    settings: LinkerSettings
    network: LinkerNetwork

    @classmethod
    def load(cls, folder: Path) -> "Linker":
        settings = read_settings(LinkerSettings, folder)
        network = LinkerNetwork(settings)
        load_weights(folder, network)
        return cls(settings, network.cpu())  # it is far too small to gain from a GPU

    def save(self, folder: Path) -> None:
        save_model(folder, self.settings, self.network)

    @property
    def text_encoder(self) -> TextEncoder:
        return text_encoder(self.settings.encoder.source)

    def word_rows(self, descriptions: Sequence[str]) -> Tensor:
        rows = torch.zeros(len(descriptions), len(self._places))
        for row, text in zip(rows, descriptions, strict=True):
            row[[self._places[word] for word in words_of(text) if word in self._places]] = 1
        return rows

    @torch.no_grad()
    def by_layout(self, descriptions: Sequence[str], boxes: Sequence[Box]) -> Tensor:
        """Logits (B, N), for boxes that are shares of the picture's sides."""
        layouts = layout(boxes).expand(len(descriptions), -1, -1)
        return self.network.by_layout(self.word_rows(descriptions), layouts)

    @torch.no_grad()
    def by_looks(
        self,
        first_step: Tensor,
        descriptions: Sequence[str],
        crops: Sequence[Image.Image],
        cache: OutputCache | None = None,
    ) -> Tensor:
        """Logits (B, N), from those of `by_layout` for the same people."""
        summaries = Encoder(self.settings.encoder)(crops, cache)[:, 0]
        texts = self.text_encoder(descriptions, cache)
        return self.network.by_looks(first_step, texts, summaries.expand(len(texts), -1, -1))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.settings.words)}
