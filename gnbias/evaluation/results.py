"""What an evaluation finds. It is stored and printed as JSON in this very shape."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from gnbias.audit.annotators import PairPhrases
from gnbias.base.image_ids import ImageId
from gnbias.base.intervals import Estimate
from gnbias.base.labels import Label
from gnbias.evaluation.amplification import Amplification
from gnbias.evaluation.gender import GenderRates
from gnbias.evaluation.systems import Coverage
from gnbias.evaluation.yardstick import Subset

FORMAT = 1


class Scoring(StrEnum):
    GENDERED = "gendered"
    NEUTRALIZED = "neutralized"  # both the captions and the references


@dataclass(frozen=True)
class Scores:
    images: int
    bleu1: float
    bleu2: float
    bleu3: float
    bleu4: float
    meteor: float | None
    rouge_l: float
    cider: float
    spice: float | None
    cider_interval: Estimate | None


@dataclass(frozen=True)
class GenderFigures:
    rates: GenderRates
    intervals: dict[str, Estimate | None]  # by the names of the rates
    by_size: dict[str, GenderRates]


@dataclass(frozen=True)
class Lic:
    lic: float
    deviation: float  # between seeds
    model: float
    human: float
    images: int


@dataclass(frozen=True)
class SwapFigures:
    people: int
    flips: Estimate | None  # pairs of scenes in which one person gets opposite genders
    toward_scene: float  # the part of that which goes the way of the scene's own person
    gendered: float  # a system that gives no gender cannot flip


@dataclass(frozen=True)
class SystemResult:
    name: str
    file: str | None
    coverage: Coverage
    scores: dict[Scoring, dict[Subset, Scores]]  # without the subsets that are empty
    gender: GenderFigures
    names_nobody: dict[Label, int]  # of the neutral captions, by label
    pairs: PairPhrases
    amplification: Amplification | None
    lic: Lic | None
    swap: SwapFigures | None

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
    image_id: ImageId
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
    labels: dict[Label, int]
    training: str | None
    training_pairs: PairPhrases | None
    reference_pairs: PairPhrases
    biased_words: dict[Label, list[str]]
    tokenizer: str  # "ptb", or "plain" if that did not run
    systems: list[SystemResult]
    classifiers: dict[str, GenderFigures]
    contrasts: list[Contrast]  # each later system against the first
    warnings: list[str]
    format: int = FORMAT
