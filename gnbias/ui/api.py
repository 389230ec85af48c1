"""What the JSON routes share: who is calling, whether they may, and how a refusal is worded.

They are plain routes and not Gradio events, which can neither set a cookie nor report a failure.
"""

import logging
import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.exceptions import HTTPException as AnyRefusal
from starlette.routing import Mount

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.jobs import Job
from gnbias.base.settings import in_plain_words
from gnbias.data.pictures.fetching import UnreachableError
from gnbias.hosting.sign_in import is_from_another_site
from gnbias.review.crowd import participation
from gnbias.review.reviewers import Reviewer, Role
from gnbias.ui.problems import with_labels, without_paths
from gnbias.ui.state import AppState, Study

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
NOT_SIGNED_IN = "you are not signed in"
Reply = dict[str, Any]
Id = Annotated[int, Field(ge=0, lt=2**63)]


# Those that wait for nothing are async, which saves each vote a turn in the thread pool.
async def _state(request: Request) -> AppState:
    if is_from_another_site(request):
        raise HTTPException(403, "this request came from another site")
    state: AppState = request.app.state.gnbias
    return state


State = Annotated[AppState, Depends(_state)]


async def _study(state: State) -> Study:
    if state.study is None:
        raise HTTPException(503, "no study is open")
    return state.study


OpenStudy = Annotated[Study, Depends(_study)]


def require_lead(reviewer: Reviewer) -> Reviewer:
    if reviewer.role is not Role.LEAD:
        raise HTTPException(403, "only the study’s lead may do this")
    return reviewer


def signed_in(study: OpenStudy, request: Request) -> Reviewer:
    if reviewer := study.authenticator.identify(request):
        return reviewer
    raise HTTPException(401, study.authenticator.refusal(request) or NOT_SIGNED_IN)


Me = Annotated[Reviewer, Depends(signed_in)]


async def is_lead(me: Me) -> None:
    require_lead(me)


async def is_owner(state: State, request: Request) -> None:
    if not state.sign_in.is_owner(request):
        raise HTTPException(403, "that needs the owner’s link, which gnbias serve prints")


def is_no_participant(study: OpenStudy, me: Me) -> None:
    """Anyone with a crowd link may be one, so they only answer what they are given."""
    if participation(study.database, me):
        raise HTTPException(403, "a participant cannot do this")


def job_progress(job: Job | None) -> Reply | None:
    """A running job, as job.html and panel.js show it. None for any other."""
    if not (job and job.is_running):
        return None
    step, left = job.step, "" if job.seconds_left is None else _time_left(job.seconds_left)
    return {
        "step": step.text,
        "done": step.done,
        "total": step.total,
        "left": left,
        "can_cancel": job.can_cancel,
    }


def _time_left(seconds: float) -> str:
    if (minutes := math.ceil(seconds / 60)) >= 100:
        return f"About {minutes / 60:.1f} hours left."
    return f"About {minutes} minutes left." if minutes > 1 else "Under a minute left."


def mounted(prefix: str, state: AppState, *routers: APIRouter) -> Mount:
    app = FastAPI(openapi_url=None, dependencies=[Depends(_state)])
    app.state.gnbias = state
    for kind in (AnyRefusal, RequestValidationError, GnbiasError, OSError):
        app.add_exception_handler(kind, _refusal)
    for router in routers:
        app.include_router(router)
    return Mount(prefix, app, max_body_size=MAX_BODY_BYTES)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    is_for_owner = request.app.state.gnbias.sign_in.is_owner(request)
    worded = with_labels if is_for_owner else without_paths
    match error:
        case AnyRefusal():
            return JSONResponse({"problem": error.detail}, error.status_code)
        case RequestValidationError():
            fault, body = error.errors()[0], getattr(request.scope.get("route"), "body_field", None)
            model = body and body.field_info.annotation
            problem = in_plain_words({**fault, "loc": fault["loc"][1:]}, model)
            return JSONResponse({"problem": problem.encode(errors="replace").decode()}, 400)
        case UnreachableError():
            return JSONResponse({"problem": worded(error), "upstream": True}, 502)
        case InputError():
            return JSONResponse({"problem": worded(error)}, 400)
    log.error("%s: %s", request.url.path, error)  # its text may hold paths of this machine
    if isinstance(error, OSError) and error.strerror:
        problem = f"the server could not use a file: {error.strerror.lower()}"
        return JSONResponse({"problem": problem}, 503)
    return JSONResponse({"problem": "the server failed; its log says why"}, 503)
