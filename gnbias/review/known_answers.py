"""People whose answer the lead supplies, to check reviewers or to let them practise.

That answer is the person's label, as a ruling would be, and no vote on them counts.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import Field
from sqlalchemy import Connection, RowMapping, exists, func, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.base.settings import Settings
from gnbias.data.ids import ImageId
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.reports.intervals import Estimate, share_of
from gnbias.review.consensus import answers_by_a_lead, read_ballots
from gnbias.review.database import Database
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.importing import answers_by_item
from gnbias.review.items import ITEMS, Item, find_items, image_index, in_steps
from gnbias.review.leases import recount
from gnbias.review.reviewers import Reviewer, update_reviewer
from gnbias.review.schema import (
    CHECK,
    IN_USE,
    IS_CHECK,
    IS_PRACTICE,
    KNOWN_ITEMS,
    PRACTICE,
    ballots,
    images,
    items,
    known_answers,
    participants,
    reviewers,
    timestamp,
    timestamp_after,
)
from gnbias.review.votes import MAX_NOTE_LENGTH, update_ballots_of

MOST_PRACTICE_ITEMS = 10
_LEAST_CANDIDATE_AREA = 0.02  # of the picture; smaller people seldom have a clear answer
_KNOWN = (
    ITEMS.add_columns(*known_answers.c["use", "answer", "explanation"])
    .join(known_answers, known_answers.c.item_id == items.c.id)
    .where(IN_USE)
)
PHRASES = {
    Answer.MALE: "appears male",
    Answer.FEMALE: "appears female",
    Answer.INDETERMINATE: "can’t tell",
    Answer.WRONG_BOX: "wrong box",
}


class Use(StrEnum):
    CHECK = CHECK
    PRACTICE = PRACTICE


class KnownAnswer(Settings):
    use: Use
    answer: Answer
    explanation: str = Field(default="", max_length=MAX_NOTE_LENGTH)  # shown in practice


class CheckResult(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    CANT_TELL = "cant_tell"  # where the lead could. Counting it as wrong would reward guessing.


def result_of(given: str, known: str) -> CheckResult:
    if given == known:
        return CheckResult.RIGHT
    return CheckResult.CANT_TELL if given == Answer.INDETERMINATE else CheckResult.WRONG


@dataclass(frozen=True)
class Score:
    right: int = 0
    wrong: int = 0
    cant_tell: int = 0

    @property
    def accuracy(self) -> Estimate | None:
        return share_of(self.right, self.right + self.wrong)


@dataclass(frozen=True)
class ScoredAnswer:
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
        practice = use_counts(connection)[Use.PRACTICE]
        adds_practice = any(each.use is Use.PRACTICE for each in given.values())
        if adds_practice and practice > MOST_PRACTICE_ITEMS:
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
        update_ballots_of(connection, connection.execute(voters).mappings().all())
        recount(connection, item_ids)


def list_known_answers(database: Database) -> list[ScoredAnswer]:
    """The practice first, and then the latest."""
    query = _KNOWN.order_by(
        known_answers.c.use.desc(), known_answers.c.changed_at.desc(), items.c.id
    )
    with database.reading() as connection:
        cast = read_ballots(connection)
        by_item = scores(connection, cast[~cast["excluded"]], by="item_id")
        return [
            ScoredAnswer(
                Item.from_row(row),
                row.annotation_id,
                KnownAnswer(use=row.use, answer=row.answer, explanation=row.explanation),
                by_item.get(row.id, Score()),
            )
            for row in connection.execute(query)
        ]


def candidates(database: Database, *, start: int, count: int, image: str = "") -> list[Item]:
    """People without a known answer, large ones first and shuffled. Or those in one image."""
    query = ITEMS.where(items.c.id.not_in(KNOWN_ITEMS))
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
    if found := image_index(connection).find(typed.strip()):
        return found
    raise InputError(f"the study has no image {typed[:80]!r}")


class Feedback(NamedTuple):
    heading: str
    text: str


def feedback(given: Answer, known: Answer, explanation: str) -> Feedback:
    expected = f"The expected answer is “{PHRASES[known]}”."
    if given is Answer.SKIP:
        heading, text = "Skipped", f"You may always skip a picture. {expected}"
    elif (result := result_of(given, known)) is CheckResult.RIGHT:
        heading, text = "Right", expected
    elif result is CheckResult.CANT_TELL:
        heading, text = "That is fine", f"“Can’t tell” is better than a guess. {expected}"
    else:
        heading, text = "Not quite", f"You said “{PHRASES[given]}”. {expected}"
    return Feedback(heading, f"{text} {explanation}".strip())


def needs_practice(database: Database, reviewer: Reviewer) -> bool:
    """Everyone, once the lead has chosen people for it. Participants always."""
    is_participant = exists().where(participants.c.reviewer_id == reviewer.id)
    query = select(
        reviewers.c.practised_at.is_(None) & (is_participant | exists().where(IS_PRACTICE))
    )
    return bool(database.first(query.where(reviewers.c.id == reviewer.id))[0])


def practice_items(database: Database, reviewer: Reviewer) -> list[tuple[Item, Answer, str]]:
    """With their answers and explanations, so none of them can later check this reviewer."""
    query = _KNOWN.where(IS_PRACTICE).order_by(known_answers.c.changed_at, items.c.id)
    rows = database.rows(query)
    record_seen(database, reviewer, Seen.KNOWN_ANSWER, [row.id for row in rows])
    return [(Item.from_row(row), Answer(row.answer), row.explanation) for row in rows]


def record_practice(database: Database, reviewer: Reviewer) -> None:
    with database.writing() as connection:
        first_time = func.coalesce(reviewers.c.practised_at, timestamp())
        update_reviewer(connection, reviewer.id, practised_at=first_time)


def scores(connection: Connection, cast: pd.DataFrame, *, by: str) -> dict[int, Score]:
    """By `reviewer_id` or `item_id`. Nobody is scored on an answer that they supplied."""
    known = {row.item_id: row for row in connection.execute(select(known_answers).where(IS_CHECK))}
    scored = cast["item_id"].isin(known) & cast["is_blind"] & (cast["answer"] != Answer.SKIP)
    results: dict[int, Counter[str]] = defaultdict(Counter)
    for vote in cast[scored].to_dict("records"):
        check = known[vote["item_id"]]
        if check.reviewer_id != vote["reviewer_id"]:
            results[vote[by]][result_of(vote["answer"], check.answer).value] += 1
    return {key: Score(**counts) for key, counts in results.items()}


def use_counts(connection: Connection) -> Counter[str]:
    return Counter(connection.scalars(select(known_answers.c.use)))
