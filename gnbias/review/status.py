"""Where a review stands, in counts."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select

from gnbias.base.labels import Label
from gnbias.review import schema
from gnbias.review.consensus import majority, vote_counts
from gnbias.review.database import Database
from gnbias.review.queue import Reason, first_reasons
from gnbias.review.votes import standing_votes


@dataclass(frozen=True)
class Status:
    loaded: int
    queued: int
    reasons: dict[Reason, int]  # each queued person once, under their foremost reason
    waiting: int  # queued, with no vote
    reviewed: int
    votes: int  # standing ones
    labels: dict[Label, int]
    reviewers: dict[str, int]


def review_status(database: Database) -> Status:
    standing, reviewers = standing_votes(), schema.reviewers
    by_reviewer = (
        select(reviewers.c.name, func.count())
        .join(standing, standing.c.reviewer_id == reviewers.c.id)
        .group_by(reviewers.c.id)
    )
    with database.reading() as connection:
        loaded = connection.execute(select(func.count()).select_from(schema.items)).scalar_one()
        counts, queued = vote_counts(connection), first_reasons(connection)
        votes = {row[0]: row[1] for row in connection.execute(by_reviewer)}
    reasons, labels = Counter(queued.values()), Counter(majority(counts))
    return Status(
        loaded=loaded,
        queued=len(queued),
        reasons={reason: reasons[reason] for reason in Reason},
        waiting=len(queued.keys() - set(counts.index)),
        reviewed=len(counts),
        votes=sum(votes.values()),
        labels={label: labels[label] for label in Label},
        reviewers=votes,
    )
