"""How many votes each task lacks, and whose answer it awaits."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Table,
    bindparam,
    case,
    exists,
    func,
    select,
    text,
)

from gnbias.data.ids import ImageId
from gnbias.review.allowance import allowance_of
from gnbias.review.checks import CheckSchedule
from gnbias.review.database import Database
from gnbias.review.plan import read_plan
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import (
    IN_USE,
    ballots,
    exposures,
    images,
    items,
    known_answers,
    reviewers,
    rulings,
    tasks,
)

# Written out, because SQLite uses the partial index only if it sees this very condition.
IS_OPEN = text("lacking > 0")


def can_be_voted_blind_by(reviewer_id: object) -> ColumnElement[bool]:
    """The reviewer has neither answered the task, nor been shown anything about it."""
    return ~_has_row(ballots, reviewer_id) & ~_has_row(exposures, reviewer_id)


def _has_row(table: Table, reviewer_id: object) -> ColumnElement[bool]:
    theirs = (table.c.item_id == tasks.c.item_id) & (table.c.reviewer_id == reviewer_id)
    return exists().where(theirs).correlate_except(table)


_CHOSEN = tasks.c.item_id.in_(bindparam("item_ids", expanding=True))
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
    .where(_CHOSEN)
    .values(lacking=case((_NEEDS_VOTES, _LACKING.scalar_subquery()), else_=0))
)
# `+ 0` keeps SQLite from walking the index of all open tasks to find this minimum.
_FIRST_AWAITED = (
    select(func.min(tasks.c.place))
    .where(_CHOSEN, tasks.c.lacking + 0 > 0, can_be_voted_blind_by(reviewers.c.id))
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
    """The people whose captions and votes a page shows only if this reviewer insists.

    With each is their image. `image` is a number, to look in that one alone.
    """
    if not reviewer.votes_here:
        return {}
    query = select(items.c.id, images.c.name).join_from(items, images).join(tasks)
    if image is not None:
        query = query.where(items.c.image_id == image)
    with database.reading() as connection:
        return dict(
            connection.execute(query.where(IS_OPEN, can_be_voted_blind_by(reviewer.id))).all()
        )


class Progress(NamedTuple):
    done: int
    left: int
    seen: int  # these need votes too, but the reviewer was shown something about them


def progress(database: Database, reviewer: Reviewer) -> Progress:
    done = select(func.count()).where(ballots.c.reviewer_id == reviewer.id)
    seen = func.count().filter(_has_row(exposures, reviewer.id))
    unanswered = select(func.count(), seen).select_from(tasks)
    with database.reading() as connection:
        wanted, passed = connection.execute(
            unanswered.where(IS_OPEN, ~_has_row(ballots, reviewer.id))
        ).one()
        left, allowance = wanted - passed, allowance_of(connection, reviewer)
        left += CheckSchedule(connection, reviewer, allowance.quota).checks_among(left)
        return Progress(connection.execute(done).scalar_one(), allowance.at_most(left), passed)
