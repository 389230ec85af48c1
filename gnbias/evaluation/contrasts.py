"""Two systems on the same images: paired intervals, and where they differ most."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gnbias.base.image_ids import ImageId
from gnbias.base.labels import Label
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.gender import RATES, hits
from gnbias.evaluation.quality import Overlaps
from gnbias.evaluation.results import Contrast, Difference, Scoring
from gnbias.evaluation.scoring import Scored
from gnbias.evaluation.swap import flip_shares
from gnbias.evaluation.systems import System
from gnbias.evaluation.yardstick import Subset, Yardstick

_IMAGES_SHOWN = 3
# BLEU's order, the scoring and the subset of Figures 4.2 to 4.6.
_FIGURES = [
    *((order, Scoring.NEUTRALIZED, Subset.ALL) for order in (1, 2, 3, 4)),
    (2, Scoring.GENDERED, Subset.UNUSUAL_FEMALE),
]


@dataclass(frozen=True)
class Side:
    system: System
    scored: Mapping[Scoring, Scored]
    said: Mapping[ImageId, Label]


def contrast(side: Side, against: Side, yardstick: Yardstick, overlaps: Overlaps) -> Contrast:
    shared = [each for each in side.said if each in against.said]
    cider = {
        scoring: {
            subset: mean_of(
                [scored.cider[n] - against.scored[scoring].cider[n] for n in shared if n in members]
            )
            for subset, members in yardstick.subsets.items()
        }
        for scoring, scored in side.scored.items()
    }
    labelled = [each for each in shared if each in yardstick.labels]
    labels = [yardstick.labels[each] for each in labelled]
    ours, theirs = ([each.said[n] for n in labelled] for each in (side, against))
    gender = {
        rate: mean_of(
            np.subtract(hits(rate, labels, ours), hits(rate, labels, theirs), dtype=float)
        )
        for rate in RATES
    }
    flips = None
    if side.system.swaps and against.system.swaps:
        flips = mean_of(
            np.subtract(flip_shares(side.system.swaps), flip_shares(against.system.swaps))
        )
    differences = list(_differences(side, against, shared, yardstick, overlaps))
    return Contrast(
        side.system.name, against.system.name, len(shared), cider, gender, flips, differences
    )


def _differences(
    side: Side, against: Side, shared: list[ImageId], yardstick: Yardstick, overlaps: Overlaps
) -> Iterator[Difference]:
    for order, scoring, subset in _FIGURES:
        members = [each for each in shared if each in yardstick.subsets.get(subset, ())]
        if not members:
            continue
        first, second = (
            [each.scored[scoring].cases[n] for n in members] for each in (side, against)
        )
        ours, theirs = (overlaps.bleu(cases)[1][order - 1] for cases in (first, second))
        gaps = np.abs(np.subtract(ours, theirs))
        for n in np.argsort(-gaps, kind="stable")[:_IMAGES_SHOWN]:
            if gaps[n] > 0:
                captions = (first[n].caption, second[n].caption)
                yield Difference(
                    f"BLEU-{order}", scoring, subset, members[n], captions, (ours[n], theirs[n])
                )
