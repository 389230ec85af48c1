"""Write files and folders so that a failure leaves nothing half written."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gnbias.base.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write a file or folder to; on success it takes `path`'s place."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: Path, value: object, *, indent: int | None = 2) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def require_unused(folder: Path) -> None:
    """Refuse an output folder that holds anything: exports and models are never overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; name a new or empty folder")
    existing = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{folder}: cannot be created, as {existing} is not a writable folder")
