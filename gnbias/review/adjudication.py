"""A lead settles disputed people. The votes stay as they are."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, Row, func, literal, or_, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.review.consensus import latest_rulings
from gnbias.review.database import Database
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.items import ITEMS, Item
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import (
    IN_USE,
    ballots,
    items,
    known_answers,
    reviewers,
    rulings,
    timestamp,
    votes,
)
from gnbias.review.tasks import awaited_items, recount
from gnbias.review.votes import MAX_NOTE_LENGTH

_KNOWN = select(known_answers.c.item_id).where(IN_USE)


class Ruling(Settings):
    token: str = Field(min_length=8, max_length=64)  # sending it again changes nothing
    item: int = Field(ge=1, lt=2**63)
    image: int  # the picture that was on screen, which has to be the item's
    answer: Answer | None  # None withdraws the ruling
    note: str = Field(default="", max_length=MAX_NOTE_LENGTH)


class ShownVote(NamedTuple):
    reviewer_id: int
    reviewer: str
    answer: Answer  # the blind one, if they gave any
    latest: Answer
    late: bool
    counts: bool
    excluded: bool
    note: str


@dataclass(frozen=True)
class Dispute:
    item: Item
    votes: list[ShownVote]
    ruling: Answer | None
    ruling_note: str
    shows_others: bool  # a vote or a ruling that is not the lead's own


@dataclass(frozen=True)
class DisputePage:
    disputes: list[Dispute]
    page: int  # from 0
    pages: int
    total: int
    withheld: list[int]  # items that await the lead's own blind vote


def list_disputes(
    database: Database,
    lead: Reviewer,
    *,
    settled: bool,
    page: int,
    size: int,
    anyway: Collection[int] = (),
) -> DisputePage:
    """People whose votes differ or carry a note; with `settled`, those who have a ruling.

    The items in `anyway` are shown though they await the lead's vote, and on the first one's page.
    """
    noted = select(ballots.c.item_id).join(votes, votes.c.id == ballots.c.latest_vote_id)
    noted = noted.join(reviewers, reviewers.c.id == ballots.c.reviewer_id)
    differing = select(ballots.c.item_id).where(ballots.c.counts).group_by(ballots.c.item_id)
    query = ITEMS.where(
        or_(
            items.c.id.in_(differing.having(func.count(ballots.c.answer.distinct()) > 1)),
            items.c.id.in_(noted.where(votes.c.note != "", reviewers.c.exclusion.is_(None))),
            items.c.id.in_(select(rulings.c.item_id).where(literal(settled))),
        ),
        items.c.id.not_in(_KNOWN),
    )
    awaited = awaited_items(database, lead)
    with database.reading() as connection:
        ruled = latest_rulings(connection)
        rows = connection.execute(query.order_by(items.c.id))
        found = [Item.from_row(row) for row in rows if (row.id in ruled) == settled]
        withheld = {item.id for item in found if item.id in awaited} - set(anyway)
        shown = [item for item in found if item.id not in withheld]
        pages = max(-(-len(shown) // size), 1)
        page = next((n // size for n, item in enumerate(shown) if item.id in anyway), page)
        page = min(max(page, 0), pages - 1)
        disputes = [
            _dispute(connection, lead, item, ruled.get(item.id))
            for item in shown[page * size : (page + 1) * size]
        ]
    record_seen(database, lead, Seen.VOTES, [d.item.id for d in disputes if d.shows_others])
    return DisputePage(disputes, page, pages, len(shown), sorted(withheld))


def rule(database: Database, lead: Reviewer, ruling: Ruling) -> None:
    """Set the person's answer, which ends voting on them."""
    if ruling.answer is Answer.SKIP:
        raise InputError("a ruling is a label or “wrong box”")
    with database.writing() as connection:
        if (
            connection.scalar(select(items.c.image_id).where(items.c.id == ruling.item))
            != ruling.image
        ):
            raise InputError("this person is not in the study")
        if connection.scalar(_KNOWN.where(known_answers.c.item_id == ruling.item)):
            raise InputError("this person has a known answer; remove that first")
        last_at = select(func.max(rulings.c.created_at)).where(rulings.c.item_id == ruling.item)
        row = {
            **ruling.model_dump(include={"token", "answer", "note"}),
            "item_id": ruling.item,
            "reviewer_id": lead.id,
            "created_at": max(timestamp(), connection.scalar(last_at) or ""),
        }
        connection.execute(insert(rulings).on_conflict_do_nothing(), row)
        recount(connection, [ruling.item])


def _dispute(
    connection: Connection, lead: Reviewer, item: Item, ruling: Row[Any] | None
) -> Dispute:
    blind = votes.alias()
    query = (
        select(reviewers.c.id, reviewers.c.name, ballots.c.answer, votes.c.answer)
        .add_columns(blind.c.late, ballots.c.counts, reviewers.c.exclusion.is_not(None))
        .add_columns(votes.c.note)
        .select_from(ballots.join(reviewers))
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .join(blind, blind.c.id == ballots.c.blind_vote_id)
        .where(ballots.c.item_id == item.id)
        .order_by(ballots.c.blind_vote_id)
    )
    shown = [
        ShownVote(reviewer_id, name, Answer(answer), Answer(latest), *rest)
        for reviewer_id, name, answer, latest, *rest in connection.execute(query)
    ]
    shows_others = any(each.reviewer_id != lead.id for each in shown)
    if ruling is None:
        return Dispute(item, shown, None, "", shows_others)
    shows_others |= ruling.reviewer_id != lead.id
    return Dispute(item, shown, Answer(ruling.answer), ruling.note, shows_others)
