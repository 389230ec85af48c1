"""What the slow networks made of a picture, kept so that none has to look twice."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from gnbias.base.digests import digest
from gnbias.base.outputs import replacing


class Memory(Protocol):
    """A dict will do."""

    def get(self, key: str, /) -> Tensor | None: ...

    def __setitem__(self, key: str, value: Tensor, /) -> None: ...


class FolderMemory:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Tensor | None:
        try:
            return load((self._folder / key).read_bytes())["value"]
        except (FileNotFoundError, SafetensorError):
            return None

    def __setitem__(self, key: str, value: Tensor) -> None:
        with replacing(self._folder / key) as scratch:
            scratch.write_bytes(save({"value": value.contiguous()}))


def memory_key(network: str, image: Image.Image) -> str:
    return digest(network, image.size, hashlib.sha256(image.tobytes()).hexdigest())


def remembered(
    memory: Memory,
    network: str,
    images: Sequence[Image.Image],
    compute: Callable[[Sequence[Image.Image]], Iterable[Tensor]],
) -> list[Tensor]:
    """Each picture's result. `network` names all that decides it, beside the pixels."""
    keys = [memory_key(network, image) for image in images]
    known = {key: value for key in keys if (value := memory.get(key)) is not None}
    if new := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
        for key, value in zip(new, compute(list(new.values())), strict=True):
            memory[key] = known[key] = value
    return [known[key] for key in keys]
