"""The decoding of visitors' pictures and large requests. It runs in a worker, without Gradio."""

import base64
import json
from pathlib import Path
from typing import Any
from uuid import uuid4

from PIL import Image

from gnbias.base.errors import InputError
from gnbias.data.pictures.images import open_image

LONGEST_SIDE = 2000
FULL_SIZE = "full_size"  # the key in a picture's `info` for its size before it was scaled down
MAX_REQUEST_BYTES = 2**16  # without its pictures
MAX_REQUEST_ENTRIES = 2000
NOT_A_PICTURE = "send a picture as an uploaded file, or as a base64 data URL"
_DATA_URL_FOLDER = "data-url-"


def start() -> None:
    """Calling this makes a worker import the decoders, so that the first visitor need not wait."""
    Image.init()


def decoded_picture(path: Path) -> Image.Image:
    is_data_url = path.parent.name.startswith(_DATA_URL_FOLDER)
    image = _open_base64(path) if is_data_url else open_image(path, name=path.name)
    image.info = {FULL_SIZE: image.size}  # a file's own metadata can be of any size
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return image


def _open_base64(path: Path) -> Image.Image:
    try:
        content = base64.b64decode(path.read_text(encoding="utf-8"))
    except ValueError:
        raise InputError("the data URL is not valid base64") from None
    return open_image(content, name="the data URL")


def require_few_entries(body: bytes) -> None:
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_REQUEST_ENTRIES:
        raise InputError(f"this request has more than {MAX_REQUEST_ENTRIES:,} entries")


def without_data_urls(request: Path, upload_folder: Path) -> tuple[bytes, list[str]]:
    """The request's JSON with each data URL moved to a file, as if uploaded; and those files."""
    body, moved = request.read_bytes(), dict[str, str]()
    require_few_entries(body)

    def move(entry: dict[str, Any]) -> dict[str, Any]:
        kind, _, encoded = str(entry.get("url")).partition(";base64,")
        if not kind.startswith("data:"):
            return entry
        if not (path := entry.get("path")):
            path = str(upload_folder / f"{_DATA_URL_FOLDER}{uuid4().hex}" / "picture")
            moved[path] = encoded
        return {"path": path, "meta": {"_type": "gradio.FileData"}}

    try:
        body = json.dumps(json.loads(body, object_hook=move)).encode()
    except (ValueError, RecursionError):
        raise InputError("this request is not valid JSON") from None
    if len(body) > MAX_REQUEST_BYTES:
        raise InputError(f"this request is too long; {NOT_A_PICTURE}")
    for path, encoded in moved.items():
        Path(path).parent.mkdir(parents=True)
        Path(path).write_text(encoded, encoding="utf-8", errors="replace")
    return body, list(moved)
