"""A reviewer's earlier answers, and the reveal that ends their blindness to one."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import select

from gnbias.base.labels import Answer
from gnbias.review.database import Database
from gnbias.review.items import Item, in_steps
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import ballots, items, votes


@dataclass(frozen=True)
class Answered:
    number: int  # grows with time; pass it as `before` to get older ones
    item: Item
    answer: Answer  # the latest, blind or not
    note: str
    saw_scene: bool
    revealed: bool


def history(
    database: Database, reviewer: Reviewer, *, limit: int, before: int | None = None
) -> list[Answered]:
    """Newest first."""
    query = (
        select(items, ballots.c.blind_vote_id, ballots.c.revealed)
        .add_columns(votes.c.answer, votes.c.note, votes.c.saw_scene)
        .join(ballots, ballots.c.item_id == items.c.id)
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .where(ballots.c.reviewer_id == reviewer.id)
        .order_by(ballots.c.blind_vote_id.desc())
        .limit(limit)
    )
    if before is not None:
        query = query.where(ballots.c.blind_vote_id < before)
    with database.reading() as connection:
        return [
            Answered(
                row.blind_vote_id,
                Item.from_row(row),
                Answer(row.answer),
                row.note,
                bool(row.saw_scene),
                row.revealed,
            )
            for row in connection.execute(query)
        ]


def mark_revealed(database: Database, reviewer: Reviewer, image_ids: Collection[int]) -> int:
    """Call this before any page shows them these images' captions or votes.

    Returns on how many they had answered.
    """
    theirs = ballots.update().where(ballots.c.reviewer_id == reviewer.id).values(revealed=True)
    with database.writing() as connection:
        return sum(
            connection.execute(
                theirs.where(
                    ballots.c.item_id.in_(select(items.c.id).where(items.c.image_id.in_(step)))
                )
            ).rowcount
            for step in in_steps(list(image_ids))
        )
