"""Opening a study, signing in and out, and accepting the guidelines."""

from dataclasses import asdict

from pydantic import Field
from starlette.responses import JSONResponse, Response

from gnbias.base.settings import Settings
from gnbias.hosting.sign_in import Way
from gnbias.review.guidelines import accept_guidelines, current_guidelines
from gnbias.review.leases import release
from gnbias.ui.api import Access, Call, Endpoint, RefusedError, Reply


class _SignIn(Settings):
    way: Way
    secret: str = Field(max_length=1000)


class _Acceptance(Settings):
    version: int


def _status(call: Call) -> Reply:
    notices = [asdict(notice) for notice in call.site.notices()]
    return {"notices": notices, "opening": call.site.is_opening}


def _require_local(call: Call) -> None:
    if call.site.door.way_in(call.request) != "name":
        raise RefusedError(403, "only someone at the app’s own machine can do that")


def _download(call: Call) -> Reply:
    _require_local(call)
    call.site.start(downloading=True)
    return {}


def _cancel_download(call: Call) -> Reply:
    _require_local(call)
    call.site.cancel_download()
    return {}


def _session(call: Call) -> Reply:
    site, way = call.site, call.site.door.way_in(call.request)
    if site.study is None:
        work = {"opening": site.is_opening, "downloading": site.is_downloading}
        return {"way": way, "name": None, "closed": True, **work}
    if call.caller is None:
        account = call.site.door.account(call.request)
        return {"way": way, "name": None, "guest": account and account["preferred_username"]}
    guidelines = current_guidelines(call.database)
    return {
        "way": way,
        "name": call.caller.name,
        "role": call.caller.role,
        "study": call.database.id,
        "guidelines": guidelines._asdict(),
        "accepted": call.caller.guidelines == guidelines.version,
    }


def _sign_in(call: Call) -> Response:
    asked, response = call.asked(_SignIn), JSONResponse({})
    call.study.gate.sign_in(call.request, response, asked.way, asked.secret)
    return response


def _sign_out(call: Call) -> Response:
    response = JSONResponse({})
    call.study.gate.sign_out(call.request, response)
    return response


def _leave(call: Call) -> Reply:
    with call.database.writing() as connection:
        release(connection, call.reviewer)
    return {}


def _accept(call: Call) -> Reply:
    accept_guidelines(call.database, call.reviewer, call.asked(_Acceptance).version)
    return {}


ENDPOINTS = [
    Endpoint("status", Access.ANYONE, _status),
    Endpoint("download", Access.ANYONE, _download),
    Endpoint("cancel-download", Access.ANYONE, _cancel_download),
    Endpoint("session", Access.ANYONE, _session),
    Endpoint("sign-in", Access.ANYONE, _sign_in),
    Endpoint("sign-out", Access.ANYONE, _sign_out),
    Endpoint("leave", Access.REVIEWER, _leave),
    Endpoint("accept", Access.REVIEWER, _accept),
]
