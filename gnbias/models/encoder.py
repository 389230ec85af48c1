"""Image encoders: a picture in, a summary and a grid of cells out."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cache, lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from gnbias.models.backbones import Backbone, load_backbone
from gnbias.models.checkpoint import fill
from gnbias.models.hub import pinned, to_pixels
from gnbias.models.memory import Memory, remembered
from gnbias.models.settings import EncoderSettings

# One copy serves the captioners and the classifier, whatever their sizes and grids.
pretrained_backbone = cache(load_backbone)


@lru_cache(maxsize=3)  # a model folder has three at most
def _tuned_backbone(name: str, revision: str | None, changed_weights: Path) -> Backbone:
    backbone = deepcopy(pretrained_backbone(name, revision))
    fill(backbone, changed_weights, wholly=False)
    return backbone


class Encoder:
    def __init__(self, settings: EncoderSettings, backbone: Backbone | None = None) -> None:
        """`backbone` takes the place of the one that the settings name, while it is trained."""
        self.settings = settings = pinned(settings)
        source, tuned = (settings.name, settings.revision), settings.tuned
        self.backbone = backbone or (
            _tuned_backbone(*source, tuned) if tuned else pretrained_backbone(*source)
        )

    def pixels(self, images: Sequence[Image.Image]) -> Tensor:
        size, mean, std = self.settings.size, self.backbone.mean, self.backbone.std
        return torch.stack([to_pixels(image, (size, size), mean, std) for image in images])

    def features(self, pixels: Tensor) -> Tensor:
        device = next(self.backbone.parameters()).device
        summary, maps = self.backbone(pixels.to(device))
        if device.type == "mps":  # which pools only to a grid that divides the map
            maps = maps.cpu()
        cells = F.adaptive_avg_pool2d(maps, self.settings.grid).flatten(2).transpose(1, 2)
        return torch.cat([summary, cells.to(summary)], dim=1)  # (B, summary rows + grid², D)

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image], memory: Memory | None = None) -> Tensor:
        """Features on the CPU, rounded to float16 as the cache stores them for training."""

        def encode(new: Sequence[Image.Image]) -> Tensor:
            return self.features(self.pixels(new)).half().cpu()

        if memory is None:
            return encode(images)
        return torch.stack(remembered(memory, self.settings.key(), images, encode))
