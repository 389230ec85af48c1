"""Freeze a study into an export folder."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, case, func, select

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer, Box
from gnbias.base.outputs import write_json
from gnbias.data.dataset import Split
from gnbias.data.ids import in_order
from gnbias.data.labels import export
from gnbias.data.labels.export import Additions, Export, ExportRow, PersonKey
from gnbias.data.sheets import write_csv
from gnbias.reports.templates import templates_in
from gnbias.review import datasets
from gnbias.review.consensus import BY_A_LEAD, COUNTED, read_ballots, verdicts
from gnbias.review.corrected_captions import write_coco_captions, write_own_files
from gnbias.review.crowd import all_links, id_remover
from gnbias.review.database import Database
from gnbias.review.exposures import AFTER_REVEAL
from gnbias.review.plan import Consensus, QueueReason, all_guidelines, read_plan
from gnbias.review.schema import (
    IN_USE,
    ballots,
    flags,
    images,
    items,
    known_answers,
    reviewers,
    rulings,
    votes,
)
from gnbias.review.status import Status, status_from
from gnbias.review.votes import IMPORT, PAGE
from gnbias.words.lexicon import Lexicon

_templates = templates_in(Path(__file__).parent)
_ANSWERED = select(votes.c.item_id).union(
    select(rulings.c.item_id), select(known_answers.c.item_id).where(IN_USE)
)
# The captions of an answered person's image may speak of the others in it.
_IN_AN_EXPORT = select(items.c.id).where(
    items.c.image_id.in_(select(items.c.image_id).where(items.c.id.in_(_ANSWERED)))
)


_PERSON = (images.c.name.label("image_id"), items.c.annotation_id)


@dataclass(frozen=True)
class Exported:
    labels: list[ExportRow]
    counts: dict[str, Any]  # as in the manifest
    item_ids: set[int]  # of everyone whom it says anything about
    warnings: list[str]

    def __str__(self) -> str:
        changed = self.counts["corrected"]
        corrected = f" Captions changed in {export.CORRECTED_FOLDER}/: {changed or 0:,}."
        return (
            "Labels: {labels:,}, of which {can_train:,} can train and {can_only_score:,}, outside "
            "the training split, can only score. Wrong boxes: {wrong_box:,}."
        ).format(**self.counts) + corrected * (changed is not None)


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
        enough = agreed[(agreed["votes"] >= min_votes) | agreed["decided_by"].isin(BY_A_LEAD)]
        if enough.empty:
            cause = "there are no votes yet" if agreed.empty else f"nobody has {min_votes} votes"
            if agreed.empty and cast["would_count"].any():
                cause = "all votes are by excluded reviewers"
            raise InputError(f"nothing to export: {cause}")
        rows = _rows(enough)
        labelled = [row for row in rows if row.label is not Answer.WRONG_BOX]
        wrong = [row for row in rows if row.label is Answer.WRONG_BOX]
        write_csv(folder / export.LABELS_FILE, [ExportRow._fields, *labelled])
        write_csv(folder / export.WRONG_BOXES_FILE, [ExportRow._fields, *wrong])

        answers: dict[PersonKey, Answer] = {(r.image_id, r.annotation_id): r.label for r in rows}
        smaller = frozenset((r.image_id, r.annotation_id) for r in rows if r.size_rank > 1)
        labels = Export(out, "", answers, smaller).labels_by_image()
        lexicon = lexicon or Lexicon.read()
        caption_counts = write_coco_captions(
            connection, labels, lexicon, folder / export.CAPTIONS_FILE
        )
        corrected, warnings = write_own_files(
            connection, labels, lexicon, folder / export.CORRECTED_FOLDER
        )
        if (additions := datasets.additions(connection)) != Additions():
            write_json(folder / export.PEOPLE_FILE, additions.model_dump(mode="json"), indent=None)

        status = status_from(connection, cast, agreed)
        names = {each.id: f"reviewer-{each.id:02d}" for each in status.reviewer_figures}
        without_ids = id_remover(connection)
        sheets = {
            "votes.csv": _raw_votes(connection, names),
            "rulings.csv": _raw_rulings(connection, names),
            "known_answers.csv": _known_answers(connection),
        }
        for name, sheet in sheets.items():
            write_csv(folder / name, _with_notes_changed(sheet, without_ids))

        can_train = sum(row.split == Split.TRAIN for row in labelled)
        counts = {
            "labels": len(labelled),
            "can_train": can_train,
            "can_only_score": len(labelled) - can_train,
            "wrong_box": len(wrong),
            "captions": caption_counts,
            "corrected": corrected,
        }
        manifest.update(consensus=method, min_votes=min_votes, plan=plan.model_dump(), **counts)
        statement = _data_statement(connection, manifest, labelled, cast, status, names)
        (folder / "DATA_STATEMENT.md").write_text(statement, encoding="utf-8")
        item_ids = set(connection.scalars(_IN_AN_EXPORT))
    return Exported(labelled, counts, item_ids, warnings)


def export_database(path: Path, out: Path, min_votes: int) -> Exported:
    """For another process than the one that has the database open."""
    with closing(Database(path)) as database:
        return export_study(database, out, min_votes=min_votes)


def items_in_an_export(database: Database) -> set[int]:
    with database.reading() as connection:
        return set(connection.scalars(_IN_AN_EXPORT))


def _rows(agreed: pd.DataFrame) -> list[ExportRow]:
    people = agreed.astype(object)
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
                size_rank=person["size_rank"],
            )
        )
    return sorted(rows, key=lambda row: (in_order(row.image_id), row.annotation_id))


def _raw_votes(connection: Connection, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    """In order, and dated by day alone: exact times would tell who was at work."""
    is_theirs = (ballots.c.item_id == votes.c.item_id) & (
        ballots.c.reviewer_id == votes.c.reviewer_id
    )
    is_sent = (flags.c.item_id == votes.c.item_id) & (flags.c.reason == QueueReason.SENT)
    query = (
        select(votes.c.reviewer_id, votes.c.created_at, *_PERSON)
        .add_columns(
            votes.c.answer,
            (ballots.c.blind_vote_id.is_(votes.c.id) & ballots.c.counts).label("counts"),
            votes.c.late,
            AFTER_REVEAL,
            *votes.c["saw_scene", "seconds", "source", "guidelines"],
            flags.c.sender_id.is_(votes.c.reviewer_id).label("sent_by_voter"),
            votes.c.note,
            case((AFTER_REVEAL, 0), (votes.c.checked, 1)).label("blind"),
            reviewers.c.exclusion.is_not(None).label("excluded"),
            votes.c.item_id.in_(select(known_answers.c.item_id).where(IN_USE)).label(
                "known_answer"
            ),
        )
        .select_from(
            votes.join(reviewers)
            .join(items, items.c.id == votes.c.item_id)
            .join(images)
            .outerjoin(ballots, is_theirs)
            .outerjoin(flags, is_sent)
        )
        .order_by(votes.c.created_at, votes.c.id)
    )
    return _pseudonymous(connection.execute(query), names)


def _raw_rulings(connection: Connection, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    query = select(
        *rulings.c["reviewer_id", "created_at"],
        *_PERSON,
        *rulings.c["answer", "note"],
    )
    in_order = (
        query.join_from(rulings, items).join(images).order_by(rulings.c.created_at, rulings.c.id)
    )
    return _pseudonymous(connection.execute(in_order), names)


def _known_answers(connection: Connection) -> Iterator[tuple[object, ...]]:
    query = select(
        *_PERSON, *known_answers.c["answer", "use"], known_answers.c.explanation.label("note")
    )
    in_order = query.join_from(known_answers, items).join(images).where(IN_USE).order_by(items.c.id)
    rows = connection.execute(in_order)
    yield tuple(rows.keys())
    yield from map(tuple, rows)


def _with_notes_changed(
    sheet: Iterator[tuple[object, ...]], change: Callable[[str], str]
) -> Iterator[tuple[object, ...]]:
    yield (header := next(sheet))
    note = header.index("note")
    for row in sheet:
        yield (*row[:note], change(str(row[note])), *row[note + 1 :])


def _pseudonymous(rows: Any, names: Mapping[int, str]) -> Iterator[tuple[object, ...]]:
    yield "reviewer", "date", *list(rows.keys())[2:]
    for reviewer_id, created_at, *rest in rows:
        yield names[reviewer_id], created_at[:10], *rest


def _data_statement(
    connection: Connection,
    manifest: Mapping[str, Any],
    rows: Sequence[ExportRow],
    cast: pd.DataFrame,
    status: Status,
    pseudonyms: Mapping[int, str],
) -> str:
    counted = cast[cast["counts"]]
    is_imported = counted["source"] == IMPORT
    senders = select(flags.c.item_id, flags.c.sender_id).where(flags.c.sender_id.is_not(None))
    is_own = pd.MultiIndex.from_frame(counted[["item_id", "reviewer_id"]]).isin(
        list(map(tuple, connection.execute(senders)))
    )
    kinds = {
        "blind": counted["checked"],
        "blind_by_sender": counted["checked"] & is_own,
        "unchecked": ~counted["checked"] & ~is_imported,
        "unchecked_by_sender": ~counted["checked"] & ~is_imported & is_own,
        "imported": is_imported,
        "imported_after_reveal": is_imported & counted["after_reveal"],
    }
    times = select(func.min(votes.c.created_at), func.max(votes.c.created_at))
    dates = connection.execute(times.where(votes.c.source == PAGE))
    return _templates.get_template("statement.md").render(
        manifest=manifest,
        status=status,
        reviewers={
            pseudonyms[each.id]: each
            for each in status.reviewer_figures
            if each.answers or each.excluded
        },
        links=[each for each in all_links(connection) if each.joined],
        practised=connection.scalar(select(func.count(reviewers.c.practised_at))),
        changes=Counter((row.original_label or "none", row.label) for row in rows),
        reasons=Counter(row.reason or "not queued" for row in rows),
        votes={kind: int(chosen.sum()) for kind, chosen in kinds.items()},
        credit=datasets.credit(connection),
        additions=datasets.additions(connection),
        smaller=sum(row.size_rank > 1 for row in rows),
        dates=[date[:10] for date in dates.one() if date],
        guidelines=all_guidelines(connection),
    )
