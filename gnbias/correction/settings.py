"""What a user can say about a correction."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from gnbias.base.errors import option
from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.base.settings import Settings
from gnbias.correction.results import Policy

PolicyName = Literal["verify", "thesis", "neutral"]
UncheckedName = Literal["keep", "neutral"]


def slurm_options(text: str) -> dict[str, str]:
    """A comma ends a value only before another name, so partition=a,b has two."""
    pairs = (each.partition("=") for each in re.split(r"\s+|,(?=\s*[\w-]+=)", text) if each)
    return {name.lstrip("-"): value for name, _, value in pairs}


class CorrectorSettings(Settings):
    policy: Policy = Policy.VERIFY
    models: Path | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)  # in place of the classifier's own
    unchecked: UncheckedName = "keep"  # what becomes of a gender that cannot be checked


class DatasetSettings(CorrectorSettings):
    """For a whole data set."""

    boxes: bool = False  # whether a data set's own take the detector's place
    workers: int | None = Field(default=None, ge=1)  # processes


class CorrectionSettings(DatasetSettings):
    """With what is written."""

    out: Path
    changes: Path | None = None  # a sheet of them all
    html: Path | None = None
    review: bool = False  # whether the doubtful referents are sent to a study
    db: Path | None = None  # that study
    slurm: str | None = None  # sbatch's options, as in "partition=gpu,time=4:00:00"

    @field_validator("slurm")
    @classmethod
    def _names_partition_and_time(cls, text: str | None) -> str | None:
        if text is not None and not {"partition", "time"} <= slurm_options(text).keys():
            raise ValueError(option("slurm") + " needs at least partition=NAME,time=H:MM:SS")
        return text

    @property
    def study(self) -> Path | None:
        return (self.db or DEFAULT_DATABASE) if self.review else None

    @model_validator(mode="after")
    def _has_something_to_review(self) -> Self:
        if self.db and not self.review:
            raise ValueError(
                option("db")
                + " names the study for "
                + option("review")
                + "; give both, or neither"
            )
        if self.review and self.policy is Policy.NEUTRAL:
            raise ValueError(
                option("review")
                + " has nothing to send under "
                + option("policy", "neutral")
                + ", which judges nobody"
            )
        return self
