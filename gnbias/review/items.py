"""The people who can be labelled, and the flags that say why they might need it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.labels import Box, Label
from gnbias.coco.dataset import CocoImage
from gnbias.review import schema
from gnbias.review.database import Database
from gnbias.review.plan import Reason

T = TypeVar("T")
_ROWS_A_STEP = 500  # so that votes never wait long behind a load


@dataclass(frozen=True)
class Candidate:
    """An image to load. Even without reasons it can be sampled, sent, or labelled by import."""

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


def in_steps(rows: Sequence[T]) -> Iterator[Sequence[T]]:
    return (rows[start : start + _ROWS_A_STEP] for start in range(0, len(rows), _ROWS_A_STEP))


def loaded_image_ids(database: Database) -> set[int]:
    with database.reading() as connection:
        return set(connection.scalars(select(schema.images.c.id)))


def subject_items(connection: Connection, image_ids: Collection[int]) -> dict[int, int]:
    """The item of each image's largest person, which is the first that was stored."""
    items = schema.items
    query = select(items.c.image_id, items.c.id).order_by(items.c.id.desc())
    return {
        image_id: item_id
        for step in in_steps(list(image_ids))
        for image_id, item_id in connection.execute(query.where(items.c.image_id.in_(step)))
    }


def add_candidates(database: Database, candidates: Sequence[Candidate]) -> None:
    """Store each image with its largest person. What is stored already stays as it is."""
    for step in in_steps([each for each in candidates if each.image.people]):
        image_rows = [
            {
                "id": image.id,
                "file_name": image.path.name,
                "split": image.split,
                "captions": image.captions,
            }
            for image in (each.image for each in step)
        ]
        item_rows = [
            {
                "image_id": each.image.id,
                "annotation_id": each.image.people[0].annotation_id,
                "box": each.image.people[0].box,
                "share_box": each.image.people[0].share_box,
                "caption_label": each.caption_label,
            }
            for each in step
        ]
        with database.writing() as connection:
            connection.execute(insert(schema.images).on_conflict_do_nothing(), image_rows)
            connection.execute(insert(schema.items).on_conflict_do_nothing(), item_rows)
            _flag(connection, [(each.image.id, why) for each in step for why in each.reasons])


def flag_images(database: Database, image_ids: Sequence[int], reason: Reason) -> None:
    """Make these the only images with this flag. Those that are not loaded are passed over."""
    with database.writing() as connection:
        connection.execute(schema.flags.delete().where(schema.flags.c.reason == reason))
        _flag(connection, [(image_id, reason) for image_id in image_ids])


def _flag(connection: Connection, entries: Sequence[tuple[int, Reason]]) -> None:
    item_ids = subject_items(connection, {image_id for image_id, _ in entries})
    rows = [{"item_id": item_ids[each], "reason": why} for each, why in entries if each in item_ids]
    if rows:
        connection.execute(insert(schema.flags).on_conflict_do_nothing(), rows)
