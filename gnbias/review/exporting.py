"""Freeze the reviewed labels into an export folder."""

from pathlib import Path

from sqlalchemy import select

from gnbias.base.errors import InputError
from gnbias.base.export import ExportRow, write_export
from gnbias.base.labels import Box, Label
from gnbias.review import schema
from gnbias.review.consensus import majority, vote_counts
from gnbias.review.database import Database
from gnbias.review.queue import first_reasons


def export_labels(database: Database, out: Path, *, min_votes: int = 1) -> list[ExportRow]:
    people = select(schema.items, schema.images.c.split).join(schema.images)
    with database.reading() as connection:
        counts, reasons = vote_counts(connection), first_reasons(connection)
        items = {item.id: item for item in connection.execute(people)}
    enough = counts[counts.sum(axis="columns") >= min_votes]
    if enough.empty:
        cause = "there are no votes yet" if counts.empty else f"no person has {min_votes} votes"
        raise InputError(f"{database.path}: nothing to export: {cause}")

    rows = []
    for (item_id, *votes), label in zip(enough.itertuples(), majority(enough), strict=True):
        item = items[item_id]
        male, female, indeterminate = (round(count / sum(votes), 4) for count in votes)
        rows.append(
            ExportRow(
                item.image_id,
                Label(label),
                item.annotation_id,
                *Box(*(round(value, 2) for value in item.box)),
                votes=sum(votes),
                share_male=male,
                share_female=female,
                share_indeterminate=indeterminate,
                original_label=item.caption_label,
                reason=reasons.get(item_id),
                split=item.split,
            )
        )
    rows.sort(key=lambda row: (row.image_id, row.annotation_id))
    write_export(out, rows, min_votes=min_votes)
    return rows
