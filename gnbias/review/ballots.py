"""Where a reviewer stands on a person. That follows from their rows in the log of votes.

A ballot counts if it is blind, in time and no skip, unless the reviewer is excluded or the person
has a known answer.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.labels import Answer
from gnbias.review.exposures import AFTER_REVEAL
from gnbias.review.schema import IN_USE, ballots, known_answers, reviewers, votes
from gnbias.review.tasks import recount

UNDONE = "undone"
PAGE, IMPORT = "page", "import"  # where a vote came from
Logged = Row[*tuple[Any, ...]]

# By time, since a merged vote is stored after later ones.
_LOG = (
    select(*(column for column in votes.c if column.name != AFTER_REVEAL.name), AFTER_REVEAL)
    .where(votes.c.reviewer_id == bindparam("me"))
    .order_by(votes.c.created_at, votes.c.id)
)
_LOG_OF_ITEMS = _LOG.where(votes.c.item_id.in_(bindparam("item_ids", expanding=True)))
_IS_EXCLUDED = (
    select(reviewers.c.exclusion.is_not(None))
    .where(reviewers.c.id == bindparam("me"))
    .scalar_subquery()
)
_SET_ASIDE = select(votes.c.item_id).where(
    votes.c.reviewer_id == bindparam("me"),
    votes.c.item_id.in_(bindparam("item_ids", expanding=True)),
    _IS_EXCLUDED | exists().where(known_answers.c.item_id == votes.c.item_id, IN_USE),
)
_SET = insert(ballots).prefix_with("OR REPLACE")


def read_logs(
    connection: Connection, reviewer_id: int, item_ids: Sequence[int] | None = None
) -> dict[int, list[Logged]]:
    """The reviewer's rows on each of these items, or on all. Oldest first."""
    logs: dict[int, list[Logged]] = defaultdict(list)
    query = _LOG if item_ids is None else _LOG_OF_ITEMS
    for row in connection.execute(query, {"me": reviewer_id, "item_ids": item_ids}):
        logs[row.item_id].append(row)
    return logs


def standing_votes(log: Sequence[Logged]) -> list[Logged]:
    """The answers that were not taken back. After a reveal, a blind one cannot be."""
    undos = {row.undoes: row for row in log if row.undoes}
    standing = []
    for row in log:
        if row.answer != UNDONE:
            undo = undos.get(row.token)
            if undo is None or (undo.after_reveal and not row.after_reveal):
                standing.append(row)
        elif not (row.undoes or row.after_reveal):  # an undo that names no vote takes back all
            standing.clear()
    return standing


def deciding_vote(standing: Sequence[Logged]) -> Logged:
    """The last blind answer. A sheet may have been filled in before a reveal, so it comes next."""
    blind = [vote for vote in standing if not vote.after_reveal]
    return (blind or [vote for vote in standing if vote.source == IMPORT] or standing)[-1]


def counts(vote: Logged) -> bool:
    is_blind = not vote.after_reveal or vote.source == IMPORT
    return is_blind and not vote.late and vote.answer != Answer.SKIP


def update_ballots(
    connection: Connection, reviewer_id: int, item_ids: Sequence[int]
) -> dict[int, list[Logged]]:
    """Call this after adding to the reviewer's votes on these items. Returns those that stand."""
    logs = read_logs(connection, reviewer_id, item_ids)
    standing = {item_id: standing_votes(logs[item_id]) for item_id in item_ids}
    set_aside = set(connection.scalars(_SET_ASIDE, {"me": reviewer_id, "item_ids": item_ids}))
    if rows := [_ballot(each, set_aside) for each in standing.values() if each]:
        connection.execute(_SET, rows)
    if undone := [item_id for item_id, each in standing.items() if not each]:
        theirs = ballots.delete().where(ballots.c.reviewer_id == reviewer_id)
        connection.execute(theirs.where(ballots.c.item_id.in_(undone)))
    recount(connection, item_ids)
    return standing


def _ballot(standing: Sequence[Logged], set_aside: set[int]) -> Mapping[str, Any]:
    vote = deciding_vote(standing)
    return {
        "item_id": vote.item_id,
        "reviewer_id": vote.reviewer_id,
        "blind_vote_id": vote.id,
        "latest_vote_id": standing[-1].id,
        "answer": vote.answer,
        "counts": counts(vote) and vote.item_id not in set_aside,
    }
