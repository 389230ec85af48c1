"""A classifier's figures beside its controls', as they are saved and reported. Needs no torch."""

from dataclasses import dataclass
from pathlib import Path

from gnbias.base.intervals import Estimate
from gnbias.base.stored import read_stored
from gnbias.base.templates import percent
from gnbias.evaluation.calibration import Band
from gnbias.evaluation.gender import RATE_NAMES
from gnbias.models.folder import NO_THRESHOLD
from gnbias.reports.tables import Column, Plot, Section, Table, columns

FORMAT = 1
Rates = dict[str, Estimate | None]


@dataclass(frozen=True)
class Control:
    """Another view of the same people, against their boxes."""

    people: int
    box: Rates
    other: Rates
    difference: Rates  # paired: the other's less the box's


@dataclass(frozen=True)
class ClassifierFindings:
    split: str
    people: int
    threshold: float
    by_threshold: dict[str, Rates]
    bands: list[Band]
    calibration_error: float
    controls: dict[str, Control]  # "whole", "whole_unusual" and "mask", as far as they were run
    format: int = FORMAT


_CONTROLS = {
    "whole": (
        "Whole image",
        "Box against whole image",
        "Both learned from the training split, each with its own threshold if the recipe has any.",
    ),
    "whole_unusual": (
        "Whole image",
        "Box against whole image, on the unusual set",
        "These people do what the training captions tie to the other gender, so context misleads.",
    ),
    "mask": (
        "Mask",
        "Box against body mask",
        "Cross-validated on the held-out people who have an outline, with no threshold.",
    ),
}


def read_classifier_findings(path: Path) -> ClassifierFindings:
    return read_stored(ClassifierFindings, path, FORMAT)


def classifier_section(found: ClassifierFindings) -> Section:
    shown = ("accuracy", "right", "wrong", "indeterminate_gendered")
    thresholds = Table(
        "classifier_thresholds",
        "By the certainty needed for a gender",
        [Column("Certainty"), *columns("share", *(RATE_NAMES[rate] for rate in shown))],
        [
            [_threshold_name(float(each), found.threshold), *(rates[rate] for rate in shown)]
            for each, rates in found.by_threshold.items()
        ],
        "A threshold that is picked from this table is tuned on these people.",
    )
    calibration = Table(
        "classifier_calibration",
        "Calibration",
        [
            Column("Likeliest label"),
            Column("People", "count"),
            *columns("share", "Stated", "Right"),
        ],
        [[band.name, band.people, band.stated, band.right] for band in found.bands],
        f"The expected calibration error is {percent(found.calibration_error)}.",
    )
    plot = Plot(
        "Stated certainty, and how often it was right",
        "lines",
        [band.name for band in found.bands],
        {"Stated": [b.stated for b in found.bands], "Right": [b.right for b in found.bands]},
        "Share of people",
        "Probability of the likeliest label",
        are_shares=True,
    )
    return Section(
        "The classifier",
        f"On {found.people:,} people of the {found.split} split, with COCO’s boxes and the labels "
        "that their captions agree on.",
        [thresholds, calibration, *(_control_table(*each) for each in found.controls.items())],
        [plot],
    )


def _threshold_name(threshold: float, own: float) -> str:
    name = f"{threshold:.0%}" if threshold > NO_THRESHOLD else "none"
    return f"{name} (its own)" if threshold == own else name


def _control_table(key: str, found: Control) -> Table:
    view, title, note = _CONTROLS[key]
    return Table(
        f"classifier_{key}",
        title,
        [Column("Figure"), *columns("share", "Box", view), Column("Less box, points", "points")],
        [
            [name, found.box[rate], found.other[rate], found.difference[rate]]
            for rate, name in RATE_NAMES.items()
            if found.box[rate]
        ],
        f"{found.people:,} people. {note}",
    )
