"""People whose answer the lead supplies, to check reviewers or to let them practise.

That answer is the person's label, as a ruling would be, and no vote on them counts.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, RowMapping, func, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.data.ids import ImageId, ImageIndex
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.review.ballots import update_ballots
from gnbias.review.checks import Score, scores
from gnbias.review.consensus import answers_by_a_lead, read_ballots
from gnbias.review.database import Database
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.importing import answers_by_item
from gnbias.review.items import ITEMS, Item, find_items, in_steps
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import (
    CHECK,
    IN_USE,
    PRACTICE,
    ballots,
    images,
    items,
    known_answers,
    timestamp_after,
)
from gnbias.review.tasks import recount
from gnbias.review.votes import MAX_NOTE_LENGTH

MOST_PRACTICE_ITEMS = 10
_LEAST_CANDIDATE_AREA = 0.02  # of the picture; smaller people seldom have a clear answer


class Use(StrEnum):
    CHECK = CHECK
    PRACTICE = PRACTICE


class KnownAnswer(Settings):
    use: Use
    answer: Answer
    explanation: str = Field(default="", max_length=MAX_NOTE_LENGTH)  # shown in practice


@dataclass(frozen=True)
class Listed:
    item: Item
    annotation_id: int
    known: KnownAnswer
    score: Score  # of all reviewers who are not excluded


def set_known_answers(
    database: Database, given: Mapping[int, KnownAnswer], lead: Reviewer | None = None
) -> None:
    """By item. All are stored, or none. A command has no `lead`."""
    if any(each.answer is Answer.SKIP for each in given.values()):
        raise InputError("a known answer is a label or “wrong box”, and not “skip”")
    with database.writing() as connection:
        last = connection.scalar(select(func.max(known_answers.c.changed_at)))
        stamp = {"reviewer_id": lead and lead.id, "changed_at": timestamp_after(last)}
        rows = [{"item_id": n, **each.model_dump(), **stamp} for n, each in given.items()]
        store_known_answers(connection, rows)
        practice = connection.scalar(select(func.count()).where(known_answers.c.use == PRACTICE))
        adds_practice = any(each.use is Use.PRACTICE for each in given.values())
        if adds_practice and (practice or 0) > MOST_PRACTICE_ITEMS:
            raise InputError(
                f"the practice holds at most {MOST_PRACTICE_ITEMS} people, and this would make "
                f"{practice:,}"
            )
    if lead:
        record_seen(database, lead, Seen.KNOWN_ANSWER, list(given))


def import_known_answers(database: Database, path: Path, use: Use) -> tuple[int, int]:
    """From a label sheet, whose notes are the explanations.

    Returns how many people it names, and how many of them had another known answer or ruling.
    """
    rows = read_label_sheet(path, with_details=True)
    with database.reading() as connection:
        found = answers_by_item(connection, rows, path)
        before = answers_by_a_lead(connection)
    given = {
        item_id: KnownAnswer.checked(
            {"use": use, "answer": each.answer, "explanation": each.note}, path
        )
        for item_id, each in found.items()
    }
    set_known_answers(database, given)
    return len(given), sum(before.get(n, each.answer) != each.answer for n, each in given.items())


def known_answer_of(connection: Connection, item_id: int) -> RowMapping | None:
    theirs = select(known_answers).where(known_answers.c.item_id == item_id, IN_USE)
    return connection.execute(theirs).mappings().first()


def remove_known_answer(database: Database, item_id: int) -> None:
    """The person is an ordinary one again, and the blind votes on them count."""
    with database.writing() as connection:
        if (row := known_answer_of(connection, item_id)) is None:
            raise InputError("this person has no known answer")
        changed_at = timestamp_after(row["changed_at"])
        store_known_answers(connection, [{**row, "use": None, "changed_at": changed_at}])


def store_known_answers(connection: Connection, rows: Sequence[Mapping[Any, Any]]) -> None:
    for step in in_steps(rows):
        connection.execute(insert(known_answers).prefix_with("OR REPLACE"), step)
        item_ids = [row["item_id"] for row in step]
        voters = select(*ballots.c["reviewer_id", "item_id"]).where(ballots.c.item_id.in_(item_ids))
        voted: dict[int, list[int]] = defaultdict(list)
        for reviewer_id, item_id in connection.execute(voters):
            voted[reviewer_id].append(item_id)
        for reviewer_id, theirs in voted.items():
            update_ballots(connection, reviewer_id, theirs)
        recount(connection, item_ids)


def list_known_answers(database: Database) -> list[Listed]:
    """The practice first, and then the latest."""
    query = (
        ITEMS.add_columns(*known_answers.c["use", "answer", "explanation"])
        .join(known_answers, known_answers.c.item_id == items.c.id)
        .where(IN_USE)
        .order_by(known_answers.c.use.desc(), known_answers.c.changed_at.desc(), items.c.id)
    )
    with database.reading() as connection:
        cast = read_ballots(connection)
        by_item = scores(connection, cast[~cast["excluded"]], by="item_id")
        return [
            Listed(
                Item.from_row(row),
                row.annotation_id,
                KnownAnswer(use=row.use, answer=row.answer, explanation=row.explanation),
                by_item.get(row.id, Score()),
            )
            for row in connection.execute(query)
        ]


def candidates(database: Database, *, start: int, count: int, image: str = "") -> list[Item]:
    """People without a known answer, large ones first and shuffled. Or those in one image."""
    query = ITEMS.where(items.c.id.not_in(select(known_answers.c.item_id).where(IN_USE)))
    is_large = (items.c.size_rank == 1) & (items.c.area >= _LEAST_CANDIDATE_AREA)
    shuffled = items.c.id * 2654435761 % 2**32  # Knuth's multiplicative hash
    with database.reading() as connection:
        if image:
            query = query.where(images.c.name == _image_id(connection, image))
        query = query.order_by(is_large.desc(), shuffled).offset(start).limit(count)
        return [Item.from_row(row) for row in connection.execute(query)]


def item_named(database: Database, image: str, annotation_id: int | None) -> int:
    """Without an annotation id, the image's largest person."""
    with database.reading() as connection:
        key = (_image_id(connection, image), annotation_id)
        found = find_items(connection, [key])
    if key not in found:
        raise InputError(f"image {image} has no such person")
    return found[key]


def _image_id(connection: Connection, typed: str) -> ImageId:
    file_names = dict(connection.execute(select(images.c.name, images.c.file_name)).all())
    if found := ImageIndex(list(file_names), file_names).find(typed.strip()):
        return found
    raise InputError(f"the study has no image {typed[:80]!r}")
