"""Visitors' files. Each is read in a worker, and deleted once nobody needs it."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gradio.utils import get_upload_folder
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.worker import Limits, Worker
from gnbias.ui.decoding import NOT_A_PICTURE, decoded_picture

IN_MEMORY_SECONDS = 900  # how long what was read from one stays in its visitor's session
UNUSED_SECONDS = 600
HELD_SECONDS = 3600  # for a file in a box of a page that is still open
# It stays running, since starting a process takes longer than decoding a photo.
picture_worker = Worker(Limits(megabytes=3000, seconds=60))


@dataclass
class _Uses:
    uploaded_at: float = 0
    uploads: int = 0
    requests: int = 0
    finished: int = 0


class _Hold(NamedTuple):
    keys: set[tuple[str, ...]]
    since: float


class UploadCounts:
    """Gradio stores equal uploads as one file, which has to stay until its last use has ended."""

    def __init__(self) -> None:
        self._uses: dict[tuple[str, ...], _Uses] = {}
        self._holds: dict[str, _Hold] = {}
        self._arriving = 0
        self._lock = threading.Lock()

    @contextmanager
    def arriving(self) -> Iterator[None]:
        """While an upload arrives, nobody knows yet which stored file it equals."""
        with self._lock:
            self._arriving += 1
        try:
            yield
        finally:
            with self._lock:
                self._arriving -= 1
            self.delete_unneeded()

    def uploaded(self, paths: Iterable[str]) -> None:
        with self._lock:
            for path in paths:
                uses = self._uses.setdefault(_key(path), _Uses())
                uses.uploads, uses.uploaded_at = uses.uploads + 1, time.monotonic()

    def requested(self, paths: Iterable[str]) -> None:
        with self._lock:
            for uses in self._known(paths):
                uses.requests += 1

    def finished(self, paths: Iterable[Path]) -> None:
        with self._lock:
            for uses in self._known(paths):
                uses.finished += 1
        self.delete_unneeded()

    def hold(self, holder: str, paths: Iterable[str]) -> None:
        """Keep the files that are in a form's boxes, and let go of those that were."""
        with self._lock:
            keys = {key for key in map(_key, paths) if key in self._uses}
            before = self._holds.pop(holder, _Hold(set(), 0))
            if keys:
                self._holds[holder] = _Hold(keys, time.monotonic())
            for uses in filter(None, map(self._uses.get, before.keys - keys)):
                uses.finished += 1
                uses.requests = min(uses.requests, uses.finished)  # all its runs were one use
        self.delete_unneeded()

    def delete_unneeded(self) -> None:
        with self._lock:
            oldest = time.monotonic() - HELD_SECONDS
            self._holds = {name: each for name, each in self._holds.items() if each.since > oldest}
            held = {key for each in self._holds.values() for key in each.keys}
            for key, uses in list(self._uses.items()):
                path = Path(get_upload_folder(), *key)
                if key in held:
                    with suppress(OSError):
                        os.utime(path)  # or Gradio's own cleaning would delete it
                    continue
                is_used = uses.finished >= max(uses.uploads, uses.requests) and not self._arriving
                if is_used or time.monotonic() > uses.uploaded_at + UNUSED_SECONDS:
                    del self._uses[key]
                    with suppress(OSError):
                        path.unlink(missing_ok=True)
                        if not self._arriving:
                            path.parent.rmdir()

    def _known(self, paths: Iterable[str | Path]) -> list[_Uses]:
        return [self._uses[key] for key in map(_key, paths) if key in self._uses]


def _key(path: str | Path) -> tuple[str, ...]:
    """Its folder and name, since links may give the upload folder several paths."""
    return Path(path).parts[-2:]


upload_counts = UploadCounts()


def uploaded_paths(given: Iterable[str]) -> list[Path]:
    paths = [Path(each).resolve() for each in given]
    if not all(path.is_relative_to(Path(get_upload_folder()).resolve()) for path in paths):
        raise InputError("that is no uploaded file")
    if gone := next((path for path in paths if not path.is_file()), None):
        raise InputError(f"{gone.name}: the upload is no longer here; upload it again")
    return paths


def uploaded_picture(file: Mapping[str, Any] | None) -> tuple[Image.Image, str]:
    """The picture, scaled down if it is large, and its name, from Gradio's description of it.

    A data URL has become an uploaded file by now: see request_limits.py.
    """
    if not (given := (file or {}).get("path")):
        raise InputError(NOT_A_PICTURE)
    [path] = uploaded_paths([given])
    try:
        return picture_worker.call(decoded_picture, path), path.name
    finally:
        upload_counts.finished([path])
