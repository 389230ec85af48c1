"""The routes that every page may call: opening a study, and signing in and out."""

from dataclasses import asdict

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import Field

from gnbias.base.settings import Settings
from gnbias.hosting.sign_in import Way
from gnbias.review.guidelines import current_guidelines
from gnbias.ui.api import OpenStudy, Reply, State

router = APIRouter()


class _SignIn(Settings):
    way: Way
    secret: str = Field(max_length=1000)


async def _is_local(state: State, request: Request) -> None:
    if state.sign_in.way_in(request) != "name":
        raise HTTPException(403, "only someone at the app’s own machine can do that")


@router.post("/status")
def status(state: State) -> Reply:
    return {"notices": list(map(asdict, state.notices())), "opening": state.is_opening}


@router.post("/download", dependencies=[Depends(_is_local)])
def download(state: State) -> None:
    state.start(downloading=True)


@router.post("/cancel-download", dependencies=[Depends(_is_local)])
def cancel_download(state: State) -> None:
    state.cancel_download()


@router.post("/session")
def session(state: State, request: Request) -> Reply:
    study, way = state.study, state.sign_in.way_in(request)
    if study is None:
        work = {"opening": state.is_opening, "downloading": state.is_downloading}
        return {"way": way, "name": None, "closed": True, **work}
    me = study.authenticator.identify(request)
    if me is None:
        account = state.sign_in.account(request)
        return {"way": way, "name": None, "guest": account and account["preferred_username"]}
    guidelines = current_guidelines(study.database)
    return {
        "way": way,
        "name": me.name,
        "role": me.role,
        "study": study.database.id,
        "guidelines": guidelines._asdict(),
        "accepted": me.guidelines == guidelines.version,
    }


@router.post("/sign-in")
def sign_in(study: OpenStudy, asked: _SignIn, request: Request, response: Response) -> None:
    study.authenticator.sign_in(request, response, asked.way, asked.secret)


@router.post("/sign-out")
def sign_out(study: OpenStudy, request: Request, response: Response) -> None:
    study.authenticator.sign_out(request, response)
