"""Hashes for cache keys, and orders that look random but never change."""

import hashlib
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json
from gnbias.base.paths import cache_root
from gnbias.base.progress import track


def digest(*parts: object) -> str:
    text = " ".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]


def file_identity(path: Path) -> str:
    """Changes whenever the file does, without reading it. It differs between hosts."""
    file = path.stat()
    return f"{path.resolve()} {file.st_size} {file.st_mtime_ns}"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    """The file's SHA-256, which is the same on every host. An unchanged file is read only once."""
    return _remembered_sha256(path, file_identity(path))


@lru_cache(maxsize=1024)
def _remembered_sha256(path: Path, _identity: str) -> str:
    return sha256_of(path)


def file_digests(paths: Iterable[Path]) -> dict[Path, str]:
    """Of those that can be read. The cache keeps them, so a host reads each file only once."""
    indexes: dict[Path, dict[str, str]] = {}  # for each folder, from identities to digests
    found, changed = {}, set()
    for path in track(dict.fromkeys(paths), "Checking files"):
        if path.parent not in indexes:
            indexes[path.parent] = {}
            with suppress(InputError):
                indexes[path.parent] = read_json(_index_of(path.parent))
        index = indexes[path.parent]
        with suppress(OSError):
            if (identity := digest(file_identity(path))) not in index:
                index[identity] = file_digest(path)
                changed.add(path.parent)
            found[path] = index[identity]
    with suppress(OSError):  # a full cache only costs the time to read them again
        for folder in changed:
            write_json(_index_of(folder), indexes[folder], indent=None)
    return found


def _index_of(folder: Path) -> Path:
    return cache_root() / "digests" / f"{digest(folder.resolve())}.json"


def stable_sort_key(image_id: str) -> int:
    """A sort key. A longer prefix of this order holds every shorter one, so caches stay of use."""
    return zlib.crc32(image_id.encode())
