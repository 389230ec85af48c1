"""Append votes, from the page or from a sheet."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import Field
from sqlalchemy import Connection, Integer, bindparam, exists, func, select

from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.review.allowance import allowance_of
from gnbias.review.ballots import (
    IMPORT,
    PAGE,
    UNDONE,
    Logged,
    counts,
    deciding_vote,
    read_logs,
    standing_votes,
    update_ballots,
)
from gnbias.review.database import Database
from gnbias.review.exposures import exposure_of, seen_by
from gnbias.review.items import in_steps
from gnbias.review.leases import has_room, lease, release
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import IN_USE, items, known_answers, study, timestamp, votes

MAX_NOTE_LENGTH = 500


class Vote(Settings):
    token: str = Field(min_length=8, max_length=64)  # sending it again changes nothing
    item: int = Field(ge=1, lt=2**63)
    image: int  # the picture that was on screen, which has to be the item's
    answer: Answer | None  # None takes back the vote that `undoes` names, or else all
    undoes: str | None = Field(default=None, max_length=64)
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    saw_scene: bool | None = None
    note: str = Field(default="", max_length=MAX_NOTE_LENGTH)


class SheetVote(NamedTuple):
    answer: Answer
    note: str = ""
    seconds: float | None = None


class Outcome(StrEnum):
    STORED = "stored"
    LATE = "late"  # stored, but left out of consensus
    AFTER_REVEAL = "after_reveal"  # stored, but the blind vote stays the one that counts
    NOT_BLIND = "not_blind"  # stored, but it does not count, and there is no blind vote
    UNKNOWN_ITEM = "unknown_item"  # not stored
    REVOKED = "revoked"  # not stored: the crowd link that they came by is revoked


_ITEM, _ME = bindparam("item", type_=Integer), bindparam("me", type_=Integer)
_BEFORE = select(
    items.c.image_id,
    exists().where(votes.c.token == bindparam("token")).label("is_resent"),
    exists().where(exposure_of(_ITEM, _ME)).label("has_seen"),
    exists().where(known_answers.c.item_id == _ITEM, IN_USE).label("is_known"),
    select(func.max(votes.c.created_at))
    .where(votes.c.item_id == _ITEM, votes.c.reviewer_id == _ME)
    .label("last_at"),
).where(items.c.id == _ITEM)
_APPEND = votes.insert()


def cast_votes(database: Database, reviewer: Reviewer, sent: Sequence[Vote]) -> list[Outcome]:
    """Store the votes in their order. When this returns, they are on disk."""
    with database.writing() as connection:
        return [_cast(connection, reviewer, vote) for vote in sent]


def _cast(connection: Connection, reviewer: Reviewer, vote: Vote) -> Outcome:
    asking = {"item": vote.item, "me": reviewer.id, "token": vote.token}
    before = connection.execute(_BEFORE, asking).first()
    if before is None or before.image_id != vote.image:
        return Outcome.UNKNOWN_ITEM
    log = read_logs(connection, reviewer.id, [vote.item])[vote.item] if before.last_at else []
    if before.is_resent:
        first = next((row for row in log if row.token == vote.token), None)
        if first is None:
            return Outcome.UNKNOWN_ITEM
        return _outcome(vote, first.late, first.after_reveal, standing_votes(log))
    allowance = allowance_of(connection, reviewer)
    if allowance.is_revoked:
        return Outcome.REVOKED
    # From the log and not the ballot, so that an exclusion can be taken back without a trace.
    earlier = standing_votes(log)
    had_place = bool(earlier) and counts(deciding_vote(earlier))
    late = False
    if vote.answer:
        held = release(connection, reviewer, vote.item)
        is_wanted = had_place or (
            (held or before.is_known or has_room(connection, reviewer, vote.item))
            and (earlier or allowance.left != 0)
        )
        late = not (before.has_seen or vote.answer is Answer.SKIP or is_wanted)
    row = {
        **vote.model_dump(include={"token", "seconds", "saw_scene", "note"}),
        **_origin(reviewer, vote.item, PAGE, before.last_at),
        "answer": vote.answer or UNDONE,
        "undoes": None if vote.answer else vote.undoes,
        "after_reveal": before.has_seen,
        "checked": True,
        "late": late,
        "guidelines": reviewer.guidelines,
    }
    connection.execute(_APPEND, row)
    standing = update_ballots(connection, reviewer.id, [vote.item])[vote.item]
    # After an undo the picture is back on screen, so its place stays theirs.
    if had_place and not standing and not allowance.is_stopped:
        lease(connection, reviewer, [vote.item])
    return _outcome(vote, late, before.has_seen, standing)


class Standing(NamedTuple):
    """What an open page has to keep up with."""

    votes: int  # the reviewer's rows in the log. Only a restore makes them fewer.
    restored_at: str | None
    stopped: str | None  # why, in words for the reviewer


_STANDING = select(
    select(func.count()).where(votes.c.reviewer_id == _ME).scalar_subquery(), study.c.restored_at
)


def standing_of(database: Database, reviewer: Reviewer) -> Standing:
    with database.reading() as connection:
        count, restored_at = connection.execute(_STANDING, {"me": reviewer.id}).one()
        return Standing(count, restored_at, allowance_of(connection, reviewer).why_stopped)


def _outcome(vote: Vote, late: bool, after_reveal: bool, standing: Sequence[Logged]) -> Outcome:
    if not after_reveal:
        return Outcome.LATE if late else Outcome.STORED
    if vote.answer is None:
        stays = any(vote.undoes in (None, each.token) for each in standing)
        return Outcome.AFTER_REVEAL if stays else Outcome.STORED
    has_blind_vote = any(not each.after_reveal or each.source == IMPORT for each in standing)
    return Outcome.AFTER_REVEAL if has_blind_vote else Outcome.NOT_BLIND


def append_imported(
    connection: Connection, reviewer: Reviewer, given: Mapping[int, SheetVote]
) -> tuple[int, int]:
    """Store the votes, by item, that add something to the reviewer's latest.

    They were made outside the queue, so none is late. Returns how many are new, and how many
    follow another answer.
    """
    logs, seen = read_logs(connection, reviewer.id), seen_by(connection, reviewer)
    before = {item_id: each for item_id, log in logs.items() if (each := standing_votes(log))}
    changed = [each for each in given if not _is_stored(given[each], before.get(each))]
    for step in in_steps(changed):
        rows = [
            {
                **given[each]._asdict(),
                **_origin(reviewer, each, IMPORT, logs[each][-1].created_at if logs[each] else ""),
                "token": uuid4().hex,
                "after_reveal": each in seen,
            }
            for each in step
        ]
        connection.execute(_APPEND, rows)
        update_ballots(connection, reviewer.id, step)
    replaced = len(before.keys() & changed)
    return len(changed) - replaced, replaced


def _is_stored(vote: SheetVote, standing: Sequence[Logged] | None) -> bool:
    if not standing:
        return False
    latest, deciding = standing[-1], deciding_vote(standing)
    is_left_out = latest.late or (deciding.after_reveal and deciding.source != IMPORT)
    has_details = vote.note in ("", latest.note) and vote.seconds in (None, latest.seconds)
    return latest.answer == vote.answer and has_details and not is_left_out


def _origin(reviewer: Reviewer, item_id: int, source: str, last_at: str | None) -> dict[str, Any]:
    created_at = max(timestamp(), last_at or "")  # in order, even if the clock is set back
    return {
        "item_id": item_id,
        "reviewer_id": reviewer.id,
        "source": source,
        "created_at": created_at,
    }
