"""Links for a site such as Prolific, and the participants who come by them."""

import re
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.review.database import Database
from gnbias.review.leases import IS_OPEN, has_work, release
from gnbias.review.plan import read_plan
from gnbias.review.reviewers import (
    Reviewer,
    allowance_of,
    enrol,
    hashed,
    invitation_refusal,
    update_reviewer,
)
from gnbias.review.schema import (
    IS_PRACTICE,
    REVOKED,
    ballots,
    crowd_links,
    handouts,
    items,
    known_answers,
    leases,
    participants,
    reviewers,
    tasks,
    timestamp,
    timestamp_after,
    votes,
)

_MOST = 100_000
NAME_PREFIX = "participant:"
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}")
_LONG_ID = 8  # characters. A shorter id may be part of an ordinary word.
_GO_BACK = "If a site sent you here, go back to it and return the task"


class LinkState(StrEnum):
    """A link only ever moves down this list."""

    OPEN = "open"
    CLOSED = "closed"  # nobody new, but those who have begun may finish
    REVOKED = REVOKED  # nobody gets any more work

    @classmethod
    def last_of(cls, *states: str) -> "LinkState":
        return max(map(cls, states), key=list(cls).index)


class _Places(Settings):
    places: int = Field(ge=1, le=_MOST, title="Places")


class NewLink(_Places):
    name: str = Field(min_length=1, max_length=80, title="Name of the link")
    quota: int = Field(ge=1, le=_MOST, title="Answers from each")
    completion_code: str = Field(default="", max_length=80, title="Completion code")
    return_url: str = Field(default="", max_length=500, title="Return address")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.name.strip() and self.name.isprintable()):
            raise ValueError("the link needs a name of ordinary characters")
        if not self.completion_code.isprintable():
            raise ValueError("the completion code cannot hold control characters")
        if self.return_url and not re.fullmatch(r"https://[!-~]+", self.return_url):
            raise ValueError("the return address must start with https:// and hold no spaces")
        return self


@dataclass(frozen=True)
class CrowdLink:
    name: str
    code: str  # stored as it is: every participant is given it, and it signs nobody in again
    state: LinkState
    places: int
    joined: int
    finished: int
    taken: int  # places
    quota: int
    completion_code: str
    return_url: str

    def url(self, address: str) -> str:
        """The platform adds the participant's id. So the code is no fragment, which comes last."""
        return f"{address.rstrip('/')}/review?join={self.code}"


def create_link(database: Database, new: NewLink) -> CrowdLink:
    name, code = " ".join(new.name.split()), secrets.token_urlsafe(18)
    row = {
        **new.model_dump(),
        "name": name,
        "code": code,
        "completion_code": new.completion_code.strip() or secrets.token_hex(4).upper(),
        "state": LinkState.OPEN,
        "places_changed_at": timestamp(),
    }
    with database.writing() as connection:
        if any(each.name.casefold() == name.casefold() for each in all_links(connection)):
            raise InputError(f"there is already a crowd link named {name!r}; choose another name")
        connection.execute(crowd_links.insert(), row)
        return next(each for each in all_links(connection) if each.code == code)


def all_links(connection: Connection) -> list[CrowdLink]:
    counts = {
        "joined": func.count(participants.c.reviewer_id),
        "finished": func.count(participants.c.finished_at),
        "taken": func.count(participants.c.reviewer_id).filter(_holds_a_place(connection)),
    }
    query = (
        select(*crowd_links.c["name", "code", "state", "places", "quota"])
        .add_columns(*crowd_links.c["completion_code", "return_url"])
        .add_columns(*(count.label(name) for name, count in counts.items()))
        .select_from(crowd_links.outerjoin(participants).outerjoin(reviewers))
        .group_by(crowd_links.c.id)
    )
    rows = connection.execute(query).mappings()
    return [CrowdLink(**{**row, "state": LinkState(row["state"])}) for row in rows]


def _holds_a_place(connection: Connection) -> ColumnElement[bool]:
    """Whoever has finished, or has worked within the time of a lease, unless a lead stopped them.

    The site sends someone new in a dropout's stead. One who does come back may still finish.
    """
    since = timestamp(minutes_ago=read_plan(connection).lease_minutes)
    has_voted = exists().where(votes.c.reviewer_id == reviewers.c.id, votes.c.created_at > since)
    has_begun = func.coalesce(reviewers.c.practised_at, participants.c.joined_at) > since
    is_at_work = reviewers.c.invitation_hash.is_not(None) & (has_begun | has_voted)
    return reviewers.c.exclusion.is_(None) & (participants.c.finished_at.is_not(None) | is_at_work)


def set_places(database: Database, name: str, places: object) -> None:
    """Fewer places than participants turns nobody out."""
    number = _Places.checked({"places": places}, "the crowd link").places
    with database.writing() as connection:
        for link in links_named(connection, name):
            changed_at = timestamp_after(link.places_changed_at)
            theirs = crowd_links.update().where(crowd_links.c.id == link.id)
            connection.execute(theirs.values(places=number, places_changed_at=changed_at))


def end_link(database: Database, name: str, state: LinkState) -> LinkState:
    """Returns the link's state, which stays revoked if it was."""
    with database.writing() as connection:
        links = links_named(connection, name)
        state = LinkState.last_of(state, *(link.state for link in links))
        for link in links:
            theirs = crowd_links.update().where(crowd_links.c.id == link.id)
            connection.execute(theirs.values(state=state))
            if state is LinkState.REVOKED:
                joined = select(participants.c.reviewer_id).where(participants.c.link_id == link.id)
                connection.execute(leases.delete().where(leases.c.reviewer_id.in_(joined)))
    return state


def links_named(connection: Connection, name: str) -> list[Row[Any]]:
    """Two copies of a study may each have made a link of one name before they were merged."""
    key = " ".join(name.split()).casefold()
    rows = [row for row in connection.execute(select(crowd_links)) if row.name.casefold() == key]
    if not rows:
        raise InputError(f"there is no crowd link named {name!r}")
    return rows


@dataclass(frozen=True)
class Completion:
    code: str
    return_url: str


@dataclass(frozen=True)
class Participation:
    quota: int
    completion: Completion | None  # once they have finished, unless they are excluded


def participant_name(participant_id: str) -> str:
    if not _ID.fullmatch(participant_id := participant_id.strip()):
        raise InputError(
            "a participant id has 1 to 64 letters and digits, and may also hold _ . @ + or -"
        )
    return NAME_PREFIX + participant_id


def join(
    database: Database, code: str, participant_id: str, secret: str, submission_id: str = ""
) -> None:
    """Take a place. From then on `secret` is the participant's invitation.

    Their browser chooses it, so a request whose reply was lost can be sent again. An id alone
    never signs in as someone who is already there: ids are no secret.
    """
    name = participant_name(participant_id)
    with database.writing() as connection:
        link = connection.execute(select(crowd_links).where(crowd_links.c.code == code)).first()
        if link is None:
            raise InputError("this link is not valid. Check that all of it was copied")
        query = select(reviewers, participants.c.link_id).outerjoin(participants)
        if known := connection.execute(
            query.where(reviewers.c.name_key == name.casefold())
        ).first():
            if (known.invitation_hash, known.link_id) == (hashed(secret), link.id):
                return
            if known.ended_invitation_hash == hashed(secret):
                raise InputError(invitation_refusal(database, secret))
            if link.state == LinkState.OPEN and known.link_id != link.id:
                raise InputError(f"this id has already taken part in this study. {_GO_BACK}")
            if link.state != LinkState.REVOKED and known.link_id == link.id:
                raise InputError(
                    "this id has already begun in another browser. Go on there, or ask the "
                    "study’s lead for a personal link"
                )
        if link.state == LinkState.REVOKED:
            raise InputError(f"the study’s lead has revoked this link. {_GO_BACK}")
        if link.state == LinkState.CLOSED:
            raise InputError(f"this link takes no more participants. {_GO_BACK}")
        holders = (
            select(participants.c.finished_at).join(reviewers).where(_holds_a_place(connection))
        )
        taken = connection.scalars(holders.where(participants.c.link_id == link.id)).all()
        if len(taken) >= link.places:
            may_pass = sum(map(bool, taken)) < link.places
            wait = "One may come free: reload this page in a few minutes" if may_pass else _GO_BACK
            raise InputError(f"all places in this study are taken. {wait}")
        if not connection.scalar(select(tasks.c.item_id).where(IS_OPEN).limit(1)):
            raise InputError(f"this study needs no more answers. {_GO_BACK}")
        if connection.execute(query.where(reviewers.c.invitation_hash == hashed(secret))).first():
            raise InputError("this browser’s key belongs to another reviewer")
        reviewer, now = enrol(connection, name), timestamp()
        update_reviewer(connection, reviewer.id, invitation_hash=hashed(secret), invited_at=now)
        row = {"reviewer_id": reviewer.id, "link_id": link.id, "joined_at": now}
        submission = submission_id if _ID.fullmatch(submission_id) else None
        connection.execute(participants.insert(), {**row, "submission_id": submission})


def participation(
    database: Database, reviewer: Reviewer, *, code: str | None = None
) -> Participation | None:
    """None for someone who did not come by a crowd link, or not by the one with this `code`."""
    query = select(crowd_links, participants.c.finished_at, reviewers.c.exclusion)
    query = query.join_from(crowd_links, participants).join(reviewers)
    row = database.first(query.where(participants.c.reviewer_id == reviewer.id))
    if row is None or code not in (None, row.code):
        return None
    completion = Completion(row.completion_code, row.return_url)
    return Participation(row.quota, completion if row.finished_at and not row.exclusion else None)


def may_see(database: Database, reviewer: Reviewer, image: int) -> bool:
    """A participant gets only the practice, and the pictures that they were asked about."""
    asked = exists().where(handouts.c.item_id == items.c.id, handouts.c.reviewer_id == reviewer.id)
    practice = exists().where(known_answers.c.item_id == items.c.id, IS_PRACTICE)
    theirs = select(items.c.id).where(items.c.image_id == image, asked | practice)
    with database.reading() as connection:
        allowance = allowance_of(connection, reviewer)
        if allowance.quota is None:
            return True
        return not allowance.is_stopped and connection.scalar(theirs) is not None


def finish(database: Database, reviewer: Reviewer, *, passed: Collection[int] = ()) -> Completion:
    """The code is earned by the quota, or by answering until the study has nobody left for them.

    `passed` are the items whose pictures could not be shown.
    """
    with database.writing() as connection:
        allowance = allowance_of(connection, reviewer)
        if allowance.left is None:
            raise InputError("only a participant gets a completion code")
        if allowance.why_stopped:
            raise InputError(allowance.why_stopped)
        given = select(ballots.c.answer).where(ballots.c.reviewer_id == reviewer.id)
        answers = set(connection.scalars(given))
        may_get_more = allowance.left and allowance.unasked
        if may_get_more and has_work(connection, reviewer, passed, or_held=not answers):
            raise InputError("there are more people for you to answer first")
        was_asked = exists().where(handouts.c.reviewer_id == reviewer.id)
        if answers <= {Answer.SKIP} and (answers or connection.scalar(select(was_asked))):
            raise InputError(
                "you have answered none of your pictures, so there is no code. Press Undo to "
                "answer those that you skipped, or return the task on the site that sent you here"
            )
        theirs = participants.update().where(participants.c.reviewer_id == reviewer.id)
        first_time = theirs.where(participants.c.finished_at.is_(None))
        connection.execute(first_time.values(finished_at=timestamp()))
        release(connection, reviewer)
        link = select(*crowd_links.c["completion_code", "return_url"]).join(participants)
        row = connection.execute(link.where(participants.c.reviewer_id == reviewer.id)).one()
    return Completion(*row)


def id_remover(connection: Connection) -> Callable[[str], str]:
    """For text that goes into an export. Participants often sign a note with their id."""
    names = connection.scalars(select(reviewers.c.name).join(participants))
    submissions = filter(None, connection.scalars(select(participants.c.submission_id)))
    ids = sorted(
        [*(name.removeprefix(NAME_PREFIX) for name in names), *submissions], key=len, reverse=True
    )
    if not ids:
        return str
    forms = [re.escape(n) if len(n) >= _LONG_ID else rf"(?<!\w){re.escape(n)}(?!\w)" for n in ids]
    pattern = re.compile("|".join(forms), re.IGNORECASE)
    return lambda text: pattern.sub("[participant id]", text)
