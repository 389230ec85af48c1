"""How much more work a reviewer may be given. Only a participant has a quota."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from gnbias.review.crowd_links import LinkState
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import ballots, crowd_links, handouts, participants, reviewers

# Pictures fail and leases run out, but passing them over must not open the whole data set.
_MOST_ASKED_IN_QUOTAS = 3
_COUNTS = [
    select(func.count()).where(table.c.reviewer_id == reviewers.c.id).scalar_subquery()
    for table in (ballots, handouts)
]
_ALLOWANCE = (
    select(reviewers.c.exclusion, participants.c.finished_at, *crowd_links.c["quota", "state"])
    .add_columns(*(case((crowd_links.c.quota.is_not(None), each)) for each in _COUNTS))
    .select_from(reviewers.outerjoin(participants).outerjoin(crowd_links))
    .where(reviewers.c.id == bindparam("me"))
)


class Allowance(NamedTuple):
    quota: int | None
    left: int | None  # of the quota
    unasked: int | None  # how many more people they may be asked about
    is_excluded: bool
    is_revoked: bool  # their crowd link

    @property
    def is_stopped(self) -> bool:
        return self.is_excluded or self.is_revoked

    @property
    def why_stopped(self) -> str | None:
        """A participant who gave all their answers before their link was revoked may finish."""
        if self.is_excluded:
            return "the study’s lead has ended your part in it"
        if self.is_revoked and self.left:
            return "the study’s lead has revoked the link that you came by"
        return None

    def at_most(self, count: int, *, held: int = 0) -> int:
        if self.is_stopped:
            return 0
        return count if self.left is None else max(min(count, self.left - held), 0)


def allowance_of(connection: Connection, reviewer: Reviewer) -> Allowance:
    row = connection.execute(_ALLOWANCE, {"me": reviewer.id}).one()
    exclusion, finished_at, quota, state, done, asked = row
    if quota is None:
        return Allowance(None, None, None, bool(exclusion), False)
    left = 0 if finished_at else max(quota - done, 0)
    unasked = max(_MOST_ASKED_IN_QUOTAS * quota - asked, 0)
    return Allowance(quota, left, unasked, bool(exclusion), state == LinkState.REVOKED)
