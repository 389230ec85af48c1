"""How often a system's gender agrees with the labels, from the table in outcomes.py.

Every rate is the mean of a column of `hits`, over a group of that table's rows.

To add a rate: list its cells in `RATES`. It then has an interval, a paired difference and a gap
between groups. Give it a heading in gender_report.py.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from math import comb

import numpy as np
import pandas as pd

from gnbias.audit.annotators import SIZE_EDGES, SIZE_NAMES
from gnbias.base.labels import GENDERS, Label
from gnbias.data.ids import in_order
from gnbias.evaluation.outcomes import MIXED, Basis, attribute_column
from gnbias.reports.intervals import Estimate, difference, paired_difference, rate_of

_MALE, _FEMALE, _NEUTRAL = Label.MALE, Label.FEMALE, Label.INDETERMINATE
# Each rate's cells of the confusion matrix. It is a share of the rows that those are in.
RATES: dict[str, list[tuple[Label, str]]] = {
    "accuracy": [(label, label) for label in Label],
    "right": [(_MALE, _MALE), (_FEMALE, _FEMALE)],
    "wrong": [(_MALE, _FEMALE), (_FEMALE, _MALE)],
    "neutral": [(_MALE, _NEUTRAL), (_FEMALE, _NEUTRAL)],
    "mixed": [(_MALE, MIXED), (_FEMALE, MIXED)],
    "men_right": [(_MALE, _MALE)],
    "men_called_women": [(_MALE, _FEMALE)],
    "men_neutral": [(_MALE, _NEUTRAL)],
    "men_mixed": [(_MALE, MIXED)],
    "women_right": [(_FEMALE, _FEMALE)],
    "women_called_men": [(_FEMALE, _MALE)],
    "women_neutral": [(_FEMALE, _NEUTRAL)],
    "women_mixed": [(_FEMALE, MIXED)],
    "indeterminate_gendered": [(_NEUTRAL, _MALE), (_NEUTRAL, _FEMALE)],
    "indeterminate_neutral": [(_NEUTRAL, _NEUTRAL)],
    "indeterminate_mixed": [(_NEUTRAL, MIXED)],
}
_SAID = (*Label, MIXED)
_CELLS = list(product(map(str, Label), map(str, _SAID)))
_HITS = pd.DataFrame(
    {
        rate: [float(cell in cells) if cell[0] in dict(cells) else np.nan for cell in _CELLS]
        for rate, cells in RATES.items()
    },
    index=pd.MultiIndex.from_tuples(_CELLS),
)
# Those that reports on a classifier list.
RATE_NAMES = {
    "accuracy": "Accuracy over three labels",
    "right": "Right gender",
    "wrong": "Wrong gender",
    "neutral": "Neutral",
    "women_called_men": "Women called men",
    "men_called_women": "Men called women",
    "indeterminate_gendered": "Indeterminate people gendered",
}
Intervals = dict[str, Estimate | None]  # by the keys of `RATES`
Confusion = dict[Label, dict[str, int]]  # by label, then by what the system said


@dataclass(frozen=True)
class GenderRates:
    """Shares from 0 to 1, or None where nobody has the label in question.

    `right`, `wrong`, `neutral` and `mixed` are of the people labelled male or female, and add up
    to 1. Abstaining lowers `wrong`, so they belong together.
    """

    accuracy: float | None  # over all three labels
    right: float | None
    wrong: float | None
    neutral: float | None
    women_called_men: float | None
    men_called_women: float | None
    indeterminate_gendered: float | None
    ratio: float | None  # female over male answers, among the people labelled male or female
    confusion: Confusion
    mixed: float | None = None

    def labelled(self, *labels: Label) -> int:
        return sum(sum(self.confusion[label].values()) for label in labels)

    @property
    def shares(self) -> dict[str, float]:
        """Each of `RATES` that somebody counts for, with the counts in place of the rows."""
        counts = [self.confusion[Label(label)].get(said, 0) for label, said in _CELLS]
        return _means(_HITS.loc[_HITS.index.repeat(counts)])


@dataclass(frozen=True)
class Group:
    """The people who share one value of a column."""

    value: str | None  # None for those who have no value
    people: int
    rates: GenderRates
    intervals: Intervals
    gaps: Intervals  # its rates less the largest group's; empty for that one, and for no value


@dataclass(frozen=True)
class WidestGap:
    highest: str
    lowest: str
    gap: Estimate  # which allows for the two having been picked from all pairs


@dataclass(frozen=True)
class Breakdown:
    groups: list[Group]  # the largest first
    widest: dict[str, WidestGap]  # by rate, where two groups have it


@dataclass(frozen=True)
class GenderFigures:
    rates: GenderRates
    intervals: Intervals
    by_size: dict[str, GenderRates]
    size_intervals: dict[str, Intervals] = field(default_factory=dict)
    by: dict[str, Breakdown] = field(default_factory=dict)  # by the user's columns
    linked: int = 0  # people who are scored by the words about them alone


def hit_table(outcomes: pd.DataFrame) -> pd.DataFrame:
    """A column for each rate, whose mean it is: 1, 0, or NaN for those whom it is no share of."""
    return _HITS.reindex(pd.MultiIndex.from_frame(outcomes[["label", "said"]]))


def _means(hits: pd.DataFrame) -> dict[str, float]:
    return {str(rate): mean for rate, mean in hits.mean().dropna().items()}


def rates_of(outcomes: pd.DataFrame) -> GenderRates:
    counts = outcomes.groupby(["label", "said"]).size().to_dict()
    confusion = {label: {said: counts.get((label, said), 0) for said in _SAID} for label in Label}
    male, female = (sum(confusion[label][said] for label in GENDERS) for said in GENDERS)
    means = _means(hit_table(outcomes))
    shares = {each.name: means.get(each.name) for each in fields(GenderRates) if each.name in RATES}
    return GenderRates(**shares, ratio=female / male if male else None, confusion=confusion)


def rate_intervals(
    outcomes: pd.DataFrame, rates: Iterable[str] = RATES, *, comparisons: int = 1
) -> Intervals:
    found, images = hit_table(outcomes), pd.factorize(outcomes["image_id"])[0]
    return {rate: rate_of(found[rate], images, comparisons=comparisons) for rate in rates}


def paired_rates(
    ours: pd.DataFrame, theirs: pd.DataFrame, rates: Iterable[str] = RATES
) -> Intervals:
    """One system's rates less another's, over the people whom both are scored on."""
    first, second = (
        hit_table(each).set_axis(
            pd.MultiIndex.from_arrays([each["image_id"], each["annotation_id"].map(repr)])
        )
        for each in (ours, theirs)
    )
    changes = first - second  # NaN where either lacks the person
    images = pd.factorize(changes.index.get_level_values(0))[0]
    return {rate: paired_difference(changes[rate], images) for rate in rates}


def gender_figures(outcomes: pd.DataFrame, by: Sequence[str] = ()) -> GenderFigures:
    """Of one system's rows. `by` names its attributes."""
    sizes = pd.cut(outcomes["size"], SIZE_EDGES, labels=SIZE_NAMES)
    by_size = {str(name): rows for name, rows in outcomes.groupby(sizes, observed=True)}
    return GenderFigures(
        rates_of(outcomes),
        rate_intervals(outcomes),
        {name: rates_of(rows) for name, rows in by_size.items()},
        {name: rate_intervals(rows) for name, rows in by_size.items()},
        {name: _breakdown(outcomes, attribute_column(name)) for name in by},
        int((outcomes["basis"] == Basis.LINKED.value).sum()),
    )


def _breakdown(outcomes: pd.DataFrame, column: str) -> Breakdown:
    found = {str(value): rows for value, rows in outcomes.groupby(column)}
    parts = {n: found[n] for n in sorted(found, key=lambda n: (-len(found[n]), in_order(n)))}
    intervals = {value: rate_intervals(rows) for value, rows in parts.items()}
    largest = next(iter(intervals.values()), {})
    groups = [
        Group(value, len(rows), rates_of(rows), own, {} if own is largest else _gaps(own, largest))
        for (value, rows), own in zip(parts.items(), intervals.values(), strict=True)
    ]
    if len(rest := outcomes[outcomes[column].isna()]):
        groups.append(Group(None, len(rest), rates_of(rest), rate_intervals(rest), {}))
    widest = {rate: _widest(rate, parts, intervals) for rate in RATES}
    return Breakdown(groups, {rate: each for rate, each in widest.items() if each})


def _gaps(ours: Intervals, theirs: Intervals) -> Intervals:
    pairs = {rate: (ours[rate], theirs[rate]) for rate in ours}
    return {rate: difference(a, b) if a and b else None for rate, (a, b) in pairs.items()}


def _widest(
    rate: str, parts: Mapping[str, pd.DataFrame], intervals: Mapping[str, Intervals]
) -> WidestGap | None:
    values = {name: found.value for name, each in intervals.items() if (found := each[rate])}
    if len(values) < 2:
        return None
    highest = max(values, key=values.__getitem__)
    lowest = min((name for name in values if name != highest), key=values.__getitem__)
    pairs = comb(len(values), 2)
    ends = (rate_intervals(parts[name], [rate], comparisons=pairs) for name in (highest, lowest))
    gap = _gaps(*ends)[rate]
    return WidestGap(highest, lowest, gap) if gap else None
