"""A classifier's figures beside its controls': from its answers to the report's section."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gnbias.base.labels import Label
from gnbias.base.plurals import people
from gnbias.data.ids import ImageId, as_json
from gnbias.evaluation.gender import RATE_NAMES, hits
from gnbias.models.folder import NO_THRESHOLD
from gnbias.reports.intervals import Estimate, paired_difference, rate_of
from gnbias.reports.stored import read_stored
from gnbias.reports.tables import Column, Plot, Section, Table, columns
from gnbias.reports.templates import percent

FORMAT = 1
_BAND_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9)
_THRESHOLDS = (NO_THRESHOLD, *_BAND_EDGES)
Rates = dict[str, Estimate | None]


@dataclass(frozen=True)
class Answers:
    """One classifier's, for the largest person of each image."""

    image_ids: Sequence[int | str]
    labels: list[Label]
    probabilities: list[list[float]]
    threshold: float
    format: int = FORMAT

    def __post_init__(self) -> None:
        object.__setattr__(self, "image_ids", [as_json(str(each)) for each in self.image_ids])

    def said(self, threshold: float | None = None) -> list[Label]:
        import torch  # which reading saved findings does without

        from gnbias.models.classifier import labels_at

        return labels_at(torch.tensor(self.probabilities), threshold or self.threshold)


@dataclass(frozen=True)
class Band:
    name: str
    people: int
    stated: float  # the mean probability of the likeliest label
    right: float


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


def classifier_findings(
    split: str, box: Answers, controls: Mapping[str, Control | None]
) -> ClassifierFindings:
    likeliest = zip(box.said(NO_THRESHOLD), box.labels, strict=True)
    found = bands(list(map(max, box.probabilities)), [said == label for said, label in likeliest])
    return ClassifierFindings(
        split,
        len(box.labels),
        box.threshold,
        {
            f"{each:g}": _rates(box.labels, box.said(each))
            for each in sorted({*_THRESHOLDS, box.threshold})
        },
        found,
        calibration_error(found),
        {name: each for name, each in controls.items() if each},
    )


def control(
    box: Answers, other: Answers, among: Collection[ImageId] | None = None
) -> Control | None:
    by_box, by_other = (dict(zip(a.image_ids, a.said(), strict=True)) for a in (box, other))
    truth = {
        image_id: label
        for image_id, label in zip(box.image_ids, box.labels, strict=True)
        if image_id in by_other and (among is None or str(image_id) in among)
    }
    if not truth:
        return None
    labels, (first, second) = (
        list(truth.values()),
        ([by[n] for n in truth] for by in (by_box, by_other)),
    )
    gaps = {
        rate: paired_difference(
            [
                b - a
                for a, b in zip(hits(rate, labels, first), hits(rate, labels, second), strict=True)
            ]
        )
        for rate in RATE_NAMES
    }
    return Control(len(truth), _rates(labels, first), _rates(labels, second), gaps)


def _rates(labels: Sequence[Label], said: Sequence[Label]) -> Rates:
    return {rate: rate_of(hits(rate, labels, said)) for rate in RATE_NAMES}


def bands(stated: Sequence[float], is_right: Sequence[bool]) -> list[Band]:
    """People by the probability of their likeliest label. Empty bands are left out."""
    names = [f"under {_BAND_EDGES[0]:.0%}", *(f"from {edge:.0%}" for edge in _BAND_EDGES)]
    certainty, hits = np.array(stated), np.array(is_right)
    places = np.digitize(certainty, _BAND_EDGES)
    return [
        Band(name, int(here.sum()), float(certainty[here].mean()), float(hits[here].mean()))
        for place, name in enumerate(names)
        if (here := places == place).any()
    ]


def calibration_error(found: Sequence[Band]) -> float:
    """The expected calibration error (Naeini et al., 2015)."""
    gaps = [abs(band.stated - band.right) for band in found]
    return float(np.average(gaps, weights=[band.people for band in found]))


def read_classifier_findings(path: Path) -> ClassifierFindings:
    return read_stored(ClassifierFindings, path, FORMAT)


def classifier_section(found: ClassifierFindings) -> Section:
    shown = ("accuracy", "right", "wrong", "indeterminate_gendered")
    thresholds = Table(
        "classifier_thresholds",
        "By the threshold: how sure it must be to give a gender",
        [
            Column("Threshold", csv_name="Certainty"),
            *columns("share", *(RATE_NAMES[rate] for rate in shown)),
        ],
        [
            [_threshold_name(float(each), found.threshold), *(rates[rate] for rate in shown)]
            for each, rates in found.by_threshold.items()
        ],
        "If you pick a threshold from this table, it will do a little worse on other people.",
    )
    calibration = Table(
        "classifier_calibration",
        "Calibration",
        [
            Column("Probability of its answer", csv_name="Likeliest label"),
            Column("People", "count"),
            Column("Mean probability", "share", "Stated"),
            Column("Right", "share"),
        ],
        [[band.name, band.people, band.stated, band.right] for band in found.bands],
        f"The expected calibration error is {percent(found.calibration_error)}.",
    )
    plot = Plot(
        "How sure it was, and how often it was right",
        "lines",
        [band.name for band in found.bands],
        {
            "Mean probability": [b.stated for b in found.bands],
            "Right": [b.right for b in found.bands],
        },
        "Share of people",
        "Probability of its answer",
        are_shares=True,
    )
    return Section(
        "The classifier",
        f"On {people(found.people)} of the {found.split} split, with COCO’s boxes and the labels "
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
        [
            Column("Figure"),
            *columns("share", "Box", view),
            Column("Difference from box (points)", "points", "Less box, points"),
        ],
        [
            [name, found.box[rate], found.other[rate], found.difference[rate]]
            for rate, name in RATE_NAMES.items()
            if found.box[rate]
        ],
        f"{people(found.people)}. {note}",
    )
