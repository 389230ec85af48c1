"""Freeze a study into an export folder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, case, select

from gnbias.base import export
from gnbias.base.errors import InputError
from gnbias.base.export import ExportRow
from gnbias.base.labels import Answer, Box, Label
from gnbias.base.outputs import write_json
from gnbias.base.sheets import write_csv
from gnbias.coco.splits import Split
from gnbias.review.consensus import COUNTED, RULING, read_ballots, verdicts
from gnbias.review.corrected_captions import corrected_captions
from gnbias.review.database import Database
from gnbias.review.exposures import AFTER_REVEAL
from gnbias.review.plan import Consensus, Reason, read_plan
from gnbias.review.schema import ballots, flags, items, rulings, votes
from gnbias.review.statement import data_statement
from gnbias.review.status import status_from
from gnbias.words.lexicon import Lexicon

_IN_AN_EXPORT = select(votes.c.item_id).union(select(rulings.c.item_id))


@dataclass(frozen=True)
class Exported:
    labels: list[ExportRow]
    counts: dict[str, Any]  # as in the manifest
    item_ids: set[int]  # of everyone whom it says anything about

    def __str__(self) -> str:
        return (
            "Labels: {labels:,}, of which {can_train:,} can train and {can_only_score:,}, outside "
            "the training split, can only score. Wrong boxes: {wrong_box:,}."
        ).format(**self.counts)


def export_study(
    database: Database,
    out: Path,
    *,
    min_votes: int = 1,
    consensus: Consensus | None = None,
    lexicon: Lexicon | None = None,
) -> Exported:
    """All files come from one view of the database, whatever is voted meanwhile."""
    with export.writing(out) as (folder, manifest), database.reading() as connection:
        plan, cast = read_plan(connection), read_ballots(connection)
        method = consensus or plan.consensus
        agreed = verdicts(connection, cast, method)
        enough = agreed[(agreed["votes"] >= min_votes) | (agreed["decided_by"] == RULING)]
        if enough.empty:
            cause = "there are no votes yet" if agreed.empty else f"nobody has {min_votes} votes"
            raise InputError(f"nothing to export: {cause}")
        rows = _rows(enough)
        labelled = [row for row in rows if row.label is not Answer.WRONG_BOX]
        wrong = [row for row in rows if row.label is Answer.WRONG_BOX]
        write_csv(folder / export.LABELS_FILE, [ExportRow._fields, *labelled])
        write_csv(folder / export.WRONG_BOXES_FILE, [ExportRow._fields, *wrong])

        labels = {row.image_id: Label(row.label) for row in labelled}
        captions, caption_counts = corrected_captions(connection, labels, lexicon or Lexicon.read())
        write_json(folder / export.CAPTIONS_FILE, captions, indent=None)

        status = status_from(connection, cast, agreed)
        names = {each.id: f"reviewer-{each.id:02d}" for each in status.reviewer_figures}
        write_csv(folder / "votes.csv", _raw_votes(connection, names))
        write_csv(folder / "rulings.csv", _raw_rulings(connection, names))

        can_train = sum(row.split == Split.TRAIN for row in labelled)
        counts = {
            "labels": len(labelled),
            "can_train": can_train,
            "can_only_score": len(labelled) - can_train,
            "wrong_box": len(wrong),
            "captions": caption_counts,
        }
        manifest.update(consensus=method, min_votes=min_votes, plan=plan.model_dump(), **counts)
        statement = data_statement(connection, manifest, labelled, cast, status, names)
        (folder / "DATA_STATEMENT.md").write_text(statement, encoding="utf-8")
        item_ids = set(connection.scalars(_IN_AN_EXPORT))
    return Exported(labelled, counts, item_ids)


def images_in_an_export(database: Database) -> set[int]:
    with database.reading() as connection:
        query = select(items.c.image_id).where(items.c.id.in_(_IN_AN_EXPORT))
        return set(connection.scalars(query))


def _rows(agreed: pd.DataFrame) -> list[ExportRow]:
    people = agreed.sort_values(["image_id", "annotation_id"]).astype(object)
    rows = []
    for person in people.where(people.notna(), None).to_dict("records"):
        male, female, indeterminate, wrong_box = (
            round(person[answer] / max(person["votes"], 1), 4) for answer in COUNTED
        )
        rows.append(
            ExportRow(
                person["image_id"],
                Answer(person["answer"]),
                person["annotation_id"],
                *Box(*(round(value, 2) for value in person["box"])),
                votes=person["votes"],
                share_male=male,
                share_female=female,
                share_indeterminate=indeterminate,
                share_wrong_box=wrong_box,
                original_label=person["caption_label"],
                reason=person["reason"],
                in_sample=person["in_sample"],
                split=person["split"],
                decided_by=person["decided_by"],
            )
        )
    return rows


def _raw_votes(connection: Connection, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    """In order, and dated by day alone: exact times would tell who was at work."""
    is_theirs = (ballots.c.item_id == votes.c.item_id) & (
        ballots.c.reviewer_id == votes.c.reviewer_id
    )
    is_sent = (flags.c.item_id == votes.c.item_id) & (flags.c.reason == Reason.SENT)
    query = (
        select(votes.c.reviewer_id, votes.c.created_at, *items.c["image_id", "annotation_id"])
        .add_columns(
            votes.c.answer,
            (ballots.c.blind_vote_id.is_(votes.c.id) & ballots.c.counts).label("counts"),
            votes.c.late,
            AFTER_REVEAL,
            *votes.c["saw_scene", "seconds", "source", "guidelines"],
            flags.c.sender_id.is_(votes.c.reviewer_id).label("sent_by_voter"),
            votes.c.note,
            case((AFTER_REVEAL, 0), (votes.c.checked, 1)).label("blind"),
        )
        .select_from(votes.join(items).outerjoin(ballots, is_theirs).outerjoin(flags, is_sent))
        .order_by(votes.c.created_at, votes.c.id)
    )
    return _pseudonymous(connection.execute(query), names)


def _raw_rulings(connection: Connection, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    query = select(
        *rulings.c["reviewer_id", "created_at"],
        *items.c["image_id", "annotation_id"],
        *rulings.c["answer", "note"],
    )
    in_order = query.join(items).order_by(rulings.c.created_at, rulings.c.id)
    return _pseudonymous(connection.execute(in_order), names)


def _pseudonymous(rows: Any, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    yield "reviewer", "date", *list(rows.keys())[2:]
    for reviewer_id, created_at, *rest in rows:
        yield names[reviewer_id], created_at[:10], *rest
