"""What a study reviews and how. It is stored in the database, so there is no file to write."""

from collections.abc import Mapping
from enum import StrEnum

from pydantic import Field
from sqlalchemy import Connection, select

from gnbias.base.settings import Settings
from gnbias.review import schema


class Reason(StrEnum):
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
    reasons: tuple[Reason, ...] = (
        Reason.CONFLICT,
        Reason.FEW_GENDERED,
        Reason.TOO_SMALL,
        Reason.SAMPLE,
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


def has_plan(connection: Connection) -> bool:
    """False until the first load has built a queue."""
    return bool(connection.scalar(select(schema.study.c.plan)))


_STORED = select(schema.study.c.plan)


def read_plan(connection: Connection) -> Plan:
    return Plan.checked(connection.scalar(_STORED), "the study's plan")
