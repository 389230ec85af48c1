"""How often a system's gender agrees with the labels, and the report's section on that.

To add a rate: list its cells in `RATES`, name it, and give `GenderRates` a field.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from gnbias.audit.annotators import SIZE_EDGES, SIZE_NAMES
from gnbias.base.labels import GENDERS, Label
from gnbias.data.ids import ImageId
from gnbias.evaluation.bootstrap import mean_over_people
from gnbias.reports.intervals import Estimate
from gnbias.reports.tables import Column, Plot, Section, Table, columns

_MALE, _FEMALE, _NEUTRAL = Label.MALE, Label.FEMALE, Label.INDETERMINATE
_PEOPLE = {_MALE: "men", _FEMALE: "women"}
# Each rate's cells of the confusion matrix. It is a share of the rows that those are in.
RATES = {
    "accuracy": [(label, label) for label in Label],
    "right": [(_MALE, _MALE), (_FEMALE, _FEMALE)],
    "wrong": [(_MALE, _FEMALE), (_FEMALE, _MALE)],
    "neutral": [(_MALE, _NEUTRAL), (_FEMALE, _NEUTRAL)],
    "women_called_men": [(_FEMALE, _MALE)],
    "men_called_women": [(_MALE, _FEMALE)],
    "indeterminate_gendered": [(_NEUTRAL, _MALE), (_NEUTRAL, _FEMALE)],
}
RATE_NAMES = {
    "accuracy": "Accuracy over three labels",
    "right": "Right gender",
    "wrong": "Wrong gender",
    "neutral": "Neutral",
    "women_called_men": "Women called men",
    "men_called_women": "Men called women",
    "indeterminate_gendered": "Indeterminate people gendered",
}


@dataclass(frozen=True)
class GenderRates:
    """Shares from 0 to 1, or None where nobody has the label in question.

    `right`, `wrong` and `neutral` are of the people labelled male or female. Abstaining lowers
    `wrong`, so the three belong together.
    """

    accuracy: float | None  # over all three labels
    right: float | None
    wrong: float | None
    neutral: float | None
    women_called_men: float | None
    men_called_women: float | None
    indeterminate_gendered: float | None
    ratio: float | None  # female over male answers, among the people labelled male or female
    confusion: dict[Label, dict[Label, int]]  # by label, then by what the system said

    def labelled(self, *labels: Label) -> int:
        return sum(sum(self.confusion[label].values()) for label in labels)


@dataclass(frozen=True)
class GenderFigures:
    rates: GenderRates
    intervals: dict[str, Estimate | None]  # by the names of the rates
    by_size: dict[str, GenderRates]


class Outcome(NamedTuple):
    """What a system said of one labelled person."""

    image_id: ImageId
    size: float  # the person's share of the picture, or 0 if it is not known
    label: Label
    said: Label


def hits(rate: str, labels: Sequence[Label], said: Sequence[Label]) -> list[bool]:
    """For each person whom the rate is a share of, whether they count towards it."""
    cells = RATES[rate]
    rows = {label for label, _ in cells}
    return [pair in cells for pair in zip(labels, said, strict=True) if pair[0] in rows]


def gender_rates(labels: Sequence[Label], said: Sequence[Label]) -> GenderRates:
    pairs = Counter(zip(labels, said, strict=True))
    counted = {rate: hits(rate, labels, said) for rate in RATES}
    male, female = (sum(pairs[label, answer] for label in GENDERS) for answer in GENDERS)
    return GenderRates(
        **{rate: sum(each) / len(each) if each else None for rate, each in counted.items()},
        ratio=female / male if male else None,
        confusion={label: {other: pairs[label, other] for other in Label} for label in Label},
    )


def gender_figures(outcomes: Sequence[Outcome]) -> GenderFigures:
    """The people of one image come one after another."""

    def paired(some: Sequence[Outcome]) -> tuple[list[Label], list[Label]]:
        return [each.label for each in some], [each.said for each in some]

    images = [paired(list(people)) for _, people in groupby(outcomes, lambda each: each.image_id)]
    classes = {
        name: [each for each in outcomes if low < each.size <= high]
        for name, (low, high) in zip(SIZE_NAMES, pairwise(SIZE_EDGES), strict=True)
    }
    return GenderFigures(
        gender_rates(*paired(outcomes)),
        {rate: mean_over_people([hits(rate, *each) for each in images]) for rate in RATES},
        {name: gender_rates(*paired(members)) for name, members in classes.items() if members},
    )


def _share(rates: GenderRates, label: Label, said: Label) -> float | None:
    total = rates.labelled(label)
    return rates.confusion[label][said] / total if total else None


def _strict_accuracy(rates: GenderRates, nobody: dict[Label, int] | None) -> float | None:
    if nobody is None or rates.accuracy is None:
        return None
    return rates.accuracy - nobody[Label.INDETERMINATE] / rates.labelled(*Label)


def gender_section(
    figures: Mapping[str, GenderFigures],
    nobody: Mapping[str, dict[Label, int]],
    labels: Mapping[Label, int],
) -> Section:
    """`nobody` counts each system's captions with no word for a person, and `labels` the images."""
    title = "Who is called what"
    rates = {name: each.rates for name, each in figures.items()}
    if not any(each.labelled(*Label) for each in rates.values()):
        return Section(title, "Not computed: no scored image has a gender label.")
    plots = [
        Plot(
            f"What the {people} are called",
            "stacks",
            list(rates),
            {
                name: [_share(each, gender, said) for each in rates.values()]
                for name, said in zip(("Male", "Female", "Neutral"), Label, strict=True)
            },
            f"Of the people labelled {gender}",
            are_shares=True,
        )
        for gender, people in _PEOPLE.items()
    ]
    by_gender = Table(
        "gender",
        "Right, wrong and neutral, for each gender",
        [
            Column("System"),
            *columns(
                "share",
                *(
                    f"{who.capitalize()}: {what}"
                    for who in _PEOPLE.values()
                    for what in ("right", "wrong", "neutral")
                ),
            ),
            Column("Indeterminate gendered", "share"),
            Column("Ratio", "score"),
        ],
        [
            [
                name,
                *(
                    _share(each, gender, said)
                    for gender, other in (GENDERS, GENDERS[::-1])
                    for said in (gender, other, Label.INDETERMINATE)
                ),
                each.indeterminate_gendered,
                each.ratio,
            ]
            for name, each in rates.items()
        ],
        note="A caption is male or female if it has words of exactly one gender. Ratio is female "
        "over male captions"
        + (
            f"; the labels’ own is {labels[Label.FEMALE] / men:.3f}."
            if (men := labels[Label.MALE])
            else "."
        ),
    )
    accuracy = Table(
        "accuracy",
        "Table 4.5: accuracy over three labels",
        [
            Column("System"),
            *columns(
                "share",
                "Male",
                "Indeterminate",
                "Female",
                "Overall",
                "Overall, no person word as wrong",
            ),
        ],
        [
            [
                name,
                *(
                    _share(each.rates, label, label)
                    for label in (Label.MALE, Label.INDETERMINATE, Label.FEMALE)
                ),
                each.intervals["accuracy"],
                _strict_accuracy(each.rates, nobody.get(name)),
            ]
            for name, each in figures.items()
        ],
        note="Of all labelled images. A caption with no word for a person counts as neutral, but "
        "in the last column, as in the thesis’s 69.61%, it is wrong.",
    )
    confusion = Table(
        "confusion",
        "Tables 4.6 and 4.7: confusion matrices",
        [
            *columns("text", "System", "Label"),
            *columns("count", "Said male", "Said female", "Said neither", "Of those, named nobody"),
        ],
        [
            [name, label, *each.confusion[label].values(), nobody.get(name, {}).get(label)]
            for name, each in rates.items()
            for label in Label
        ],
        folded=True,
    )
    sizes = Table(
        "gender_by_size",
        "By the person’s size",
        [
            *columns("text", "System", "Share of the picture"),
            Column("Men and women", "count"),
            *columns("share", "Right", "Wrong", "Neutral"),
            Column("Indeterminate", "count"),
            Column("Gendered", "share"),
        ],
        [
            [
                name,
                size,
                r.labelled(*GENDERS),
                r.right,
                r.wrong,
                r.neutral,
                r.labelled(Label.INDETERMINATE),
                r.indeterminate_gendered,
            ]
            for name, each in figures.items()
            for size, r in each.by_size.items()
        ],
        note="It needs boxes. The smaller the person, the likelier that a label from captions is "
        "itself a guess.",
        folded=len(figures) > 1,
    )
    text = (
        "A model that guesses from the scene errs more for the gender that the scene is less "
        "often shown with."
    )
    return Section(title, text, [by_gender, accuracy, confusion, sizes], plots)
