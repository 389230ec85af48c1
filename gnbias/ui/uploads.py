"""Visitors' files. Each is read in a worker, and deleted once it has been used."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.worker import Limits, Worker
from gnbias.data.source import Source
from gnbias.ui.decoding import NOT_A_PICTURE, decoded_picture

IN_MEMORY_SECONDS = 900  # how long what was read from one stays in its visitor's session
UNUSED_SECONDS = 600
# It stays running, since starting a process takes longer than decoding a photo.
picture_worker = Worker(Limits(megabytes=3000, seconds=60))


@dataclass
class _Uses:
    uploaded_at: float = 0
    uploads: int = 0
    requests: int = 0
    finished: int = 0


class UploadCounts:
    """Gradio stores equal uploads as one file, which has to stay until its last use has ended."""

    def __init__(self) -> None:
        self._uses: dict[tuple[str, ...], _Uses] = {}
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

    def delete_unneeded(self) -> None:
        with self._lock:
            for key, uses in list(self._uses.items()):
                is_used = uses.finished >= max(uses.uploads, uses.requests) and not self._arriving
                if is_used or time.monotonic() > uses.uploaded_at + UNUSED_SECONDS:
                    del self._uses[key]
                    path = Path(get_upload_folder(), *key)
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


@contextmanager
def using_uploads(*given: str | None) -> Iterator[list[Path | None]]:
    paths = [Path(each).resolve() if each else None for each in given]
    uploaded = [path for path in paths if path]
    if not all(path.is_relative_to(Path(get_upload_folder()).resolve()) for path in uploaded):
        raise InputError("that is no uploaded file")
    try:
        if gone := next((path for path in uploaded if not path.is_file()), None):
            raise InputError(f"{gone.name}: the upload is no longer here; upload it again")
        yield paths
    finally:
        upload_counts.finished(uploaded)


def without_folders(error: Exception, *uploads: str | None) -> str:
    """An error's text, with the visitor's own names for their files."""
    message = str(error)
    for path in filter(None, uploads):
        message = message.replace(f"{Path(path).resolve().parent}{os.sep}", "")
    return message


def uploaded_picture(file: Mapping[str, Any] | None) -> tuple[Image.Image, str]:
    """The picture, scaled down if it is large, and its name, from Gradio's description of it.

    A data URL has become an uploaded file by now: see request_limits.py.
    """
    with using_uploads((file or {}).get("path")) as [path]:
        if path is None:
            raise InputError(NOT_A_PICTURE)
        return picture_worker.call(decoded_picture, path), path.name


def column_fields(of: str) -> list[gr.Textbox]:
    """For a file whose columns gnbias cannot tell apart. The refusal names the same options."""
    return [
        gr.Textbox(
            label=f"{role} column of {of}", placeholder="Only if gnbias asks", max_length=200
        )
        for role in ("Image", "Caption")
    ]


def uploaded_source(path: Path, image_column: str = "", caption_column: str = "") -> Source:
    return Source(
        path=path, image_column=image_column or None, caption_column=caption_column or None
    )
