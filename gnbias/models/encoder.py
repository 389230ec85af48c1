"""Image encoders: a picture in, a summary and a grid of cells out.

Shapes: B batch, S rows of the summary, D width, H and W the sides of the map of patches.
"""

import functools
import math
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.files import read_json
from gnbias.models.cache import OutputCache, cached_outputs
from gnbias.models.devices import device
from gnbias.models.pretrained import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    hub_folder,
    load_pretrained,
    pinned,
    to_pixels,
)
from gnbias.models.settings import CONFIG_FILE, WEIGHTS_FILE, EncoderSettings
from gnbias.models.weights import fill


class Backbone(nn.Module):
    """`forward` gives the summary (B, S, D) and the map (B, D, H, W)."""

    def __init__(self, network: Any, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.network, self.mean, self.std = network, mean, std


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
_CONVOLUTIONAL = ("resnet", "vgg")


class _Transformer(Backbone):
    def __init__(self, name: str, revision: str | None, family: _Family) -> None:
        network = load_pretrained(name, revision, getattr(transformers, family.network_class))
        super().__init__(network, family.mean, family.std)
        self._family = family

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(pixel_values=pixels, **self._family.options)
        patches = output.last_hidden_state[:, self._family.tokens_before_patches :]  # (B, H·W, D)
        side = math.isqrt(patches.shape[1])
        return output.pooler_output[:, None], patches.transpose(1, 2).unflatten(2, (side, side))


class _Convolutional(Backbone):
    def __init__(self, name: str, folder: Path, config: dict[str, Any]) -> None:
        import timm

        network = timm.create_model(
            config["architecture"], num_classes=0, **config.get("model_args", {})
        )
        if missing := network.load_state_dict(load_file(folder / WEIGHTS_FILE), strict=False)[0]:
            raise ModelUnavailableError(
                f"{name}: the checkpoint lacks weights, such as {missing[0]}"
            )
        pixels = config.get("pretrained_cfg", {})
        super().__init__(
            network.eval().requires_grad_(False).to(device()),
            tuple(pixels.get("mean", IMAGENET_MEAN)),
            tuple(pixels.get("std", IMAGENET_STD)),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        summary = self.network.forward_head(maps, pre_logits=True)
        # VGG's fc7 is eight times as wide as its map, so it takes eight rows.
        return summary.unflatten(1, (-1, maps.shape[1])), maps


@functools.cache  # one copy serves every model, whatever its size and grid
def pretrained_backbone(name: str, revision: str | None) -> Backbone:
    with hub_folder(name, revision) as folder:
        config = read_json(folder / CONFIG_FILE)
        kind = config.get("model_type") or config.get("architecture")
        if kind in _FAMILIES:
            return _Transformer(name, revision, _FAMILIES[kind])
        if str(config.get("architecture")).startswith(_CONVOLUTIONAL):
            return _Convolutional(name, folder, config)
    raise ModelUnavailableError(
        f"{name}: a {kind} model; encoders are SigLIP, DINOv2, or timm's ResNets and VGGs"
    )


@functools.lru_cache(maxsize=3)  # a model folder has three at most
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
    def __call__(self, images: Sequence[Image.Image], cache: OutputCache | None = None) -> Tensor:
        """Features on the CPU, rounded to float16 as the cache stores them for training."""

        def encode(new: Sequence[Image.Image]) -> Tensor:
            return self.features(self.pixels(new)).half().cpu()

        return torch.stack(cached_outputs(cache, self.settings.key(), images, encode))


class Standardize(nn.Module):
    """A few dimensions of a ViT's output dwarf the rest, which slows and skews a small model."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        rows = features.float().flatten(0, -2)
        self.mean.copy_(rows.mean(0))
        self.std.copy_(rows.std(0, correction=0).clamp(min=1e-2))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.std
