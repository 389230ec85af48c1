"""The instructions that reviewers accept. Every version is kept, for the data statement."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from gnbias.base.errors import InputError
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import guidelines, reviewers, timestamp

MAX_LENGTH = 5000


class Guidelines(NamedTuple):
    version: int
    text: str  # one point a line


def default_guidelines() -> str:
    return Path(__file__).with_name("guidelines.txt").read_text("utf-8").strip()


def all_guidelines(connection: Connection) -> list[Guidelines]:
    query = select(guidelines.c.version, guidelines.c.text).order_by(guidelines.c.version)
    return [Guidelines(*row) for row in connection.execute(query)]


def current_guidelines(database: Database) -> Guidelines:
    """A study keeps the default that it started with, whatever later releases ship."""
    with database.reading() as connection:
        versions = all_guidelines(connection)
    return versions[-1] if versions else set_guidelines(database, default_guidelines())


def set_guidelines(database: Database, text: str) -> Guidelines:
    """A changed text is a new version, which everybody has to accept."""
    text = "\n".join(line.strip() for line in text.splitlines() if line.strip())
    if not 0 < len(text) <= MAX_LENGTH:
        raise InputError(f"guidelines have 1 to {MAX_LENGTH:,} characters")
    with database.writing() as connection:
        if [each.text for each in all_guidelines(connection)[-1:]] != [text]:
            connection.execute(guidelines.insert().values(text=text, created_at=timestamp()))
        return all_guidelines(connection)[-1]


def accept_guidelines(database: Database, reviewer: Reviewer, version: int) -> None:
    if version != current_guidelines(database).version:
        raise InputError("the guidelines have just changed; please read them again")
    with database.writing() as connection:
        theirs = reviewers.update().where(reviewers.c.id == reviewer.id)
        connection.execute(theirs.values(guidelines=version))
