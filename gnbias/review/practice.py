"""The short practice before a reviewer's first vote. Its answers are not stored."""

from typing import NamedTuple

from sqlalchemy import exists, select

from gnbias.base.labels import Answer
from gnbias.review.checks import Result, result_of
from gnbias.review.database import Database
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.items import ITEMS, Item
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import (
    PRACTICE,
    items,
    known_answers,
    participants,
    reviewers,
    timestamp,
)

_IS_PRACTICE = known_answers.c.use == PRACTICE
PHRASES = {
    Answer.MALE: "appears male",
    Answer.FEMALE: "appears female",
    Answer.INDETERMINATE: "can’t tell",
    Answer.WRONG_BOX: "wrong box",
}


class Feedback(NamedTuple):
    heading: str
    text: str


def feedback(given: Answer, known: Answer, explanation: str) -> Feedback:
    expected = f"The expected answer is “{PHRASES[known]}”."
    if given is Answer.SKIP:
        heading, text = "Skipped", f"You may always skip a picture. {expected}"
    elif (result := result_of(given, known)) is Result.RIGHT:
        heading, text = "Right", expected
    elif result is Result.CANT_TELL:
        heading, text = "That is fine", f"“Can’t tell” is better than a guess. {expected}"
    else:
        heading, text = "Not quite", f"You said “{PHRASES[given]}”. {expected}"
    return Feedback(heading, f"{text} {explanation}".strip())


def needs_practice(database: Database, reviewer: Reviewer) -> bool:
    """Everyone, once the lead has chosen people for it. Participants always."""
    is_participant = exists().where(participants.c.reviewer_id == reviewer.id)
    query = select(
        reviewers.c.practised_at.is_(None) & (is_participant | exists().where(_IS_PRACTICE))
    )
    with database.reading() as connection:
        return bool(connection.scalar(query.where(reviewers.c.id == reviewer.id)))


def practice_items(database: Database, reviewer: Reviewer) -> list[tuple[Item, Answer, str]]:
    """With their answers and explanations, so none of them can later check this reviewer."""
    query = (
        ITEMS.add_columns(*known_answers.c["answer", "explanation"])
        .join(known_answers, known_answers.c.item_id == items.c.id)
        .where(_IS_PRACTICE)
        .order_by(known_answers.c.changed_at, items.c.id)
    )
    with database.reading() as connection:
        rows = connection.execute(query).all()
    record_seen(database, reviewer, Seen.KNOWN_ANSWER, [row.id for row in rows])
    return [(Item.from_row(row), Answer(row.answer), row.explanation) for row in rows]


def record_practice(database: Database, reviewer: Reviewer) -> None:
    theirs = reviewers.update().where(reviewers.c.id == reviewer.id)
    with database.writing() as connection:
        first_time = theirs.where(reviewers.c.practised_at.is_(None))
        connection.execute(first_time.values(practised_at=timestamp()))
