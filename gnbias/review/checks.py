"""Mix check items into a reviewer's work, and score the answers to them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd
from sqlalchemy import Connection, Integer, bindparam, exists, func, select

from gnbias.base.digests import digest
from gnbias.base.labels import Answer
from gnbias.reports.intervals import Estimate, share_of
from gnbias.review.items import ITEMS, Item
from gnbias.review.plan import read_plan
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import CHECK, ballots, exposures, items, known_answers

_ME = bindparam("me", type_=Integer)
_IS_CHECK = known_answers.c.use == CHECK
_ANSWERED, _SEEN = (
    exists().where(table.c.item_id == known_answers.c.item_id, table.c.reviewer_id == _ME)
    for table in (ballots, exposures)
)
_CHECKS = select(known_answers.c.item_id, known_answers.c.changed_at, ~_ANSWERED & ~_SEEN).where(
    _IS_CHECK
)
_LATEST = (
    select(ballots.c.item_id)
    .where(ballots.c.reviewer_id == _ME)
    .order_by(ballots.c.blind_vote_id.desc())
    .limit(bindparam("count"))
)
_DONE = select(func.count()).where(ballots.c.reviewer_id == _ME)


class Result(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    CANT_TELL = "cant_tell"  # where the lead could. Counting it as wrong would reward guessing.


def result_of(given: str, known: str) -> Result:
    if given == known:
        return Result.RIGHT
    return Result.CANT_TELL if given == Answer.INDETERMINATE else Result.WRONG


@dataclass(frozen=True)
class Score:
    right: int = 0
    wrong: int = 0
    cant_tell: int = 0

    @property
    def accuracy(self) -> Estimate | None:
        return share_of(self.right, self.right + self.wrong)


def scores(connection: Connection, cast: pd.DataFrame, *, by: str) -> dict[int, Score]:
    """By `reviewer_id` or `item_id`. Nobody is scored on an answer that they supplied."""
    known = {row.item_id: row for row in connection.execute(select(known_answers).where(_IS_CHECK))}
    scored = cast["item_id"].isin(known) & cast["is_blind"] & (cast["answer"] != Answer.SKIP)
    results: dict[int, Counter[str]] = defaultdict(Counter)
    for vote in cast[scored].to_dict("records"):
        check = known[vote["item_id"]]
        if check.reviewer_id != vote["reviewer_id"]:
            results[vote[by]][result_of(vote["answer"], check.answer).value] += 1
    return {key: Score(**counts) for key, counts in results.items()}


def has_checks(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_IS_CHECK))))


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
