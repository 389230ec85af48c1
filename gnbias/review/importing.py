"""Take a sheet of labels as one reviewer's votes."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from gnbias.base.errors import InputError
from gnbias.data.labels.sheets import SheetLabel, read_label_sheet
from gnbias.review.database import Database
from gnbias.review.items import find_items, image_index
from gnbias.review.reviewers import enrol
from gnbias.review.schema import images
from gnbias.review.votes import SheetVote, append_imported


@dataclass(frozen=True)
class ImportReport:
    added: int
    replaced: int  # the reviewer had answered otherwise
    unchanged: int  # the reviewer had voted so already


def import_labels(database: Database, path: Path, *, reviewer: str) -> ImportReport:
    """Store every row, or none if any is at fault."""
    rows = read_label_sheet(path, with_details=True)
    answers = database.read(answers_by_item, rows, path)
    with database.writing() as connection:
        added, replaced = append_imported(connection, enrol(connection, reviewer), answers)
    return ImportReport(added, replaced, unchanged=len(answers) - added - replaced)


def answers_by_item(
    connection: Connection, rows: list[SheetLabel], path: Path
) -> dict[int, SheetVote]:
    if not connection.scalar(select(images.c.name)):
        raise InputError(f"{path}: no images are loaded; run `gnbias review load PATH` first")
    index = image_index(connection)
    people = [(index.find(row.image_id) or row.image_id, row.annotation_id) for row in rows]
    item_ids = find_items(connection, {*people, *((image_id, None) for image_id, _ in people)})

    first_rows: dict[int, SheetLabel] = {}
    given: dict[int, SheetVote] = {}
    for row, (image_id, person) in zip(rows, people, strict=True):
        where = f"{path}: row {row.row}: image {row.image_id}"
        if (image_id, None) not in item_ids:
            raise InputError(f"{where} is not loaded, or shows no person")
        if (image_id, person) not in item_ids:
            raise InputError(f"{where} has no loaded person with annotation id {person}")
        item_id = item_ids[image_id, person]
        first = first_rows.setdefault(item_id, row)
        if first.answer is not row.answer:
            raise InputError(f"{where} is {row.answer} here, but {first.answer} in row {first.row}")
        vote = given.get(item_id, SheetVote(row.answer))
        notes = dict.fromkeys(filter(None, [vote.note, row.note]))
        seconds = row.seconds if vote.seconds is None else vote.seconds
        given[item_id] = SheetVote(row.answer, "; ".join(notes), seconds)
    return given
