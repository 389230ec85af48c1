"""Bringing a data set. It is for a lead, who may not have a study yet."""

import os
import re
from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field

from gnbias.base.jobs import JobState
from gnbias.base.settings import Settings
from gnbias.data import archives
from gnbias.hosting.folder_sync import MAX_KEPT_BYTES
from gnbias.hosting.privacy import own_paths, set_public
from gnbias.hosting.space import on_space
from gnbias.review.reviewers import Reviewer
from gnbias.ui.api import (
    MAX_BODY_BYTES,
    NOT_SIGNED_IN,
    OpenStudy,
    Reply,
    State,
    is_owner,
    job_progress,
    require_lead,
)
from gnbias.ui.problems import with_labels, without_paths
from gnbias.ui.rendering import render
from gnbias.ui.request_limits import paced
from gnbias.ui.study.intake import Arrival, HowToRead

_LABELS = {
    "image_column": "the field “Image column”",
    "caption_column": "the field “Caption column”",
    "instances": "the field “Boxes file”",
}


def _lead(state: State, request: Request) -> Reviewer:
    if reviewer := state.identify(request):
        return require_lead(reviewer)
    raise HTTPException(401, NOT_SIGNED_IN)


_Lead = Annotated[Reviewer, Depends(_lead)]
router = APIRouter(prefix="/data", dependencies=[Depends(_lead)])


class _File(Settings):
    name: str = Field(min_length=1, max_length=500)
    size: int = Field(ge=0)


class _Folder(Settings):
    path: str = Field(min_length=1, max_length=1000, title="Folder or captions file")
    pictures: str = Field(default="", max_length=1000)


class _Which(Settings):
    arrival: str


class _Reading(_Which):
    reading: HowToRead = HowToRead()


@router.post("/view")
def view(state: State, me: _Lead, request: Request) -> Reply:
    job, arrival = state.intake.job, state.intake.arrival
    progress = job_progress(job)
    has_failed = job and job.state is JobState.FAILED
    study, for_owner = state.study, state.sign_in.is_owner(request)

    def plainly(text: str) -> str:
        text = _for_the_page(text, arrival)
        return text if for_owner else without_paths(text)

    html = render(
        "study/data",
        job=job,
        progress=progress,
        shown=arrival.show_samples(me) if arrival and not progress else set(),
        arrival=arrival if arrival and arrival.folder else None,
        problem=plainly(job.outcome) if job and has_failed else None,
        plainly=plainly,
        has_study=study is not None,
        is_public=study and study.is_public,
        is_own=study and own_paths(study.sources),
        is_owner=for_owner,
        is_wiped=on_space(),
        kept_gigabytes=state.settings.keep_in and MAX_KEPT_BYTES // 2**30,
        limits=archives,
    )
    return {"html": html, "progress": progress}


def _for_the_page(text: str, arrival: Arrival | None) -> str:
    """An upload's files go by the lead's own names for them."""
    text = with_labels(text, _LABELS)
    if arrival and arrival.holder:
        inside = arrival.folder.parent if arrival.folder else arrival.holder
        for folder in (inside, arrival.holder):
            text = text.replace(f"{folder}{os.sep}", "")
        if arrival.folder:  # the page has just named it
            text = re.sub(rf"^{re.escape(arrival.folder.name)}(: |[/\\])", "", text)
    return text


@router.post("/make-public")
def make_public(study: OpenStudy) -> None:
    set_public(study.database, study.sources)


@router.post("/make-private")
def make_private(study: OpenStudy) -> None:
    set_public(study.database, [])


@router.post("/upload")
def upload(state: State, file: _File) -> Reply:
    """The zip then comes in parts, so that no request is long, or too large for a proxy."""
    return {"arrival": state.intake.begin_upload(file.name, file.size).id, "part": MAX_BODY_BYTES}


@router.post("/part")
async def part(
    state: State, request: Request, arrival: str, start: Annotated[int, Query(ge=0)]
) -> None:
    content = await Request(request.scope, paced(request.receive)).body()
    await to_thread.run_sync(state.intake.add_part, arrival, start, content)


@router.post("/folder", dependencies=[Depends(is_owner)])
def folder(state: State, body: _Folder) -> None:
    state.intake.begin_folder(_typed(body.path), _typed(body.pictures) if body.pictures else None)


def _typed(path: str) -> Path:
    """Windows puts a copied path in quotes."""
    try:
        return Path(path.strip().strip('"')).expanduser().resolve()
    except (ValueError, RuntimeError):
        raise HTTPException(400, "that is not a path") from None


@router.post("/read")
def read(state: State, body: _Reading) -> None:
    state.intake.read(body.arrival, body.reading)


@router.post("/show")
def show(state: State, me: _Lead, body: _Which) -> None:
    state.intake.show_all(body.arrival, me)


@router.post("/load")
def load(state: State, body: _Which) -> None:
    state.load_arrival(body.arrival)


@router.post("/cancel")
def cancel(state: State) -> None:
    if job := state.intake.job:
        job.cancel()


@router.post("/discard")
def discard(state: State) -> None:
    state.intake.discard()
