"""Links that admit many participants, such as the one that a study on Prolific is given."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.review.database import Database
from gnbias.review.plan import read_plan
from gnbias.review.schema import (
    crowd_links,
    leases,
    participants,
    reviewers,
    timestamp,
    timestamp_after,
    votes,
)

_MOST = 100_000


class LinkState(StrEnum):
    """A link only ever moves down this list."""

    OPEN = "open"
    CLOSED = "closed"  # nobody new, but those who have begun may finish
    REVOKED = "revoked"  # nobody gets any more work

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
        "taken": func.count(participants.c.reviewer_id).filter(holds_a_place(connection)),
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


def holds_a_place(connection: Connection) -> ColumnElement[bool]:
    """Whoever has finished, or has worked within the time of a lease, unless a lead stopped them.

    The site sends someone new in a dropout's stead. One who does come back may still finish.
    """
    idle_from = datetime.now(UTC) - timedelta(minutes=read_plan(connection).lease_minutes)
    since = idle_from.isoformat(timespec="milliseconds")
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
