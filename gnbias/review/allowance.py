"""How much more work a reviewer may be given. Only a participant has a quota."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from gnbias.review.crowd_links import LinkState
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import ballots, crowd_links, participants, reviewers

_DONE = select(func.count()).where(ballots.c.reviewer_id == reviewers.c.id).scalar_subquery()
_QUERY = (
    select(reviewers.c.exclusion, participants.c.finished_at, *crowd_links.c["quota", "state"])
    .add_columns(case((crowd_links.c.quota.is_not(None), _DONE)).label("done"))
    .select_from(reviewers.outerjoin(participants).outerjoin(crowd_links))
    .where(reviewers.c.id == bindparam("me"))
)


class Allowance(NamedTuple):
    quota: int | None
    left: int | None  # of the quota
    is_excluded: bool
    is_revoked: bool  # their crowd link

    @property
    def is_stopped(self) -> bool:
        return self.is_excluded or self.is_revoked

    def at_most(self, count: int, *, held: int = 0) -> int:
        if self.is_stopped:
            return 0
        return count if self.left is None else max(min(count, self.left - held), 0)


def allowance_of(connection: Connection, reviewer: Reviewer) -> Allowance:
    row = connection.execute(_QUERY, {"me": reviewer.id}).one()
    left = None if row.quota is None else 0 if row.finished_at else max(row.quota - row.done, 0)
    return Allowance(row.quota, left, bool(row.exclusion), row.state == LinkState.REVOKED)
