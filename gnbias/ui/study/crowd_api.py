"""The lead's routes for a crowd: known answers, exclusions, and links for many reviewers."""

from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import Field
from sqlalchemy import select

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.data.sheets import csv_text
from gnbias.review import crowd, known_answers, schema
from gnbias.review.consensus import read_ballots
from gnbias.review.crowd import LinkState
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.items import people_in
from gnbias.review.reviewers import ExclusionReason, existing, invite_many
from gnbias.review.status import as_sheet, reviewer_figures
from gnbias.review.votes import set_exclusion
from gnbias.ui.api import Id, Me, OpenStudy, Reply, is_lead
from gnbias.ui.rendering import render
from gnbias.ui.review.pictures import crop_url
from gnbias.ui.study.edits import ONE_AT_A_TIME, Amendment, conflict_over_person

router = APIRouter(dependencies=[Depends(is_lead)])

_PEOPLE_A_PAGE = 4


class _Named(Amendment):
    name: str = Field(max_length=1000)


class _Exclusion(_Named):
    reason: ExclusionReason | None  # None includes them again


class _Names(Settings):
    names: str
    address: str = Field(max_length=500)


class _NewPlaces(_Named):
    places: int = Field(title="Places")


class _Ending(_Named):
    state: LinkState


class _KnownShown(Settings):
    view: Literal["none", "add", "list"] = "none"
    page: int = Field(default=0, ge=0, le=10**9)
    image: str = Field(default="", max_length=1000, title="Image")


class _Known(Amendment):
    item: Id
    image: Id  # the picture that was on screen, which has to be the item's
    known: known_answers.KnownAnswer | None  # None removes it


@router.post("/exclude")
def exclude(study: OpenStudy, asked: _Exclusion) -> Reply:
    with ONE_AT_A_TIME:
        with study.database.reading() as connection:
            now = {"Excluded for": existing(connection, asked.name).exclusion}
        conflict = asked.conflict(now, {"Excluded for": asked.reason})
        return conflict or {"votes": set_exclusion(study.database, asked.name, asked.reason)}


@router.post("/reviewers-sheet")
def reviewers_sheet(study: OpenStudy) -> Reply:
    with study.database.reading() as connection:
        figures = reviewer_figures(connection, read_ballots(connection))
    return {"sheet": csv_text(as_sheet(figures))}


@router.post("/invite-many")
def invite_all(study: OpenStudy, asked: _Names) -> Reply:
    invitations = invite_many(study.database, asked.names)
    sheet = invitations.sheet(asked.address)
    return {"invited": sheet[1:], "known": invitations.known, "sheet": csv_text(sheet)}


@router.post("/crowd-link")
def create_link(study: OpenStudy, asked: crowd.NewLink) -> Reply:
    return {"code": crowd.create_link(study.database, asked).code}


@router.post("/crowd-link-places")
def set_places(study: OpenStudy, asked: _NewPlaces) -> Reply:
    with ONE_AT_A_TIME:
        with study.database.reading() as connection:
            now = {"Places": crowd.links_named(connection, asked.name)[0].places}
        if conflict := asked.conflict(now, {"Places": asked.places}):
            return conflict
        crowd.set_places(study.database, asked.name, asked.places)
        return {}


@router.post("/crowd-link-end")
def end_link(study: OpenStudy, asked: _Ending) -> Reply:
    return {"state": crowd.end_link(study.database, asked.name, asked.state)}


@router.post("/known-answers")
def show_known_answers(study: OpenStudy, me: Me, asked: _KnownShown) -> Reply:
    """The answers are sent only on request, since whoever sees one cannot be checked by it."""
    start, listed, people = asked.page * _PEOPLE_A_PAGE, {}, []
    if asked.view == "list":
        listed = {each.item.id: each for each in known_answers.list_known_answers(study.database)}
        people = [each.item for each in listed.values()][start : start + _PEOPLE_A_PAGE + 1]
    elif asked.view == "add":
        people = known_answers.candidates(
            study.database, start=start, count=_PEOPLE_A_PAGE + 1, image=asked.image
        )
    has_more, people = len(people) > _PEOPLE_A_PAGE, people[:_PEOPLE_A_PAGE]
    seen = [item.id for item in people if item.id in listed]
    record_seen(study.database, me, Seen.KNOWN_ANSWER, seen)
    with study.database.reading() as connection:
        uses = connection.scalars(select(schema.known_answers.c.use)).all()
    html = render(
        "study/known_answers",
        shown=asked,
        people=people,
        listed=listed,
        has_more=has_more,
        crops={item.id: crop_url(study, item) for item in people},
        checks=uses.count(schema.CHECK),
        practice=uses.count(schema.PRACTICE),
        most_practice=known_answers.MOST_PRACTICE_ITEMS,
    )
    return {"html": html, "seen": seen}


@router.post("/known-answer")
def set_known_answer(study: OpenStudy, me: Me, asked: _Known) -> Reply:
    database, known = study.database, asked.known
    if asked.item not in [each.id for each in people_in(database, [asked.image])[asked.image]]:
        raise InputError("this person is not in the study")
    wanted: Reply = {"Known answer": None}
    if known:
        wanted = {"Known answer": [known.answer, known.use, known.explanation], "Ruling": None}
    with ONE_AT_A_TIME:
        if conflict := conflict_over_person(database, me, asked, asked.item, wanted):
            return conflict
        if known:
            known_answers.set_known_answers(database, {asked.item: known}, me)
        else:
            known_answers.remove_known_answer(database, asked.item)
        return {}
