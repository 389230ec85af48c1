"""A lead settles disputed people. The votes stay as they are."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, literal, or_, select

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.review.consensus import standing_rulings
from gnbias.review.database import Database
from gnbias.review.history import mark_revealed
from gnbias.review.items import Item
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import ballots, items, reviewers, rulings, timestamp, votes
from gnbias.review.tasks import awaited_images, recount


class ShownVote(NamedTuple):
    reviewer: str
    answer: Answer  # the blind one
    latest: Answer
    late: bool
    note: str


@dataclass(frozen=True)
class Dispute:
    item: Item
    votes: list[ShownVote]
    ruling: Answer | None
    ruling_note: str


@dataclass(frozen=True)
class Docket:
    disputes: list[Dispute]
    page: int  # from 0
    pages: int
    total: int
    withheld: int  # these await the lead's own blind vote


def docket(database: Database, lead: Reviewer, *, settled: bool, page: int, size: int) -> Docket:
    """People whose votes differ or carry a note; with `settled`, those who have a ruling."""
    noted = select(ballots.c.item_id).join(votes, votes.c.id == ballots.c.latest_vote_id)
    differing = select(ballots.c.item_id).where(ballots.c.counts).group_by(ballots.c.item_id)
    query = select(items).where(
        or_(
            items.c.id.in_(differing.having(func.count(ballots.c.answer.distinct()) > 1)),
            items.c.id.in_(noted.where(votes.c.note != "")),
            items.c.id.in_(select(rulings.c.item_id).where(literal(settled))),
        )
    )
    awaited = awaited_images(database, lead)
    with database.reading() as connection:
        ruled = standing_rulings(connection)
        rows = connection.execute(query.order_by(items.c.id))
        found = [Item.from_row(row) for row in rows if (row.id in ruled) == settled]
        shown = [item for item in found if item.image_id not in awaited]
        pages = max(-(-len(shown) // size), 1)
        page = min(max(page, 0), pages - 1)
        disputes = [_dispute(connection, item) for item in shown[page * size : (page + 1) * size]]
    mark_revealed(database, lead, [dispute.item.image_id for dispute in disputes])
    return Docket(disputes, page, pages, len(shown), len(found) - len(shown))


def rule(
    database: Database, lead: Reviewer, item_id: int, answer: Answer | None, note: str = ""
) -> None:
    """Set the person's answer, which ends voting on them. No answer withdraws the ruling."""
    if answer is Answer.SKIP:
        raise InputError("a ruling is a label or “wrong box”")
    with database.writing() as connection:
        if connection.scalar(select(items.c.id).where(items.c.id == item_id)) is None:
            raise InputError("this person is not in the study")
        row = {"item_id": item_id, "reviewer_id": lead.id, "answer": answer, "note": note}
        connection.execute(rulings.insert().values(**row, created_at=timestamp()))
        recount(connection, [item_id])


def _dispute(connection: Connection, item: Item) -> Dispute:
    blind = votes.alias()
    query = (
        select(reviewers.c.name, ballots.c.answer, votes.c.answer, blind.c.late, votes.c.note)
        .select_from(ballots.join(reviewers))
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .join(blind, blind.c.id == ballots.c.blind_vote_id)
        .where(ballots.c.item_id == item.id)
        .order_by(ballots.c.blind_vote_id)
    )
    shown = [
        ShownVote(name, Answer(answer), Answer(latest), late, note)
        for name, answer, latest, late, note in connection.execute(query)
    ]
    theirs = select(rulings).where(rulings.c.item_id == item.id).order_by(rulings.c.id.desc())
    latest = connection.execute(theirs).first()
    if latest is None or latest.answer is None:
        return Dispute(item, shown, None, "")
    return Dispute(item, shown, Answer(latest.answer), latest.note)
