"""The routes that every page may call: opening a study, and signing in and out."""

from dataclasses import asdict

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from pydantic import Field
from starlette.routing import Route

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.hosting.sign_in import OWNER_PATH, Way
from gnbias.review import crowd
from gnbias.review.known_answers import Use, needs_practice, use_counts
from gnbias.review.plan import current_guidelines
from gnbias.review.reviewers import Role
from gnbias.ui.api import OpenStudy, Reply, State, is_owner
from gnbias.ui.state import AppState
from gnbias.ui.study import data_api

router = APIRouter()
router.include_router(data_api.router)  # here, since it too needs no open study


class _SignIn(Settings):
    way: Way
    secret: str = Field(max_length=1000)


class _Joining(Settings):
    code: str = Field(max_length=1000)
    participant: str
    submission: str = ""
    secret: str = Field(pattern="^[0-9a-f]{32,64}$")


def owner_route(state: AppState) -> Route:
    async def respond(request: Request) -> Response:
        response = RedirectResponse("/", 303)  # which takes the token out of the address bar
        if state.sign_in.admit_owner(request, response, request.query_params.get("token", "")):
            return response
        advice = "Each start makes a new one: open the link that gnbias serve printed last."
        return PlainTextResponse(f"This is not the owner’s link. {advice}", 403)

    return Route(OWNER_PATH, respond)


@router.post("/status")
def status(state: State, request: Request) -> Reply:
    for_owner = state.sign_in.is_owner(request)
    notices = {each.worded(for_owner=for_owner): each.is_problem for each in state.notices()}
    return {
        "notices": [{"text": text, "is_problem": each} for text, each in notices.items()],
        "opening": state.is_opening or state.intake.is_loading,
    }


@router.post("/download", dependencies=[Depends(is_owner)])
def download(state: State) -> None:
    state.start(downloading=True)


@router.post("/cancel-download", dependencies=[Depends(is_owner)])
def cancel_download(state: State) -> None:
    state.cancel_download()


@router.post("/session")
def session(state: State, request: Request) -> Reply:
    study, way = state.study, state.sign_in.way_in(request)
    if study is None:
        work = {"opening": state.is_opening, "downloading": state.is_downloading}
        with state.starting:
            lead = None if state.is_opening else state.identify(request)
        is_lead = lead is not None and lead.role is Role.LEAD
        return {"way": way, "name": None, "closed": True, "is_lead": is_lead, **work}
    me = study.authenticator.identify(request)
    if me is None:
        account = state.sign_in.account(request)
        guest = account and account["preferred_username"]
        refusal = study.authenticator.refusal(request)
        return {"way": way, "name": None, "guest": guest, "refusal": refusal}
    guidelines = current_guidelines(study.database)
    participant = crowd.participation(study.database, me)
    return {
        "way": way,
        "name": me.name,
        "role": me.role,
        "study": study.database.id,
        "guidelines": guidelines._asdict(),
        "accepted": me.guidelines == guidelines.version,
        "checks": study.database.read(use_counts)[Use.CHECK] > 0,
        "needs_practice": needs_practice(study.database, me),
        "participant": participant and asdict(participant),
    }


@router.post("/sign-in")
def sign_in(state: State, body: _SignIn, request: Request, response: Response) -> None:
    """Also before there is a study, for the lead who brings its first data set."""
    authenticator = state.authenticator(may_create=state.sign_in.is_owner(request))
    if authenticator is None:
        raise InputError("there is no study yet, and so no invitation")
    authenticator.sign_in(request, response, body.way, body.secret)


@router.post("/join")
def join(study: OpenStudy, body: _Joining, request: Request, response: Response) -> None:
    """By a crowd link. The page tells the refusals apart by their status."""
    try:
        name = crowd.participant_name(body.participant)
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    if me := study.authenticator.identify(request):
        is_back = crowd.participation(study.database, me, code=body.code)
        if is_back and me.name.casefold() == name.casefold():
            return
        # A lead who tries the link would lose their own sign-in, and perhaps has no other.
        if not crowd.participation(study.database, me):
            raise HTTPException(
                409,
                f"this browser is signed in as {me.name}. To try the link and stay signed in, "
                "open it in a private window",
            )
    crowd.join(study.database, body.code, body.participant, body.secret, body.submission)
    study.authenticator.sign_in(request, response, "invitation", body.secret)


@router.post("/sign-out")
def sign_out(study: OpenStudy, request: Request, response: Response) -> None:
    study.authenticator.sign_out(request, response)
