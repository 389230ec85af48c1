"""Pretrained networks behind one interface: pixels in, a summary and a map of patches out.

Shapes: B batch, S rows of the summary, D width, H and W the map's sides.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.files import read_json
from gnbias.models.devices import device
from gnbias.models.hub import IMAGENET_MEAN, IMAGENET_STD, hub_folder, load_pretrained
from gnbias.models.settings import CONFIG_FILE, WEIGHTS_FILE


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


def load_backbone(name: str, revision: str | None) -> Backbone:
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
