"""Visitors' files. Each is deleted once it has been used."""

import base64
import binascii
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gradio.context import LocalContext
from gradio.utils import get_upload_folder
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.coco.images import open_image

IN_MEMORY_SECONDS = 900  # how long what was read from one stays in its visitor's session
_used: set[Path] = set()
_deleting = threading.Lock()


@contextmanager
def using_uploads(*given: str | None) -> Iterator[list[Path | None]]:
    paths = [Path(each).resolve() if each else None for each in given]
    uploaded = {path for path in paths if path}
    if not all(path.is_relative_to(Path(get_upload_folder()).resolve()) for path in uploaded):
        raise InputError("that is no uploaded file")
    try:
        yield paths
    finally:
        _discard(uploaded)


def _discard(paths: set[Path]) -> None:
    """Gradio stores equal uploads as one file, so none goes while a waiting job may need it."""
    app = LocalContext.blocks.get(None)
    with _deleting:
        _used.update(paths)
        while _used and not (app and len(app._queue)):
            path = _used.pop()
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()


def without_folders(error: Exception, *uploads: str | None) -> str:
    """An error's text, with the visitor's own names for their files."""
    message = str(error)
    for path in filter(None, uploads):
        message = message.replace(f"{Path(path).resolve().parent}{os.sep}", "")
    return message


def uploaded_picture(file: Mapping[str, Any] | None) -> tuple[Image.Image, str]:
    """The picture and its name, from Gradio's description of an upload or of a data URL."""
    file = file or {}
    if file.get("path"):
        with using_uploads(file["path"]) as [path]:
            assert path is not None
            return open_image(path, name=path.name), path.name
    kind, _, encoded = str(file.get("url")).partition(";base64,")
    if not kind.startswith("data:"):
        raise InputError("send a picture as an uploaded file, or as a base64 data URL")
    folder = Path(tempfile.mkdtemp())
    try:
        (folder / "picture").write_bytes(base64.b64decode(encoded))
        return open_image(folder / "picture", name="the data URL"), "picture"
    except (binascii.Error, ValueError):
        raise InputError("the data URL is not valid base64") from None
    finally:
        shutil.rmtree(folder)
