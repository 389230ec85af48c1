"""What an evaluation finds. It is stored and printed as JSON in this very shape."""

from dataclasses import asdict, dataclass, field
from typing import Any

from gnbias.audit.annotators import PairPhrases
from gnbias.base.labels import Label
from gnbias.evaluation.bias import BiasFigures
from gnbias.evaluation.gender import GenderFigures
from gnbias.evaluation.quality import Scores, Scoring
from gnbias.evaluation.references import Subset
from gnbias.evaluation.systems import Coverage
from gnbias.reports.intervals import Estimate

FORMAT = 1


@dataclass(frozen=True)
class SystemResult(BiasFigures):
    name: str
    file: str | None
    coverage: Coverage
    scores: dict[Scoring, dict[Subset, Scores]]  # without the subsets that are empty
    gender: GenderFigures
    names_nobody: dict[Label, int]  # of the neutral captions, by label

    def as_line(self) -> dict[str, Any]:
        """The headline figures on top, and all else under them."""
        whole = asdict(self)
        gender = whole.pop("gender")
        return {
            "name": self.name,
            "file": self.file,
            **whole["scores"][Scoring.GENDERED][Subset.ALL],
            "gender": {**gender.pop("rates"), **gender},
            **whole,
        }


@dataclass(frozen=True)
class Difference:
    """An image that two systems are scored far apart on."""

    metric: str
    scoring: Scoring
    subset: Subset
    image_id: int | str
    captions: tuple[str, str]  # of the system and of the one that it is held against
    scores: tuple[float, float]


@dataclass(frozen=True)
class Contrast:
    """`system` less `against`, with paired intervals, on the images that both have."""

    system: str
    against: str
    images: int
    cider: dict[Scoring, dict[Subset, Estimate | None]]
    gender: dict[str, Estimate | None]
    flips: Estimate | None
    differences: list[Difference]


@dataclass(frozen=True)
class Evaluation:
    references: str
    images: int
    labels_from: str | None  # None: from the references themselves
    labels: dict[Label, int]  # the images whose caption is scored against a label
    training: str | None
    training_pairs: PairPhrases | None
    reference_pairs: PairPhrases
    biased_words: dict[Label, list[str]]
    tokenizer: str  # "ptb", or "plain" if that did not run
    systems: list[SystemResult]
    classifiers: dict[str, GenderFigures]
    contrasts: list[Contrast]  # each later system against the first
    warnings: list[str]
    labelled_people: dict[Label, int] = field(default_factory=dict)  # for the classifiers
    read: list[str] = field(default_factory=list)  # a line on each file of captions
    format: int = FORMAT
