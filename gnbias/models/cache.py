"""The feature cache: what the slow networks made of each picture, so that none runs twice."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol
from uuid import uuid4

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gnbias.base.digests import digest
from gnbias.base.files import file_size
from gnbias.base.paths import cache_folder

_VERSION = 2  # raise it when the same picture and settings give other outputs
_SHARD_BYTES = 64 * 2**20
Key = tuple[str, str]  # all that decides the network, and a digest of what it was shown


class OutputCache(Protocol):
    """A dict will do."""

    def get(self, key: Key, /) -> Tensor | None: ...

    def __setitem__(self, key: Key, value: Tensor, /) -> None: ...


def cached_outputs(
    cache: OutputCache | None,
    network: str,
    images: Sequence[Image.Image],
    compute: Callable[[Sequence[Image.Image]], Iterable[Tensor]],
) -> list[Tensor]:
    """Each picture's output. Only those that `cache` lacks are computed."""
    if cache is None:
        return list(compute(images))
    keys = [(network, digest(i.size, hashlib.sha256(i.tobytes()).hexdigest())) for i in images]
    known = {key: value for key in keys if (value := cache.get(key)) is not None}
    if new := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
        for key, value in zip(new, compute(list(new.values())), strict=True):
            cache[key] = known[key] = value
    return [known[key] for key in keys]


class DiskCache:
    """Outputs are saved at once, and read memory-mapped. Make one for a whole job.

    Several processes or hosts can fill one folder, as each appends to shards of its own. What
    the others add after this one's first use of a network, it does not see.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or cache_folder("features")
        self._networks: dict[str, _Shards] = {}

    def get(self, key: Key) -> Tensor | None:
        return self._shards(key[0]).read(key[1])

    def __setitem__(self, key: Key, value: Tensor) -> None:
        self._shards(key[0]).append(key[1], value.numpy())

    def _shards(self, network: str) -> "_Shards":
        if network not in self._networks:
            self._networks[network] = _Shards(self._folder / digest(_VERSION, network))
        return self._networks[network]


class _Entry(NamedTuple):
    shard: Path
    start: int
    end: int
    dtype: str
    shape: list[int]


class _Shards:
    """One network's outputs. A shard is a .bin of arrays, and a .jsonl that says where each is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, _Entry] = {}
        self._mapped: dict[Path, NDArray[np.uint8]] = {}
        self._last: _Entry | None = None  # that this one wrote
        for index in sorted(folder.glob("*.jsonl")):
            shard = index.with_suffix(".bin")
            size = file_size(shard)
            with suppress(ValueError):  # an interruption may cut the last line short
                for name, *place in map(json.loads, index.read_bytes().splitlines()):
                    if (entry := _Entry(shard, *place)).end <= size:
                        self._entries[name] = entry

    def read(self, name: str) -> Tensor | None:
        if (entry := self._entries.get(name)) is None:
            return None
        shard = entry.shard
        if shard not in self._mapped or len(self._mapped[shard]) < entry.end:
            if (size := file_size(shard)) < entry.end:  # the cache was deleted meanwhile
                return None
            # NumPy's own map keeps its file open, and macOS allows only 256.
            self._mapped[shard] = torch.from_file(str(shard), size=size, dtype=torch.uint8).numpy()
        content = self._mapped[shard][entry.start : entry.end]
        return torch.from_numpy(content.view(entry.dtype).reshape(entry.shape))

    def append(self, name: str, value: NDArray[np.generic]) -> None:
        if (last := self._last) and last.end == file_size(last.shard) < _SHARD_BYTES:
            shard, start = last.shard, last.end
        else:
            self._folder.mkdir(parents=True, exist_ok=True)
            shard, start = self._folder / f"{uuid4().hex}.bin", 0
        entry = _Entry(shard, start, start + value.nbytes, value.dtype.str, list(value.shape))
        with shard.open("ab") as file:
            file.write(value.tobytes())
        with shard.with_suffix(".jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps([name, *entry[1:]]) + "\n")
        self._entries[name] = self._last = entry
