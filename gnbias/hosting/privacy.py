"""Who may see a study's data set: its members, or everybody once a lead has made it public."""

from collections.abc import Collection

from sqlalchemy import select

from gnbias.data.download import default_folder
from gnbias.data.source import Source
from gnbias.review.crowd import participation
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import study, timestamp_after


def is_member(database: Database, reviewer: Reviewer | None) -> bool:
    """Anyone with a crowd link may be a participant, so a participant is no member."""
    return reviewer is not None and not participation(database, reviewer)


def own_paths(sources: Collection[Source]) -> set[str]:
    """Of all but the COCO that gnbias downloaded. A folder in COCO's layout may be anyone's."""
    coco = Source(path=default_folder()).resolved()
    return {str(each.path) for each in map(Source.resolved, sources) if each != coco}


def is_public(database: Database, sources: Collection[Source]) -> bool:
    """The lead's choice names the data sets, so one that is added later is not public by it."""
    return own_paths(sources) <= set(database.first(select(study.c.public)).public)


def set_public(database: Database, sources: Collection[Source]) -> None:
    """These and no others."""
    with database.writing() as connection:
        now = timestamp_after(connection.scalar(select(study.c.public_at)))
        connection.execute(study.update().values(public=sorted(own_paths(sources)), public_at=now))
