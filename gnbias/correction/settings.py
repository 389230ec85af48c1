"""What a user can say about a correction."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from gnbias.base.errors import option
from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.base.settings import Settings
from gnbias.correction.results import Policy

PolicyName = Literal["verify", "thesis", "neutral"]
UncheckedName = Literal["keep", "neutral"]


class CorrectorSettings(Settings):
    policy: Policy = Policy.VERIFY
    models: Path | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)  # in place of the classifier's own
    unchecked: UncheckedName = "keep"  # what becomes of a gender that cannot be checked


class CorrectionSettings(CorrectorSettings):
    """For a whole data set."""

    out: Path
    changes: Path | None = None  # a sheet of them all
    html: Path | None = None
    boxes: bool = False  # whether the data set's own take the detector's place
    review: bool = False  # whether the doubtful referents are sent to a study
    db: Path | None = None  # that study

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
