"""What the slow networks made of each picture or text, so that none runs twice."""

import logging
import os
import threading
import zlib
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Generic, Protocol, TypeVar
from uuid import uuid4

from numpy.typing import NDArray
from safetensors.numpy import load, save

from gnbias.base.digests import digest
from gnbias.base.errors import InputError, first_line
from gnbias.base.paths import cache_root
from gnbias.data.pictures.picture import Picture

log = logging.getLogger(__name__)

LIMIT = "GNBIAS_CACHE_GB"
_DEFAULT_GIGABYTES = 20
_VERSION = 3  # raise it when the same picture and settings give other outputs
_FOLDERS = 16**3
_BLOCK = 4096  # the least that a file takes on disk
_TRIMS_A_FILLING = 10
_IN_MEMORY = 4096  # outputs, of a few kB each
_TEXT, _ARRAY = b"t", b"a"
_chance = Random()  # not the global one, which a user may have seeded

Output = NDArray[Any] | str
In = TypeVar("In", bound=Picture | str, contravariant=True)
Out = TypeVar("Out", bound=Output, covariant=True)


class Model(Protocol[In, Out]):
    @property
    def key(self) -> str:
        """All that decides its outputs."""

    def __call__(self, inputs: Sequence[In], /) -> Sequence[Out]: ...


class Cache(Protocol):
    """A dict will do."""

    def get(self, key: str, /) -> Output | None: ...

    def __contains__(self, key: str, /) -> bool: ...

    def __setitem__(self, key: str, value: Output, /) -> None: ...


@dataclass(frozen=True)
class Cached(Generic[In, Out]):
    """A model that computes only what the cache lacks."""

    model: Model[In, Out]
    cache: Cache

    @property
    def key(self) -> str:
        return self.model.key

    def __call__(self, inputs: Sequence[In]) -> list[Out]:
        keys = list(map(self._key_of, inputs))
        known: dict[str, Any] = {key: self.cache.get(key) for key in dict.fromkeys(keys)}
        if new := {key: each for key, each in zip(keys, inputs, strict=True) if known[key] is None}:
            for key, output in zip(new, self.model(list(new.values())), strict=True):
                self.cache[key] = known[key] = output
        return [known[key] for key in keys]

    def knows(self, given: In) -> bool:
        return self._key_of(given) in self.cache

    def ready(self: "Cached[Picture, Out]", picture: Picture) -> Picture:
        """Decoded now, if the model will have to see it."""
        if not self.knows(picture):
            picture.image()
        return picture

    def _key_of(self, given: In) -> str:
        content = given.key if isinstance(given, Picture) else ascii(given)
        return digest(_VERSION, self.model.key, content)


class MemoryCache:
    """Keeps the newest outputs, and writes nothing to disk."""

    def __init__(self) -> None:
        self._outputs, self._lock = OrderedDict[str, Output](), threading.Lock()

    def __reduce__(self) -> tuple[type["MemoryCache"], tuple[()]]:
        return MemoryCache, ()

    def get(self, key: str) -> Output | None:
        return self._outputs.get(key)

    def __contains__(self, key: str) -> bool:
        return key in self._outputs

    def __setitem__(self, key: str, value: Output) -> None:
        with self._lock:
            self._outputs[key] = value
            if len(self._outputs) > _IN_MEMORY:
                self._outputs.popitem(last=False)


SHARED = MemoryCache()  # so that another caption of a recent picture costs no second look


class DiskCache:
    """A file for each output. With no index and no lock, any number of hosts can share it.

    Keys spread evenly over the folders, so each folder is held to an equal share of the limit.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = os.fspath(folder or cache_root() / "outputs")
        self._share = _limit() / _FOLDERS
        self._has_warned = False

    def get(self, key: str) -> Output | None:
        if (content := read_checked(self._path(key))) is None:
            return None
        kind, rest = content[:1], content[1:]
        return rest.decode(errors="surrogatepass") if kind == _TEXT else load(rest)["output"]

    def __contains__(self, key: str) -> bool:
        return os.access(self._path(key), os.R_OK)

    def __setitem__(self, key: str, value: Output) -> None:
        if isinstance(value, str):
            content = _TEXT + value.encode(errors="surrogatepass")
        else:
            content = _ARRAY + save({"output": value.copy(order="C")})
        path = self._path(key)
        try:
            write_checked(path, content)
            # By chance, since counting would take an index.
            if _chance.random() * self._share < _TRIMS_A_FILLING * _on_disk(len(content)):
                self._trim(path.parent)
        except OSError as error:
            if not self._has_warned:
                log.warning("%s: %s. Going on without the cache.", self._folder, first_line(error))
            self._has_warned = True

    def _path(self, key: str) -> Path:
        return Path(f"{self._folder}/{key[:3]}/{key[3:]}")

    def _trim(self, folder: Path) -> None:
        """Delete its oldest files, until it is within its share."""
        with suppress(FileNotFoundError):  # another process is trimming it
            files = [(entry.stat(), entry.path) for entry in os.scandir(folder)]
            size = 0
            for facts, name in sorted(files, key=lambda each: -each[0].st_mtime_ns):
                size += _on_disk(facts.st_size)
                if size > self._share:
                    Path(name).unlink()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _limit() -> float:
    given = os.environ.get(LIMIT) or _DEFAULT_GIGABYTES
    with suppress(ValueError):
        if (gigabytes := float(given)) >= 0:
            return gigabytes * 10**9
    raise InputError(f"{LIMIT} must be a number of gigabytes, not {given!r}")


def read_checked(path: Path) -> bytes | None:
    """None if the file is missing or damaged, so that it is made again."""
    try:
        with path.open("rb", buffering=0) as file:
            checksum, content = file.read(4), file.read()
    except OSError:
        return None
    return content if checksum == _checksum(path, content) else None


def write_checked(path: Path, content: bytes) -> None:
    """Whole or not at all. It is not flushed: the checksum tells if the power failed."""
    scratch = path.with_name(uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(_checksum(path, content) + content)
        scratch.replace(path)
    except OSError:
        scratch.unlink(missing_ok=True)
        raise


def _checksum(path: Path, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(4)
