"""Which people are up for review, why, and in what order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, func, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.digests import scrambled
from gnbias.base.errors import InputError
from gnbias.base.labels import Box, Label
from gnbias.coco.dataset import CocoImage
from gnbias.review import schema
from gnbias.review.database import Database
from gnbias.review.votes import standing_votes


class Reason(StrEnum):
    """In the order of review."""

    SENT = "sent"
    CONFLICT = "conflict"
    FEW_GENDERED = "few_gendered"
    TOO_SMALL = "too_small"


@dataclass(frozen=True)
class Candidate:
    """An image to load. Without reasons it can be labelled by import, but is not queued."""

    image: CocoImage
    caption_label: Label | None
    reasons: Sequence[Reason]


@dataclass(frozen=True)
class Item:
    """All that a reviewer's browser learns: no caption, label or reason that could sway a vote."""

    id: int
    image_id: int
    share_box: Box

    @classmethod
    def from_row(cls, row: Row[Any]) -> "Item":
        return cls(row.id, row.image_id, Box(*row.share_box))


def loaded_image_ids(database: Database) -> set[int]:
    with database.reading() as connection:
        return set(connection.scalars(select(schema.images.c.id)))


def add_candidates(database: Database, candidates: Sequence[Candidate]) -> None:
    """Store each image with its largest person. What is stored already stays as it is."""
    people = [(each, each.image.subject) for each in candidates if each.image.subject]
    if not people:
        return
    image_rows = [
        {
            "id": image.id,
            "file_name": image.path.name,
            "split": image.split,
            "captions": image.captions,
        }
        for image in (each.image for each, _ in people)
    ]
    item_rows = [
        {
            "image_id": each.image.id,
            "annotation_id": person.annotation_id,
            "box": person.box,
            "share_box": person.share_box,
            "caption_label": each.caption_label,
        }
        for each, person in people
    ]
    with database.writing() as connection:
        connection.execute(insert(schema.images).on_conflict_do_nothing(), image_rows)
        connection.execute(insert(schema.items).on_conflict_do_nothing(), item_rows)
        _enqueue(connection, [(each.image.id, why) for each, _ in people for why in each.reasons])


def send_to_review(database: Database, image_id: int) -> bool:
    """Put a loaded image at the front of the queue. False if it was sent before."""
    with database.writing() as connection:
        return _enqueue(connection, [(image_id, Reason.SENT)]) > 0


def _enqueue(connection: Connection, entries: Sequence[tuple[int, Reason]]) -> int:
    added = 0
    for image_id, reason in entries:
        item_id = connection.scalar(
            select(func.min(schema.items.c.id)).where(schema.items.c.image_id == image_id)
        )
        if item_id is None:
            raise InputError(f"image {image_id} is not loaded, or shows no person")
        entry = insert(schema.queue).values(
            item_id=item_id,
            reason=reason,
            priority=list(Reason).index(reason),
            position=scrambled(image_id),
        )
        added += connection.execute(entry.on_conflict_do_nothing()).rowcount
    return added


def next_items(
    database: Database, reviewer: str, *, limit: int, exclude: Collection[int] = ()
) -> list[Item]:
    """The first queued people on whom this reviewer has no standing vote."""
    queue, items, mine = schema.queue, schema.items, standing_votes(reviewer)
    query = (
        select(items)
        .join(queue)
        .where(items.c.id.not_in(select(mine.c.item_id)), items.c.id.not_in(exclude))
        .group_by(items.c.id)
        .order_by(func.min(queue.c.priority), func.min(queue.c.position), items.c.id)
        .limit(limit)
    )
    with database.reading() as connection:
        return [Item.from_row(row) for row in connection.execute(query)]


def latest_votes(database: Database, reviewer: str, *, limit: int) -> list[tuple[Item, Label]]:
    """This reviewer's standing votes, newest first."""
    mine = standing_votes(reviewer)
    query = select(schema.items, mine.c.answer).join(mine, mine.c.item_id == schema.items.c.id)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(mine.c.id.desc()).limit(limit))
        return [(Item.from_row(row), Label(row.answer)) for row in rows]


def progress(database: Database, reviewer: str) -> tuple[int, int]:
    """How many queued people this reviewer has voted on, and how many are queued."""
    queued, mine = select(func.count(schema.queue.c.item_id.distinct())), standing_votes(reviewer)
    done = queued.where(schema.queue.c.item_id.in_(select(mine.c.item_id)))
    with database.reading() as connection:
        return connection.execute(done).scalar_one(), connection.execute(queued).scalar_one()


def first_reasons(connection: Connection) -> dict[int, Reason]:
    """Each queued item's foremost reason."""
    rows = connection.execute(select(schema.queue).order_by(schema.queue.c.priority.desc()))
    return {row.item_id: Reason(row.reason) for row in rows}
