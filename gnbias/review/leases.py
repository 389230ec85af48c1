"""Hand out the queue's work. A lease reserves a vote that a task lacks, until it expires."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Float,
    Integer,
    Table,
    bindparam,
    case,
    exists,
    func,
    select,
    text,
)
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.digests import digest
from gnbias.data.ids import ImageId
from gnbias.review.database import Database
from gnbias.review.items import ITEMS, Item
from gnbias.review.plan import read_plan
from gnbias.review.reviewers import Reviewer, allowance_of
from gnbias.review.schema import (
    IN_USE,
    IS_CHECK,
    ITEM_IDS,
    ME,
    ballots,
    exposures,
    handouts,
    images,
    items,
    known_answers,
    leases,
    reviewers,
    rulings,
    tasks,
)

# Written out, because SQLite uses the partial index only if it sees this very condition.
IS_OPEN = text("lacking > 0")


def can_be_voted_blind_by(reviewer_id: object, of: Table = tasks) -> ColumnElement[bool]:
    """The reviewer has neither answered the person, nor been shown anything about them."""
    return ~_has_row(ballots, reviewer_id, of) & ~_has_row(exposures, reviewer_id, of)


def _has_row(table: Table, reviewer_id: object, of: Table = tasks) -> ColumnElement[bool]:
    theirs = (table.c.item_id == of.c.item_id) & (table.c.reviewer_id == reviewer_id)
    return exists().where(theirs).correlate_except(table)


_IS_UNUSED = can_be_voted_blind_by(ME, known_answers)
_IS_NAMED = tasks.c.item_id.in_(ITEM_IDS)
_CAST, _PLANNED = func.count(), bindparam("planned", type_=Integer)
_ONE_MORE = case(((_CAST >= _PLANNED) & (func.count(ballots.c.answer.distinct()) > 1), 1), else_=0)
_LACKING = select(func.max(_PLANNED + _ONE_MORE - _CAST, 0)).where(
    ballots.c.item_id == tasks.c.item_id, ballots.c.counts
)
_RULING = (
    select(rulings.c.answer)
    .where(rulings.c.item_id == tasks.c.item_id)
    .order_by(rulings.c.created_at.desc(), rulings.c.id.desc())
    .limit(1)
)
_IS_KNOWN = exists().where(known_answers.c.item_id == tasks.c.item_id, IN_USE)
_NEEDS_VOTES = _RULING.scalar_subquery().is_(None) & ~_IS_KNOWN
_RECOUNT = (
    tasks.update()
    .where(_IS_NAMED)
    .values(lacking=case((_NEEDS_VOTES, _LACKING.scalar_subquery()), else_=0))
)
# `+ 0` keeps SQLite from walking the index of all open tasks to find this minimum.
_FIRST_AWAITED = (
    select(func.min(tasks.c.place))
    .where(_IS_NAMED, tasks.c.lacking + 0 > 0, can_be_voted_blind_by(reviewers.c.id))
    .correlate(reviewers)
    .scalar_subquery()
)
_REWIND = (
    reviewers.update().where(reviewers.c.bookmark > _FIRST_AWAITED).values(bookmark=_FIRST_AWAITED)
)


def recount(connection: Connection, item_ids: Sequence[int]) -> None:
    """Call this after any change to these items' ballots, rulings, known answers or tasks."""
    connection.execute(_RECOUNT, {"item_ids": item_ids, "planned": read_plan(connection).votes})
    connection.execute(_REWIND, {"item_ids": item_ids})


def awaited_items(
    database: Database, reviewer: Reviewer, *, image: int | None = None
) -> dict[int, ImageId]:
    """The people whose captions and votes a page shows only if this reviewer asks anyway.

    With each is their image. `image` is a number, to look in that one alone.
    """
    if not reviewer.votes_here:
        return {}
    people = select(items.c.id, images.c.name).join_from(items, images)
    if image is not None:
        people = people.where(items.c.image_id == image)
    awaits = (IS_OPEN, can_be_voted_blind_by(ME))
    # Checks too, while there is work to mix them into: a page that showed them would mark them out.
    has_tasks = select(tasks.c.item_id).where(*awaits).exists()
    checks = people.join(known_answers).where(IS_CHECK, _IS_UNUSED, has_tasks)
    query = people.join(tasks).where(*awaits).union_all(checks)
    return dict(database.rows(query, me=reviewer.id))


_CHECKS = select(known_answers.c.item_id, known_answers.c.changed_at, _IS_UNUSED).where(IS_CHECK)
_LATEST = (
    select(ballots.c.item_id)
    .where(ballots.c.reviewer_id == ME)
    .order_by(ballots.c.blind_vote_id.desc())
    .limit(bindparam("count"))
)
_DONE = select(func.count()).where(ballots.c.reviewer_id == ME)


class CheckSchedule:
    """A reviewer's work falls into runs of equal length. Each has one check, at a random place.

    Nothing is stored: it follows from what they have answered, so undo and merging keep it right.
    """

    def __init__(self, connection: Connection, reviewer: Reviewer, quota: int | None) -> None:
        self._connection, self._me = connection, {"me": reviewer.id}
        rows = connection.execute(_CHECKS, self._me).all()
        self._checks = {item_id for item_id, _, _ in rows}
        self.unused = {item_id for item_id, _, is_unused in rows if is_unused}
        # No browser is told this time, so none can work out the places.
        self._seed = (min((changed_at for _, changed_at, _ in rows), default=""), reviewer.id)
        every = read_plan(connection).check_every if self.unused else 2
        self._run = every if quota is None else min(every, max(quota, 2))

    def mixed_into(
        self, work: Sequence[Item], *, count: int, ahead: Sequence[int], passed: Collection[int]
    ) -> list[Item]:
        """Up to `count` items to follow those `ahead`. Checks are never handed out alone."""
        unused = self.unused - {*ahead, *passed}
        if not (unused and work):
            return list(work)
        position, recent = self._so_far(ahead)
        image = self._item(recent[-1]).image if recent else None
        waiting, mixed = list(work), list[Item]()
        while waiting and len(mixed) < count:
            run, offset = divmod(position + len(mixed), self._run)
            is_due = offset >= self._place_in(run) and not self._has_check(recent, offset)
            # Between two people of one picture, a check would stand out.
            if unused and is_due and waiting[0].image != image:
                item = self._item(min(unused, key=lambda each: digest("check", *self._seed, each)))
                unused.remove(item.id)
            else:
                item = waiting.pop(0)
            mixed.append(item)
            recent.append(item.id)
            image = item.image
        return mixed

    def checks_among(self, work: int) -> int:
        """How many will come with this many people, so that the total on the page stays put."""
        if not self.unused:
            return 0
        position, recent = self._so_far([])
        run, offset = divmod(position, self._run)
        if self._has_check(recent, offset):
            work, run, offset = work - (self._run - offset), run + 1, 0
        checks = 0
        while checks < len(self.unused) and work > max(self._place_in(run) - offset, 0):
            work, run, offset = work - (self._run - offset - 1), run + 1, 0
            checks += 1
        return checks

    def _so_far(self, ahead: Sequence[int]) -> tuple[int, list[int]]:
        """How many items come before the next, and the last of them in their order."""
        latest = self._connection.scalars(_LATEST, {**self._me, "count": self._run}).all()
        done = self._connection.execute(_DONE, self._me).scalar_one()
        return done + len(ahead), [*reversed(latest), *ahead]

    def _has_check(self, recent: Sequence[int], offset: int) -> bool:
        return offset > 0 and not self._checks.isdisjoint(recent[-offset:])

    def _place_in(self, run: int) -> int:
        return int(digest("place", *self._seed, run)[:8], 16) % self._run

    def _item(self, item_id: int) -> Item:
        return Item.from_row(self._connection.execute(ITEMS.where(items.c.id == item_id)).one())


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


_NOW = bindparam("now", type_=Float)
_LIVE = (leases.c.item_id == tasks.c.item_id) & (leases.c.expires > _NOW)
_OTHERS_HOLD = select(func.count()).where(_LIVE, leases.c.reviewer_id != ME).scalar_subquery()
_I_HOLD = exists().where(_LIVE, leases.c.reviewer_id == ME)
_HAS_ROOM = _I_HOLD | (tasks.c.lacking > _OTHERS_HOLD)
_BOOKMARK = select(reviewers.c.bookmark).where(reviewers.c.id == ME).scalar_subquery()
_AWAITS_ME = (IS_OPEN, tasks.c.place >= _BOOKMARK, can_be_voted_blind_by(ME))


_FIRST_PLACE = select(tasks.c.place).where(*_AWAITS_ME).order_by(tasks.c.place).limit(1)
_FREE = (
    ITEMS.join(tasks)
    .where(*_AWAITS_ME, ~_IS_NAMED, _HAS_ROOM)
    .order_by(tasks.c.place, tasks.c.item_id)
    .limit(bindparam("count"))
)
_ROOM = select(tasks.c.item_id, (tasks.c.lacking > 0) & _HAS_ROOM, can_be_voted_blind_by(ME)).where(
    _IS_NAMED
)
_SEEN = select(exposures.c.item_id).where(
    exposures.c.reviewer_id == ME, exposures.c.item_id.in_(ITEM_IDS)
)
_LOADED = select(func.max(items.c.id))
_LEASE = insert(leases).prefix_with("OR REPLACE")
_EXPIRE = leases.delete().where(leases.c.expires <= _NOW)
_RELEASE_ALL = leases.delete().where(leases.c.reviewer_id == ME).returning(leases.c.expires)
_RELEASE_ONE = _RELEASE_ALL.where(leases.c.item_id == bindparam("item"))
_SET_BOOKMARK = reviewers.update().where(reviewers.c.id == ME).values(bookmark=bindparam("place"))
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
    if has_work(connection, reviewer, known, or_held=True):
        return Idle.HELD
    if connection.scalar(any_task.where(IS_OPEN)):
        return Idle.OTHERS_NEEDED
    return Idle.COMPLETE if connection.scalar(any_task) else Idle.NOTHING_QUEUED


class Progress(NamedTuple):
    done: int
    left: int
    seen: int  # these need votes too, but the reviewer was shown something about them


def progress(database: Database, reviewer: Reviewer) -> Progress:
    seen = func.count().filter(_has_row(exposures, reviewer.id))
    unanswered = select(func.count(), seen).select_from(tasks)
    with database.reading() as connection:
        wanted, passed = connection.execute(
            unanswered.where(IS_OPEN, ~_has_row(ballots, reviewer.id))
        ).one()
        left, allowance = wanted - passed, allowance_of(connection, reviewer)
        left += CheckSchedule(connection, reviewer, allowance.quota).checks_among(left)
        done = connection.execute(_DONE, {"me": reviewer.id}).scalar_one()
        return Progress(done, allowance.at_most(left), passed)
