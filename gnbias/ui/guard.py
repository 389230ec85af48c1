"""Refuse oversized requests, and files named by URL, before Gradio reads or fetches them."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gnbias.coco.images import MAX_BYTES

MAX_JSON_BYTES = 32 * 2**20  # a picture as base64; a larger one has to be uploaded as a file
MAX_UPLOAD_BYTES = MAX_BYTES + 2**20
_NO_URLS = "gnbias fetches no URLs; upload the file itself"


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "/gradio_api/" not in scope["path"]:
            return await self._app(scope, receive, send)

        async def refuse(status: int, message: str) -> None:
            await JSONResponse({"detail": message, "error": message}, status)(scope, receive, send)

        if _is_url(unquote(scope["path"]).partition("=")[2]):
            return await refuse(403, _NO_URLS)
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        is_upload = scope["path"].rstrip("/").endswith("/gradio_api/upload")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_JSON_BYTES
        too_large = f"this request is larger than {min(limit, MAX_BYTES) // 2**20} MB"
        length = Headers(scope=scope).get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            return await refuse(413, too_large)
        if is_upload:  # Gradio streams it to disk, and stops a file that grows past its limit
            return await self._app(scope, receive, send)

        body, has_more = bytearray(), True
        while has_more:
            message = await receive()
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > limit:
                return await refuse(413, too_large)
        if _names_a_url(body):
            return await refuse(400, _NO_URLS)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
        del body

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)


def _is_url(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().lower().startswith(("http:", "https:"))


def _names_a_url(body: bytearray) -> bool:
    """Gradio downloads any file whose `path` is a URL, with no limit, before a handler runs."""
    found = []

    def look(entry: dict[str, Any]) -> None:
        found.append(_is_url(entry.get("path")))

    with suppress(ValueError, RecursionError):  # Gradio says what is wrong with it
        json.loads(body, object_hook=look)
    return any(found)
