"""What the JSON routes share: who is calling, whether they may, and how a refusal is worded.

They are plain routes and not Gradio events, which can neither set a cookie nor report a failure.
"""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.exceptions import HTTPException as AnyRefusal
from starlette.routing import Mount

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.settings import in_plain_words
from gnbias.data.pictures.fetching import UnreachableError
from gnbias.review.participants import participation
from gnbias.review.reviewers import Reviewer, Role
from gnbias.ui.state import AppState, Study

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
Reply = dict[str, Any]
Id = Annotated[int, Field(ge=0, lt=2**63)]


# Those that wait for nothing are async, which saves each vote a turn in the thread pool.
async def _state(request: Request) -> AppState:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "this request came from another site")
    state: AppState = request.app.state.gnbias
    return state


State = Annotated[AppState, Depends(_state)]


async def _study(state: State) -> Study:
    if state.study is None:
        raise HTTPException(503, "no study is open")
    return state.study


OpenStudy = Annotated[Study, Depends(_study)]


def require_signed_in(reviewer: Reviewer | None) -> Reviewer:
    if reviewer is None:
        raise HTTPException(401, "you are not signed in")
    return reviewer


def require_lead(reviewer: Reviewer) -> Reviewer:
    if reviewer.role is not Role.LEAD:
        raise HTTPException(403, "only the study’s lead may do this")
    return reviewer


def signed_in(study: OpenStudy, request: Request) -> Reviewer:
    return require_signed_in(study.authenticator.identify(request))


Me = Annotated[Reviewer, Depends(signed_in)]


async def is_lead(me: Me) -> None:
    require_lead(me)


async def is_local(state: State, request: Request) -> None:
    if state.sign_in.way_in(request) != "name":
        raise HTTPException(403, "only someone at the app’s own machine can do that")


def is_no_participant(study: OpenStudy, me: Me) -> None:
    """Anyone with a crowd link may be one, so they only answer what they are given."""
    if participation(study.database, me):
        raise HTTPException(403, "a participant cannot do this")


def mounted(prefix: str, state: AppState, *routers: APIRouter) -> Mount:
    app = FastAPI(openapi_url=None, dependencies=[Depends(_state)])
    app.state.gnbias = state
    for kind in (AnyRefusal, RequestValidationError, GnbiasError, OSError):
        app.add_exception_handler(kind, _refusal)
    for router in routers:
        app.include_router(router)
    return Mount(prefix, app, max_body_size=MAX_BODY_BYTES)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    match error:
        case AnyRefusal():
            return JSONResponse({"problem": error.detail}, error.status_code)
        case RequestValidationError():
            fault, body = error.errors()[0], getattr(request.scope.get("route"), "body_field", None)
            model = body and body.field_info.annotation
            problem = in_plain_words({**fault, "loc": fault["loc"][1:]}, model)
            return JSONResponse({"problem": problem.encode(errors="replace").decode()}, 400)
        case UnreachableError():
            return JSONResponse({"problem": str(error), "upstream": True}, 502)
        case InputError():
            return JSONResponse({"problem": str(error)}, 400)
    log.error("%s: %s", request.url.path, error)  # its text may hold paths of this machine
    if isinstance(error, OSError) and error.strerror:
        problem = f"the server could not use a file: {error.strerror.lower()}"
        return JSONResponse({"problem": problem}, 503)
    return JSONResponse({"problem": "the server failed; its log says why"}, 503)
