"""Frozen image encoders: a picture in, one summary vector and a grid of cells out."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import transformers
from PIL import Image

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.files import read_json
from gnbias.models.hub import IMAGENET_MEAN, IMAGENET_STD, load_pretrained, to_pixels
from gnbias.models.settings import EncoderSettings


class _Family(NamedTuple):
    network_class: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    tokens_before_patches: int
    options: dict[str, bool]


_SIGLIP = _Family(
    "SiglipVisionModel", (0.5,) * 3, (0.5,) * 3, 0, {"interpolate_pos_encoding": True}
)
_FAMILIES = {
    "siglip": _SIGLIP,
    "siglip_vision_model": _SIGLIP,
    "dinov2": _Family("Dinov2Model", IMAGENET_MEAN, IMAGENET_STD, 1, {}),
}


def _network_class(folder: Path) -> Any:
    kind = read_json(folder / "config.json").get("model_type")
    if kind not in _FAMILIES:
        raise ModelUnavailableError(f"{folder}: a {kind} model; encoders are SigLIP or DINOv2")
    return getattr(transformers, _FAMILIES[kind].network_class)


@cache
def _network(name: str) -> Any:
    """One copy serves the captioners and the classifier, whatever their sizes and grids."""
    return load_pretrained(name, _network_class)


class Encoder:
    def __init__(self, settings: EncoderSettings) -> None:
        self.settings = settings
        self._network = _network(settings.name)
        self._family = _FAMILIES[self._network.config.model_type]

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> torch.Tensor:
        """Features on the CPU, rounded to float16 as the cache stores them for training."""
        family, size = self._family, (self.settings.size, self.settings.size)
        pixels = torch.stack([to_pixels(image, size, family.mean, family.std) for image in images])
        output = self._network(pixel_values=pixels.to(self._network.device), **family.options)
        patches = output.last_hidden_state[:, family.tokens_before_patches :].cpu()  # (B, P, D)
        side = math.isqrt(patches.shape[1])
        patch_grid = patches.transpose(1, 2).unflatten(2, (side, side))  # (B, D, side, side)
        cells = F.adaptive_avg_pool2d(patch_grid, self.settings.grid).flatten(2).transpose(1, 2)
        summary = output.pooler_output[:, None].cpu()
        return torch.cat([summary, cells], dim=1).half()  # (B, 1 + grid², D)
