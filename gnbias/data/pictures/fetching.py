"""Get one file or picture from COCO's server: resumed, retried, and in place only once whole."""

import os
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import quote

import httpx

from gnbias.base.errors import InputError, first_line, option
from gnbias.base.files import file_size
from gnbias.data.pictures.images import MAX_BYTES, open_image

OFFICIAL_ADDRESS = "http://images.cocodataset.org"  # it has no certificate for this name
_OFF = "off"
_WAITS = (0.5, 2, 5)  # seconds before each further try; any progress starts the count anew
_TIMEOUT, _SHORT_TIMEOUT = httpx.Timeout(30, connect=5), httpx.Timeout(8, connect=5)
# A folder with this file gets its pictures when they are first needed.
MARKER_FILE = "on-demand.txt"
MARKER_TEXT = "gnbias fetches this folder's missing pictures. Delete this file to stop that.\n"
_LOCKS = [threading.Lock() for _ in range(64)]  # so that two reviewers do not write one file
OnBytes = Callable[[int, int | None], None]  # how many are here, and of how many


class DownloadError(InputError):
    """A file could not be had from COCO's address."""


class UnreachableError(DownloadError):
    """Nothing can be had from it."""


def coco_address() -> str:
    """The only address that gnbias fetches COCO from, whatever a data file may name."""
    return os.environ.get("GNBIAS_COCO_URL", "").rstrip("/") or OFFICIAL_ADDRESS


@cache
def _client() -> httpx.Client:
    return httpx.Client(headers={"Accept-Encoding": "identity"})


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


def fetch(
    relative: str,
    target: Path,
    *,
    max_bytes: int,
    on_bytes: OnBytes | None = None,
    retries: bool = True,
) -> None:
    """What an earlier try left beside `target` is continued.

    `on_bytes` is also called before each try, and may raise to cancel. Without `retries`, a server
    that is down is reported soon, for someone who is waiting.
    """
    if coco_address() == _OFF:
        raise UnreachableError(f"cannot get {relative}: GNBIAS_COCO_URL is {_OFF}")
    url, part = f"{coco_address()}/{relative}", target.with_name(f"{target.name}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = 0
    while True:
        before = file_size(part)
        try:
            if on_bytes:
                on_bytes(before, None)
            _continue(url, part, max_bytes, on_bytes, _TIMEOUT if retries else _SHORT_TIMEOUT)
            part.replace(target)
            return
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise UnreachableError(f"{coco_address()}: not an http or https address") from None
        except httpx.HTTPError as error:
            failures = 0 if file_size(part) > before else failures + 1
            if failures > (len(_WAITS) if retries else 0):
                raise UnreachableError(
                    f"cannot get {url} ({first_line(error)}). If you are offline, "
                    "point gnbias at a local COCO folder with " + option("data")
                ) from None
            time.sleep(_WAITS[failures - 1] if failures else 0)


def _continue(
    url: str, part: Path, max_bytes: int, on_bytes: OnBytes | None, timeout: httpx.Timeout
) -> None:
    done = file_size(part)
    headers = {"Range": f"bytes={done}-"} if done else {}
    with _client().stream("GET", url, headers=headers, timeout=timeout) as reply:
        if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it is here; the caller verifies that
        if reply.is_server_error or reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
            reply.raise_for_status()
        if not reply.is_success:  # a redirect too, since it leads to another address
            kind = DownloadError if reply.status_code == httpx.codes.NOT_FOUND else UnreachableError
            raise kind(f"{url}: the server answered {reply.status_code}")
        if reply.status_code != httpx.codes.PARTIAL_CONTENT:
            done = 0
        length = reply.headers.get("content-length")
        total = done + int(length) if length else None
        with part.open("ab" if done else "wb") as file:
            for chunk in reply.iter_raw():
                done += len(chunk)
                if max(done, total or 0) > max_bytes:
                    raise DownloadError(f"{url}: larger than {max_bytes // 2**20:,} MB")
                file.write(chunk)
                if on_bytes:
                    on_bytes(done, total)
