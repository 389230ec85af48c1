"""Pretrained networks from the Hugging Face hub."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from transformers.utils import logging as transformers_logging

from gnbias.base.errors import ModelUnavailableError, first_line
from gnbias.models.devices import device

_FILES = ["config.json", "model.safetensors"]
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def load_pretrained(name: str, loader_for: Callable[[Path], Any]) -> Any:
    """The network `name`, a hub name or a folder, with every one of its weights trained.

    `loader_for` picks the transformers class from the downloaded folder.
    """
    transformers_logging.set_verbosity(logging.ERROR)
    try:
        folder = _fetch(name)
        network, report = loader_for(folder).from_pretrained(
            folder, use_safetensors=True, output_loading_info=True
        )
    except ModelUnavailableError:
        raise
    except Exception as error:  # the hub, its HTTP client and safetensors share no base class
        raise ModelUnavailableError(
            f"{name}: cannot get this model from the Hugging Face hub or its local cache; "
            f"the first run needs a connection ({first_line(error)})"
        ) from error
    # transformers fills in what a checkpoint lacks with random numbers, and only warns.
    if missing := sorted(report["missing_keys"]):
        raise ModelUnavailableError(f"{name}: the checkpoint lacks weights, such as {missing[0]}")
    return network.eval().requires_grad_(False).to(device())


def _fetch(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    try:
        cached = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        if all((cached / file).exists() for file in _FILES):
            return cached
    except OSError:
        pass
    return Path(snapshot_download(name, allow_patterns=_FILES))


def to_pixels(
    image: Image.Image, size: tuple[int, int], mean: tuple[float, ...], std: tuple[float, ...]
) -> torch.Tensor:
    """A picture squashed to `size` (width, height) and normalised."""
    resized = np.array(image.resize(size, Image.Resampling.BICUBIC))
    pixels = (torch.from_numpy(resized) / 255 - torch.tensor(mean)) / torch.tensor(std)
    return pixels.permute(2, 0, 1)  # (3, H, W)
