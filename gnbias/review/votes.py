"""Append votes, and find those that stand."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection, Subquery, func, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import IntegrityError

from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.review import schema
from gnbias.review.database import Database

MAX_NAME_LENGTH = 80
_UNDONE = "undone"


@dataclass(frozen=True)
class Vote:
    token: str  # unique to this vote; sending it again changes nothing
    item_id: int
    label: Label | None  # None takes back the reviewer's vote


def reviewer_name(typed: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if not name:
        raise InputError("a reviewer needs a name")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a reviewer's name has at most {MAX_NAME_LENGTH} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError("a reviewer's name cannot hold control characters")
    return name


def cast_votes(database: Database, reviewer: str, votes: Sequence[Vote]) -> None:
    """Store the votes in their order. When this returns, they are on disk."""
    with database.writing() as connection:
        append_votes(connection, reviewer, votes, source="page")


def append_votes(
    connection: Connection,
    reviewer: str,
    votes: Sequence[Vote],
    *,
    source: Literal["page", "import"],
) -> None:
    name, reviewers = reviewer_name(reviewer), schema.reviewers
    if not votes:
        return
    connection.execute(
        insert(reviewers).values(name=name, name_key=name.casefold()).on_conflict_do_nothing()
    )
    reviewer_id = connection.scalar(
        select(reviewers.c.id).where(reviewers.c.name_key == name.casefold())
    )
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    shared = {"reviewer_id": reviewer_id, "source": source, "created_at": now}
    rows = [
        {"token": vote.token, "item_id": vote.item_id, "answer": vote.label or _UNDONE, **shared}
        for vote in votes
    ]
    try:
        connection.execute(insert(schema.votes).on_conflict_do_nothing(), rows)
    except IntegrityError:
        raise InputError("a vote is for a person who is not in this database") from None


def standing_votes(reviewer: str | None = None) -> Subquery:
    """Each reviewer's latest row for each item, unless it is an undo; or only this reviewer's."""
    votes = schema.votes
    latest = select(func.max(votes.c.id)).group_by(votes.c.reviewer_id, votes.c.item_id)
    if reviewer is not None:
        key = reviewer_name(reviewer).casefold()
        latest = latest.join(schema.reviewers).where(schema.reviewers.c.name_key == key)
    return select(votes).where(votes.c.id.in_(latest), votes.c.answer != _UNDONE).subquery()
