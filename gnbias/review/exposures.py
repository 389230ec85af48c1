"""What each reviewer has been shown about each person. From then on, no answer of theirs is blind.

Record it before the page is sent. A lost page then costs a vote, but makes none falsely blind.
"""

from collections.abc import Collection
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, exists, func, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.review.database import Database
from gnbias.review.items import in_steps, people_in
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import exposures, images, leases, timestamp, votes


class Seen(StrEnum):
    CAPTIONS = "captions"  # people's or a model's
    VOTES = "votes"  # other reviewers', or another lead's ruling
    EXPORT = "export"
    KNOWN_ANSWER = "known_answer"
    CAPTIONS_OR_VOTES = "captions_or_votes"  # from a database that did not say which


def exposure_of(item_id: object, reviewer_id: object) -> ColumnElement[bool]:
    return (exposures.c.item_id == item_id) & (exposures.c.reviewer_id == reviewer_id)


# A merged copy may tell of something that the server which took the vote did not know of.
AFTER_REVEAL = (
    votes.c.after_reveal
    | exists()
    .where(exposure_of(votes.c.item_id, votes.c.reviewer_id))
    .where(exposures.c.created_at < votes.c.created_at)
    .correlate(votes)
).label("after_reveal")


def record_seen(
    database: Database, reviewer: Reviewer, what: Seen, item_ids: Collection[int]
) -> None:
    theirs = leases.delete().where(leases.c.reviewer_id == reviewer.id)
    for step in in_steps(list(item_ids)):
        with database.writing() as connection:
            row = {"reviewer_id": reviewer.id, "what": what, "created_at": timestamp()}
            rows = [{"item_id": item_id, **row} for item_id in step]
            connection.execute(insert(exposures).on_conflict_do_nothing(), rows)
            connection.execute(theirs.where(leases.c.item_id.in_(step)))


def record_captions_seen(database: Database, reviewer: Reviewer, numbers: Collection[int]) -> None:
    """Of the images with these numbers. A caption may speak of anyone in its picture."""
    item_ids = [item.id for people in people_in(database, numbers).values() for item in people]
    record_seen(database, reviewer, Seen.CAPTIONS, item_ids)


def record_files_seen(database: Database, reviewer: Reviewer, names: Collection[str]) -> None:
    """Captions that were shown outside the study. A name that many images share tells nothing."""
    named = select(func.min(images.c.id)).where(images.c.file_name.in_(names))
    rows = database.rows(named.group_by(images.c.file_name).having(func.count() == 1))
    record_captions_seen(database, reviewer, [number for (number,) in rows])


def seen_by(connection: Connection, reviewer: Reviewer) -> dict[int, Seen]:
    query = select(exposures).where(exposures.c.reviewer_id == reviewer.id)
    return {row.item_id: Seen(row.what) for row in connection.execute(query)}
