"""The study's JSON routes. Each is declared with who may call it, and that is checked here.

They are plain routes and not Gradio events, which can neither set a cookie nor report a failure.
"""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.settings import Settings
from gnbias.coco.fetching import UnreachableError
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer, Role
from gnbias.ui.site import Site
from gnbias.ui.study import Study

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
S = TypeVar("S", bound=Settings)
Reply = dict[str, Any]


class Access(Enum):
    ANYONE = auto()
    REVIEWER = auto()
    LEAD = auto()


class RefusedError(GnbiasError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Call:
    site: Site
    request: Request
    caller: Reviewer | None
    body: bytes

    @property
    def study(self) -> Study:
        if self.site.study is None:
            raise RefusedError(503, "no study is open")
        return self.site.study

    @property
    def database(self) -> Database:
        return self.study.database

    @property
    def reviewer(self) -> Reviewer:
        # The study comes first: while it opens, a reviewer is not signed out but has to wait.
        if self.study and self.caller:
            return self.caller
        raise RefusedError(401, "you are not signed in")

    def asked(self, form: type[S]) -> S:
        try:
            return form.checked(json.loads(self.body), "request")
        except (ValueError, RecursionError):
            raise InputError("request: not JSON") from None


Handler = Callable[[Call], Reply | Response]


@dataclass(frozen=True)
class Endpoint:
    path: str
    access: Access
    handler: Handler
    method: str = "POST"

    def route(self, site: Site, prefix: str) -> Route:
        async def respond(request: Request) -> Response:
            try:
                body = await _read_body(request)
                reply = await run_in_threadpool(self._answer, site, request, body)
            except RefusedError as error:
                return JSONResponse({"problem": str(error)}, error.status)
            except UnreachableError as error:
                return JSONResponse({"problem": str(error), "upstream": True}, 502)
            except InputError as error:
                return JSONResponse({"problem": str(error)}, 400)
            except GnbiasError as error:  # its text may hold paths of this machine
                log.error("%s: %s", self.path, error)
                return JSONResponse({"problem": "the server failed; its log says why"}, 503)
            except ClientDisconnect:
                return Response(status_code=400)
            except OSError as error:
                log.error("%s: %s", self.path, error)
                cause = error.strerror.lower() if error.strerror else "its log says why"
                return JSONResponse({"problem": f"the server could not use a file: {cause}"}, 503)
            return reply if isinstance(reply, Response) else JSONResponse(reply)

        return Route(f"{prefix}/{self.path}", respond, methods=[self.method])

    def _answer(self, site: Site, request: Request, body: bytes) -> Reply | Response:
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise RefusedError(403, "this request came from another site")
        call = Call(site, request, site.study.gate.identify(request) if site.study else None, body)
        if self.access is not Access.ANYONE:
            role = call.reviewer.role
            if self.access is Access.LEAD and role is not Role.LEAD:
                raise RefusedError(403, "only the study’s lead may do this")
        return self.handler(call)


async def _read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise RefusedError(413, f"a request has at most {MAX_BODY_BYTES // 2**20} MB")
    return body
