"""What a study reviews, and how: its plan, and the guidelines that reviewers accept."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import Connection, select

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer, update_reviewer
from gnbias.review.schema import guidelines, study, timestamp


class QueueReason(StrEnum):
    """Why a person is queued, the foremost first."""

    SENT = "sent"
    CONFLICT = "conflict"
    STEREOTYPE = "stereotype"
    FEW_GENDERED = "few_gendered"
    TOO_SMALL = "too_small"
    CLASSIFIER = "classifier"
    SINGLE_CAPTION = "single_caption"
    SAMPLE = "sample"
    ALL = "all"


class People(StrEnum):
    """Whom to queue, of an image that a reason picks."""

    LARGEST = "largest"
    EVERYONE = "everyone"  # the largest, and all others of `min_size` or more


class Consensus(StrEnum):
    MAJORITY = "majority"
    DAWID_SKENE = "dawid-skene"


class Plan(Settings):
    # People who were sent are always queued, and come on top of `size`.
    reasons: tuple[QueueReason, ...] = (
        QueueReason.CONFLICT,
        QueueReason.FEW_GENDERED,
        QueueReason.TOO_SMALL,
        QueueReason.SAMPLE,
    )
    people: People = People.LARGEST
    min_size: float = Field(default=2, ge=0, le=100, title="Large enough, in % of the picture")
    size: int | None = Field(default=None, ge=1, le=10**9, title="People at most")
    sample: int = Field(default=300, ge=0, le=10**9, title="Random sample")
    seed: int = Field(default=0, ge=0, le=2**32)
    votes: int = Field(default=3, ge=1, le=100, title="Votes a person")
    lease_minutes: float = Field(default=10, gt=0, le=7 * 24 * 60, title="Lease, in minutes")
    consensus: Consensus = Consensus.MAJORITY
    check_every: int = Field(default=10, ge=2, le=1000, title="One check item in every")

    def changed(self, changes: Mapping[str, object]) -> "Plan":
        return Plan.checked({**self.model_dump(), **changes}, "the study's plan")


_STORED = select(study.c.plan)


def has_plan(connection: Connection) -> bool:
    """False until the first load has built a queue."""
    return bool(connection.scalar(_STORED))


def read_plan(connection: Connection) -> Plan:
    return Plan.checked(connection.scalar(_STORED), "the study's plan")


_LONGEST_GUIDELINES = 5000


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
    versions = database.read(all_guidelines)
    return versions[-1] if versions else set_guidelines(database, default_guidelines())


def set_guidelines(database: Database, text: str) -> Guidelines:
    """A changed text is a new version, which everybody has to accept."""
    text = "\n".join(line.strip() for line in text.splitlines() if line.strip())
    if not 0 < len(text) <= _LONGEST_GUIDELINES:
        raise InputError(f"guidelines have 1 to {_LONGEST_GUIDELINES:,} characters")
    with database.writing() as connection:
        if [each.text for each in all_guidelines(connection)[-1:]] != [text]:
            connection.execute(guidelines.insert().values(text=text, created_at=timestamp()))
        return all_guidelines(connection)[-1]


def accept_guidelines(database: Database, reviewer: Reviewer, version: int) -> None:
    if version != current_guidelines(database).version:
        raise InputError("the guidelines have just changed; please read them again")
    with database.writing() as connection:
        update_reviewer(connection, reviewer.id, guidelines=version)
