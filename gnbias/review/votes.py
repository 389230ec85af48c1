"""Append votes, and keep each reviewer's ballot in step with them."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any
from uuid import uuid4

from pydantic import Field
from sqlalchemy import Connection, Row, bindparam, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.review.database import Database
from gnbias.review.items import in_steps
from gnbias.review.leases import has_room, lease, release
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import ballots, items, timestamp, votes
from gnbias.review.tasks import recount

MAX_NOTE_LENGTH = 500
UNDONE = "undone"


class Vote(Settings):
    token: str = Field(min_length=8, max_length=64)  # sending it again changes nothing
    item: int = Field(ge=1, lt=2**63)
    image: int  # the picture that was on screen, which has to be the item's
    answer: Answer | None  # None takes back the reviewer's vote
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    saw_scene: bool | None = None
    note: str = Field(default="", max_length=MAX_NOTE_LENGTH)


class Outcome(StrEnum):
    STORED = "stored"
    LATE = "late"  # stored, but left out of consensus
    AFTER_REVEAL = "after_reveal"  # stored, but the blind vote stays the one that counts
    UNKNOWN_ITEM = "unknown_item"


_IS_THEIRS = (ballots.c.item_id == bindparam("item")) & (ballots.c.reviewer_id == bindparam("me"))
_EARLIER = select(votes.c.late, votes.c.after_reveal).where(votes.c.token == bindparam("token"))
_IMAGE = select(items.c.image_id).where(items.c.id == bindparam("item"))
_BALLOT = select(ballots).where(_IS_THEIRS)
_SET_BALLOT = insert(ballots).prefix_with("OR REPLACE")


def cast_votes(database: Database, reviewer: Reviewer, sent: Sequence[Vote]) -> list[Outcome]:
    """Store the votes in their order. When this returns, they are on disk."""
    with database.writing() as connection:
        return [_cast(connection, reviewer, vote) for vote in sent]


def _cast(connection: Connection, reviewer: Reviewer, vote: Vote) -> Outcome:
    if earlier := connection.execute(_EARLIER, {"token": vote.token}).first():
        return _outcome(*earlier)
    theirs = {"item": vote.item, "me": reviewer.id}
    if connection.scalar(_IMAGE, theirs) != vote.image:
        return Outcome.UNKNOWN_ITEM
    ballot = connection.execute(_BALLOT, theirs).first()
    is_blind, counted = not (ballot and ballot.revealed), bool(ballot and ballot.counts)
    late = False
    if vote.answer:
        held = release(connection, reviewer, vote.item)
        is_wanted = counted or held or has_room(connection, reviewer, vote.item)
        late = is_blind and vote.answer is not Answer.SKIP and not is_wanted
    row = {
        **vote.model_dump(include={"token", "seconds", "saw_scene", "note"}),
        **_origin(reviewer, vote.item, ballot, "page"),
        "answer": vote.answer or UNDONE,
        "late": late,
        "guidelines": reviewer.guidelines,
    }
    vote_id = connection.execute(votes.insert(), row).lastrowid
    if vote.answer:
        connection.execute(_SET_BALLOT, _ballot(ballot, row, vote_id))
    elif is_blind:
        connection.execute(ballots.delete().where(_IS_THEIRS), theirs)
        if counted:  # the picture is back on their screen, so its place stays theirs
            lease(connection, reviewer, [vote.item])
    recount(connection, [vote.item])
    return _outcome(late, not is_blind)


def _outcome(late: bool, after_reveal: bool) -> Outcome:
    return Outcome.LATE if late else Outcome.AFTER_REVEAL if after_reveal else Outcome.STORED


def append_imported(
    connection: Connection, reviewer: Reviewer, answers: Mapping[int, Answer]
) -> tuple[int, int]:
    """Store the answers, by item, that differ from the reviewer's latest.

    They were made outside the queue, so none is late. Returns how many are new, and how many
    follow another answer.
    """
    query = select(ballots, votes.c.answer.label("latest"), votes.c.late).join(
        votes, votes.c.id == ballots.c.latest_vote_id
    )
    rows = connection.execute(query.where(ballots.c.reviewer_id == reviewer.id))
    before = {row.item_id: row for row in rows}
    changed = [
        item_id
        for item_id, answer in answers.items()
        if item_id not in before or before[item_id].latest != answer or before[item_id].late
    ]
    for step in in_steps(changed):
        new = {
            item_id: {
                **_origin(reviewer, item_id, before.get(item_id), "import"),
                "token": uuid4().hex,
                "answer": answers[item_id],
                "late": False,
            }
            for item_id in step
        }
        stored = connection.execute(
            votes.insert().returning(votes.c.item_id, votes.c.id), list(new.values())
        )
        connection.execute(
            _SET_BALLOT, [_ballot(before.get(each), new[each], vote_id) for each, vote_id in stored]
        )
        recount(connection, step)
    replaced = len(before.keys() & changed)
    return len(changed) - replaced, replaced


def _origin(
    reviewer: Reviewer, item_id: int, ballot: Row[Any] | None, source: str
) -> dict[str, Any]:
    return {
        "item_id": item_id,
        "reviewer_id": reviewer.id,
        "source": source,
        "created_at": timestamp(),
        "after_reveal": bool(ballot and ballot.revealed),
    }


def _ballot(before: Row[Any] | None, vote: Mapping[str, Any], vote_id: int) -> dict[str, Any]:
    """Once the captions were revealed, the blind vote stays whatever follows."""
    if before and before.revealed:
        return {name: getattr(before, name) for name in ballots.c.keys()} | {  # noqa: SIM118
            "latest_vote_id": vote_id
        }
    return {
        "item_id": vote["item_id"],
        "reviewer_id": vote["reviewer_id"],
        "blind_vote_id": vote_id,
        "latest_vote_id": vote_id,
        "answer": vote["answer"],
        "counts": not vote["late"] and vote["answer"] != Answer.SKIP,
        "revealed": False,
    }
