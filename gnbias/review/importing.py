"""Take a sheet of labels as one reviewer's votes."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from gnbias.base.errors import InputError
from gnbias.base.export import PersonKey
from gnbias.base.label_sheet import SheetLabel, read_label_sheet
from gnbias.review import schema
from gnbias.review.database import Database
from gnbias.review.reviewers import enrol
from gnbias.review.votes import SheetVote, append_imported


@dataclass(frozen=True)
class ImportReport:
    added: int
    replaced: int  # the reviewer had answered otherwise
    unchanged: int  # the reviewer had voted so already


def import_labels(database: Database, path: Path, *, reviewer: str) -> ImportReport:
    """Store every row, or none if any is at fault."""
    rows = read_label_sheet(path, with_details=True)
    with database.reading() as connection:
        answers = _answers_by_item(connection, rows, path)
    with database.writing() as connection:
        added, replaced = append_imported(connection, enrol(connection, reviewer), answers)
    return ImportReport(added, replaced, unchanged=len(answers) - added - replaced)


def _answers_by_item(
    connection: Connection, rows: list[SheetLabel], path: Path
) -> dict[int, SheetVote]:
    items = schema.items
    item_ids: dict[PersonKey, int] = {}
    columns = select(items.c.id, items.c.image_id, items.c.annotation_id).order_by(items.c.id)
    for item_id, image_id, annotation_id in connection.execute(columns):
        item_ids[image_id, annotation_id] = item_id
        item_ids.setdefault((image_id, None), item_id)
    if not item_ids:
        raise InputError(f"{path}: no images are loaded; run `gnbias review load DIR` first")

    first_rows: dict[int, SheetLabel] = {}
    given: dict[int, SheetVote] = {}
    for row in rows:
        where = f"{path}: row {row.row}: image {row.image_id}"
        if (row.image_id, None) not in item_ids:
            raise InputError(f"{where} is not loaded, or shows no person")
        if (row.image_id, row.annotation_id) not in item_ids:
            raise InputError(f"{where} has no loaded person with annotation id {row.annotation_id}")
        item_id = item_ids[row.image_id, row.annotation_id]
        first = first_rows.setdefault(item_id, row)
        if first.answer is not row.answer:
            raise InputError(f"{where} is {row.answer} here, but {first.answer} in row {first.row}")
        vote = given.get(item_id, SheetVote(row.answer))
        notes = dict.fromkeys(filter(None, [vote.note, row.note]))
        seconds = row.seconds if vote.seconds is None else vote.seconds
        given[item_id] = SheetVote(row.answer, "; ".join(notes), seconds)
    return given
