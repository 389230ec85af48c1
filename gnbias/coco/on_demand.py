"""A COCO folder whose pictures are fetched when they are first needed."""

import threading
from pathlib import Path
from urllib.parse import quote

from gnbias.base.errors import InputError
from gnbias.coco.fetching import DownloadError, coco_address, fetch
from gnbias.coco.images import MAX_BYTES, open_image

MARKER_FILE = "on-demand.txt"
MARKER_TEXT = "gnbias fetches this folder's missing pictures. Delete this file to stop that.\n"
_LOCKS = [threading.Lock() for _ in range(64)]  # so that two reviewers do not write one file


def fetch_picture(path: Path, *, retries: bool = True) -> None:
    with _LOCKS[hash(path) % len(_LOCKS)]:
        if path.is_file():
            return
        arrived = path.with_name(f".{path.name}")
        relative = f"{path.parent.name}/{quote(path.name, safe='')}"
        fetch(relative, arrived, max_bytes=MAX_BYTES, retries=retries)
        try:
            open_image(arrived, name=f"{coco_address()}/{relative}")
        except InputError as error:
            arrived.unlink()
            raise DownloadError(str(error)) from None
        arrived.replace(path)
