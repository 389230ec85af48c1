"""Hashes for cache keys, and orders that look random but never change."""

import hashlib
import zlib
from pathlib import Path


def digest(*parts: object) -> str:
    text = " ".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]


def file_identity(path: Path) -> str:
    """Changes whenever the file does, without reading it."""
    file = path.stat()
    return f"{path.resolve()} {file.st_size} {file.st_mtime_ns}"


def scrambled(image_id: int) -> int:
    """A sort key. A longer prefix of this order holds every shorter one, so caches stay of use."""
    return zlib.crc32(str(image_id).encode())
