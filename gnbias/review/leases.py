"""Hand out work. A lease reserves one of the votes that a task lacks, until it expires."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, Float, Integer, bindparam, exists, func, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.review.allowance import allowance_of
from gnbias.review.checks import CheckSchedule
from gnbias.review.database import Database
from gnbias.review.items import ITEMS, Item
from gnbias.review.plan import read_plan
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import exposures, handouts, items, leases, reviewers, tasks
from gnbias.review.tasks import IS_OPEN, can_be_voted_blind_by


class Idle(StrEnum):
    """Why there is nothing to hand out."""

    NOTHING_QUEUED = "nothing_queued"
    COMPLETE = "complete"
    OTHERS_NEEDED = "others_needed"
    HELD = "held"
    QUOTA = "quota"  # a participant has answered, or holds, all that is asked of them
    STOPPED = "stopped"  # by an exclusion, or a revoked crowd link


@dataclass(frozen=True)
class Handout:
    items: list[Item]
    lost: list[int]  # of those that the reviewer still held: others have taken or finished them
    seen: list[int]  # of those too: the reviewer has since been shown something about them
    idle: Idle | None
    loaded: int  # changes when the study gains people, whom the browser may have seen before


# Statements are built once, since building one costs more than running it.
_ME, _NOW = bindparam("me", type_=Integer), bindparam("now", type_=Float)
_LIVE = (leases.c.item_id == tasks.c.item_id) & (leases.c.expires > _NOW)
_OTHERS_HOLD = select(func.count()).where(_LIVE, leases.c.reviewer_id != _ME).scalar_subquery()
_I_HOLD = exists().where(_LIVE, leases.c.reviewer_id == _ME)
_HAS_ROOM = _I_HOLD | (tasks.c.lacking > _OTHERS_HOLD)
_BOOKMARK = select(reviewers.c.bookmark).where(reviewers.c.id == _ME).scalar_subquery()
_AWAITS_ME = (IS_OPEN, tasks.c.place >= _BOOKMARK, can_be_voted_blind_by(_ME))
_IS_NAMED = tasks.c.item_id.in_(bindparam("item_ids", expanding=True))

_FIRST_PLACE = select(tasks.c.place).where(*_AWAITS_ME).order_by(tasks.c.place).limit(1)
_FREE = (
    ITEMS.join(tasks)
    .where(*_AWAITS_ME, ~_IS_NAMED, _HAS_ROOM)
    .order_by(tasks.c.place, tasks.c.item_id)
    .limit(bindparam("count"))
)
_ROOM = select(
    tasks.c.item_id, (tasks.c.lacking > 0) & _HAS_ROOM, can_be_voted_blind_by(_ME)
).where(_IS_NAMED)
_SEEN = select(exposures.c.item_id).where(
    exposures.c.reviewer_id == _ME, exposures.c.item_id.in_(bindparam("item_ids", expanding=True))
)
_LOADED = select(func.max(items.c.id))
_LEASE = insert(leases).prefix_with("OR REPLACE")
_EXPIRE = leases.delete().where(leases.c.expires <= _NOW)
_RELEASE_ALL = leases.delete().where(leases.c.reviewer_id == _ME).returning(leases.c.expires)
_RELEASE_ONE = _RELEASE_ALL.where(leases.c.item_id == bindparam("item"))
_SET_BOOKMARK = reviewers.update().where(reviewers.c.id == _ME).values(bookmark=bindparam("place"))
_PAST_EVERY_PLACE = 2**62


def hand_out(
    database: Database,
    reviewer: Reviewer,
    *,
    count: int,
    holding: Sequence[int] = (),
    passed: Collection[int] = (),
) -> Handout:
    """Renew the leases on `holding`, and lease up to `count` more items, none of `passed`.

    `holding` is in the order of answering. Check items are mixed in, and look like any other.
    """
    with database.writing() as connection:
        allowance, loaded = allowance_of(connection, reviewer), connection.scalar(_LOADED) or 0
        if allowance.is_stopped:
            why = Idle.STOPPED if allowance.why_stopped else Idle.QUOTA
            return Handout([], sorted(holding), [], why, loaded)
        checks = CheckSchedule(connection, reviewer, allowance.quota)
        asking = {"me": reviewer.id, "now": time.time()}
        connection.execute(_EXPIRE, asking)
        first = connection.scalar(_FIRST_PLACE, asking)
        bookmark = _PAST_EVERY_PLACE if first is None else first
        connection.execute(_SET_BOOKMARK, {"me": reviewer.id, "place": bookmark})
        rooms = connection.execute(_ROOM, {**asking, "item_ids": list(holding)})
        usable = {item_id for item_id, has_room, is_blind in rooms if has_room and is_blind}
        kept = [each for each in dict.fromkeys(holding) if each in usable or each in checks.unused]
        kept = kept[: allowance.at_most(len(kept))]
        count = allowance.at_most(count, held=len(kept))
        if allowance.unasked is not None:
            count = min(count, allowance.unasked)
        seen = list(connection.scalars(_SEEN, {**asking, "item_ids": list(holding)}))
        rows = connection.execute(
            _FREE, {**asking, "item_ids": [*holding, *passed], "count": count}
        )
        work = [Item.from_row(row) for row in rows]
        new = checks.mixed_into(work, count=count, ahead=kept, passed=passed)
        lease(connection, reviewer, [*kept, *(item.id for item in new)])
        if new and allowance.quota:
            asked = [{"reviewer_id": reviewer.id, "item_id": item.id} for item in new]
            connection.execute(insert(handouts).on_conflict_do_nothing(), asked)
        if allowance.at_most(1, held=len(kept)):
            idle = None if new else _why_idle(connection, reviewer, [*holding, *passed])
        else:
            idle = Idle.QUOTA
    return Handout(new, sorted(set(holding) - set(kept)), seen, idle, loaded)


def lease(connection: Connection, reviewer: Reviewer, item_ids: Collection[int]) -> None:
    expires = time.time() + 60 * read_plan(connection).lease_minutes
    rows = [{"item_id": each, "reviewer_id": reviewer.id, "expires": expires} for each in item_ids]
    if rows:
        connection.execute(_LEASE, rows)


def release(connection: Connection, reviewer: Reviewer, item_id: int | None = None) -> bool:
    """Give up one lease, or all. True if one was still running."""
    statement = _RELEASE_ALL if item_id is None else _RELEASE_ONE
    ends = connection.scalars(statement, {"me": reviewer.id, "item": item_id}).all()
    return any(each > time.time() for each in ends)


def has_room(connection: Connection, reviewer: Reviewer, item_id: int) -> bool:
    """Whether the item lacks a vote that nobody else has a lease on."""
    asking = {"me": reviewer.id, "now": time.time(), "item_ids": [item_id]}
    return any(room for _, room, _ in connection.execute(_ROOM, asking).all())


def has_work(
    connection: Connection, reviewer: Reviewer, passed: Collection[int], *, or_held: bool
) -> bool:
    """Whether anyone could be handed out now or, with `or_held`, once others' leases end."""
    asking = {"me": reviewer.id, "now": time.time(), "item_ids": list(passed)}
    query = select(tasks.c.item_id).where(*_AWAITS_ME, ~_IS_NAMED).limit(1)
    return connection.scalar(query if or_held else query.where(_HAS_ROOM), asking) is not None


def _why_idle(connection: Connection, reviewer: Reviewer, known: list[int]) -> Idle:
    any_task = select(tasks.c.item_id).limit(1)
    held = any_task.where(*_AWAITS_ME, ~_IS_NAMED)
    if connection.scalar(held, {"me": reviewer.id, "item_ids": known}):
        return Idle.HELD
    if connection.scalar(any_task.where(IS_OPEN)):
        return Idle.OTHERS_NEEDED
    return Idle.COMPLETE if connection.scalar(any_task) else Idle.NOTHING_QUEUED
