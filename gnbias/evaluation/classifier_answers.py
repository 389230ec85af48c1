"""From what classifiers said of held-out people to their figures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import torch

from gnbias.base.labels import Label
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.calibration import bands, calibration_error
from gnbias.evaluation.classifier_findings import FORMAT, ClassifierFindings, Control, Rates
from gnbias.evaluation.gender import RATE_NAMES, hits
from gnbias.models.classifier import labels_at
from gnbias.models.folder import NO_THRESHOLD

_THRESHOLDS = (NO_THRESHOLD, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Answers:
    """One classifier's, for the largest person of each image."""

    image_ids: list[int]
    labels: list[Label]
    probabilities: list[list[float]]
    threshold: float
    format: int = FORMAT

    def said(self, threshold: float | None = None) -> list[Label]:
        return labels_at(torch.tensor(self.probabilities), threshold or self.threshold)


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
    box: Answers, other: Answers, among: Collection[object] | None = None
) -> Control | None:
    by_box, by_other = (dict(zip(a.image_ids, a.said(), strict=True)) for a in (box, other))
    truth = {
        image_id: label
        for image_id, label in zip(box.image_ids, box.labels, strict=True)
        if image_id in by_other and (among is None or image_id in among)
    }
    if not truth:
        return None
    labels, (first, second) = (
        list(truth.values()),
        ([by[n] for n in truth] for by in (by_box, by_other)),
    )
    gaps = {
        rate: mean_of(
            [
                b - a
                for a, b in zip(hits(rate, labels, first), hits(rate, labels, second), strict=True)
            ]
        )
        for rate in RATE_NAMES
    }
    return Control(len(truth), _rates(labels, first), _rates(labels, second), gaps)


def _rates(labels: Sequence[Label], said: Sequence[Label]) -> Rates:
    return {rate: mean_of(hits(rate, labels, said)) for rate in RATE_NAMES}
