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
from gnbias.models.int8 import Export, Int8Network, is_int8
from gnbias.models.pretrained import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    hub_folder,
    load_pretrained,
    pinned,
    to_pixels,
)
from gnbias.models.settings import CONFIG_FILE, WEIGHTS_FILE, EncoderSettings, PretrainedSettings
from gnbias.models.weights import fill


class Backbone(nn.Module):
    """`forward` gives the summary (B, S, D) and the map (B, D, H, W)."""

    def __init__(self, network: Any, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.network: Any = network
        self.mean, self.std = mean, std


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
        patches = output.last_hidden_state[:, self._family.tokens_before_patches :]
        return output.pooler_output[:, None], _as_map(patches)


def _as_map(patches: Tensor) -> Tensor:
    side = math.isqrt(patches.shape[1])  # of (B, H·W, D)
    return torch.unflatten(patches.transpose(1, 2), 2, (side, side))


class _SiglipLayers(nn.Module):
    """All of SigLIP after its embeddings, so that one 8-bit copy serves every size of picture."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        patches = self.network.post_layernorm(self.network.encoder(tokens).last_hidden_state)
        return self.network.head(patches), patches


def _siglip_export(source: PretrainedSettings) -> Export:
    network = pretrained_backbone(source.name, source.revision).network
    tokens = torch.zeros(1, 9, network.config.hidden_size)
    return Export(_SiglipLayers(network), [tokens], free_axes=[1])


@functools.cache
def _int8_siglip(source: PretrainedSettings) -> Int8Network:
    return Int8Network(source.name, source.key(), functools.partial(_siglip_export, source))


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


def features_key(settings: EncoderSettings, device: torch.device) -> str:
    """Equal wherever the features are. It loads no network, which a full cache does not need."""
    return settings.key() + " int8" * (is_int8(settings, device) and not settings.tuned)


class Encoder:
    def __init__(self, settings: EncoderSettings, backbone: Backbone | None = None) -> None:
        """`backbone` takes the place of the one that the settings name, while it is trained."""
        self.settings = settings = pinned(settings)
        source, tuned = (settings.name, settings.revision), settings.tuned
        self._is_pretrained = not (backbone or tuned)
        self.backbone = backbone or (
            _tuned_backbone(*source, tuned) if tuned else pretrained_backbone(*source)
        )

    def pixels(self, images: Sequence[Image.Image]) -> Tensor:
        size, mean, std = self.settings.size, self.backbone.mean, self.backbone.std
        return torch.stack([to_pixels(image, (size, size), mean, std) for image in images])

    @property
    def _is_int8(self) -> bool:
        network = self.backbone.network
        is_siglip = isinstance(network, transformers.SiglipVisionModel)
        return self._is_pretrained and is_siglip and is_int8(self.settings, network.device)

    def _in_int8(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        layers = _int8_siglip(self.settings.source)
        tokens = self.backbone.network.embeddings(pixels, interpolate_pos_encoding=True)
        # One at a time is as quick, and a picture's features then never depend on its batch.
        summaries, patches = zip(*map(layers, tokens.split(1)), strict=True)
        return torch.stack(summaries), _as_map(torch.cat(patches))

    def features(self, pixels: Tensor) -> Tensor:
        device = next(self.backbone.parameters()).device
        summary, maps = self._in_int8(pixels) if self._is_int8 else self.backbone(pixels.to(device))
        if device.type == "mps":  # which pools only to a grid that divides the map
            maps = maps.cpu()
        cells = F.adaptive_avg_pool2d(maps, self.settings.grid).flatten(2).transpose(1, 2)
        return torch.cat([summary, cells.to(summary)], dim=1)  # (B, summary rows + grid², D)

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image], cache: OutputCache | None = None) -> Tensor:
        """Features on the CPU, rounded to float16 as the cache stores them for training."""

        def encode(new: Sequence[Image.Image]) -> Tensor:
            return self.features(self.pixels(new)).half().cpu()

        key = features_key(self.settings, next(self.backbone.parameters()).device)
        return torch.stack(cached_outputs(cache, key, images, encode))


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
