"""The report's sections on gender: who is called what, and the same by the user's columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gnbias.base.labels import GENDERS, Label
from gnbias.evaluation.bootstrap import verdict
from gnbias.evaluation.gender import (
    Breakdown,
    GenderFigures,
    GenderRates,
    Group,
    Intervals,
    share,
)
from gnbias.evaluation.outcomes import MIXED
from gnbias.reports.intervals import share_of
from gnbias.reports.tables import Cell, Column, Plot, Section, Table, columns

_PEOPLE = {Label.MALE: "men", Label.FEMALE: "women"}
_OF_ALL = {"right": "Right", "wrong": "Wrong", "neutral": "Neutral", "mixed": "Mixed"}
_OF_EACH = {
    Label.MALE: ("men_right", "men_called_women", "men_neutral", "men_mixed"),
    Label.FEMALE: ("women_right", "women_called_men", "women_neutral", "women_mixed"),
}
_BY_GENDER = {
    rate: f"{_PEOPLE[gender].capitalize()}: {what}"
    for gender, rates in _OF_EACH.items()
    for rate, what in zip(rates, _OF_ALL, strict=True)
}
_GUESSED = {"indeterminate_gendered": "Indeterminate gendered"}
_NO_VALUE = "(no value)"
_FEW_PEOPLE = 30
_PLOTTED_GROUPS = 8
_PLOTTED_SYSTEMS = 5  # as many as there are colours


def has_mixed(figures: Iterable[GenderFigures]) -> bool:
    return any(row.get(MIXED) for each in figures for row in each.rates.confusion.values())


def _shown(names: Mapping[str, str], with_mixed: bool) -> dict[str, str]:
    return {rate: name for rate, name in names.items() if with_mixed or not rate.endswith(MIXED)}


def _cell(rates: GenderRates, intervals: Intervals, rate: str) -> Cell:
    """Findings of format 1 have intervals for only some rates."""
    return intervals.get(rate) or share(rates.confusion, rate)


def gender_section(
    figures: Mapping[str, GenderFigures],
    nobody: Mapping[str, dict[Label, int]],
    labels: Mapping[Label, int],
) -> Section:
    """`nobody` counts each system's captions with no word for a person, and `labels` the images."""
    title = "Who is called what"
    if not any(each.rates.labelled(*Label) for each in figures.values()):
        return Section(title, "Not computed: no scored image has a gender label.")
    mixed = has_mixed(figures.values())
    tables = [
        _by_gender(figures, labels, mixed),
        _accuracy(figures, nobody),
        _confusion(figures, nobody, mixed),
        _by_size(figures, mixed),
    ]
    text = (
        "The same figures for men and for women. A captioner that guesses from the scene is often "
        "wrong about one of them, such as a woman on a skateboard."
    )
    return Section(title, text, tables, [_called(gender, figures, mixed) for gender in GENDERS])


def _called(gender: Label, figures: Mapping[str, GenderFigures], mixed: bool) -> Plot:
    right, wrong, neutral, both = _OF_EACH[gender]
    male, female = (right, wrong) if gender is Label.MALE else (wrong, right)
    names = _shown({male: "Male", female: "Female", neutral: "Neutral", both: "Mixed"}, mixed)
    return Plot(
        f"What the {_PEOPLE[gender]} are called",
        "stacks",
        list(figures),
        {
            name: [share(each.rates.confusion, rate) for each in figures.values()]
            for rate, name in names.items()
        },
        f"Share of the {_PEOPLE[gender]}",
        are_shares=True,
    )


def _by_gender(
    figures: Mapping[str, GenderFigures], labels: Mapping[Label, int], mixed: bool
) -> Table:
    names, men = _shown(_BY_GENDER | _GUESSED, mixed), labels[Label.MALE]
    return Table(
        "gender",
        "Right, wrong and neutral, for each gender",
        [
            Column("System"),
            *columns("share", *names.values()),
            Column("Female to male ratio", "score", "Ratio"),
        ],
        [
            [name, *(_cell(each.rates, each.intervals, rate) for rate in names), each.rates.ratio]
            for name, each in figures.items()
        ],
        note="A caption is male or female if it has words of exactly one gender"
        + ", and mixed if it has words of both" * mixed
        + ". The ratio is female captions divided by male ones"
        + (f"; in the labels it is {labels[Label.FEMALE] / men:.3f}." if men else "."),
    )


def _accuracy(
    figures: Mapping[str, GenderFigures], nobody: Mapping[str, dict[Label, int]]
) -> Table:
    names = {
        "men_right": "Male",
        "indeterminate_neutral": "Indeterminate",
        "women_right": "Female",
        "accuracy": "Overall",
    }
    return Table(
        "accuracy",
        "Accuracy over three labels (thesis, Table 4.5)",
        [
            Column("System"),
            *columns("share", *names.values()),
            Column(
                "Overall, if naming nobody is wrong", "share", "Overall, no person word as wrong"
            ),
        ],
        [
            [
                name,
                *(_cell(each.rates, each.intervals, rate) for rate in names),
                _strict_accuracy(each, nobody.get(name)),
            ]
            for name, each in figures.items()
        ],
        note="The share of each label that a system gets right. A caption with no gender is right "
        "for an indeterminate person. In the last column it must also name a person, as in the "
        "thesis.",
    )


def _strict_accuracy(figures: GenderFigures, nobody: dict[Label, int] | None) -> Cell:
    rates = figures.rates
    if nobody is None or rates.accuracy is None:
        return None
    right = sum(rates.confusion[label][label] for label in Label) - nobody[Label.INDETERMINATE]
    found = share_of(right, rates.labelled(*Label))
    is_format_1 = MIXED not in figures.intervals  # whose intervals are of another kind
    return found.value if found and is_format_1 else found


def _confusion(
    figures: Mapping[str, GenderFigures], nobody: Mapping[str, dict[Label, int]], mixed: bool
) -> Table:
    return Table(
        "confusion",
        "Confusion matrices (thesis, Tables 4.6 and 4.7)",
        [
            *columns("text", "System", "Label"),
            *columns("count", "Said male", "Said female", "Said neither", "Of those, named nobody"),
            *columns("count", "Said both") * mixed,
        ],
        [
            [
                name,
                label,
                *(row[said] for said in Label),
                nobody.get(name, {}).get(label),
                *[row.get(MIXED)] * mixed,
            ]
            for name, each in figures.items()
            for label, row in each.rates.confusion.items()
        ],
        folded=True,
    )


def _group_columns(mixed: bool) -> list[Column]:
    return [
        Column("Men and women", "count"),
        *columns("share", *_shown(_OF_ALL, mixed).values()),
        Column("Indeterminate people", "count", "Indeterminate"),
        Column("Indeterminate gendered", "share", "Gendered"),
    ]


def _group_cells(rates: GenderRates, intervals: Intervals, mixed: bool) -> list[Cell]:
    return [
        rates.labelled(*GENDERS),
        *(_cell(rates, intervals, rate) for rate in _shown(_OF_ALL, mixed)),
        rates.labelled(Label.INDETERMINATE),
        _cell(rates, intervals, "indeterminate_gendered"),
    ]


def _by_size(figures: Mapping[str, GenderFigures], mixed: bool) -> Table:
    return Table(
        "gender_by_size",
        "By the person’s size",
        [*columns("text", "System", "Share of the picture"), *_group_columns(mixed)],
        [
            [name, size, *_group_cells(rates, each.size_intervals.get(size, {}), mixed)]
            for name, each in figures.items()
            for size, rates in each.by_size.items()
        ],
        note="It needs boxes. The smaller the person, the likelier that a label from captions is "
        "itself a guess.",
        folded=len(figures) > 1,
    )


def breakdown_sections(figures: Mapping[str, GenderFigures]) -> list[Section]:
    """One for each of the user's columns."""
    names = list(dict.fromkeys(name for each in figures.values() for name in each.by))
    # They name files, so they keep to what any file system takes, and to one case.
    slugs = [re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_") for name in names]
    return [
        _breakdown_section(
            name,
            slug if slug and slugs.count(slug) == 1 else f"{slug}_{number}",
            {system: each.by[name] for system, each in figures.items()},
            has_mixed(figures.values()),
        )
        for number, (name, slug) in enumerate(zip(names, slugs, strict=True), start=1)
    ]


def _breakdown_section(
    column: str, slug: str, systems: Mapping[str, Breakdown], mixed: bool
) -> Section:
    groups = [(system, group) for system, each in systems.items() for group in each.groups]
    gaps = [(system, systems[system].groups[0], group) for system, group in groups if group.gaps]
    is_small = any(0 < group.rates.labelled(*GENDERS) < _FEW_PEOPLE for _, group in groups)
    start = columns("text", "System", "Group")
    of_all, of_each = _shown(_OF_ALL, mixed), _shown(_BY_GENDER, mixed)
    tables = [
        Table(
            f"by_{slug}",
            f"By {column}",
            [*start, *_group_columns(mixed)],
            [
                [system, _name(group), *_group_cells(group.rates, group.intervals, mixed)]
                for system, group in groups
            ],
            note=f"A group of under {_FEW_PEOPLE} people says little: read its interval."
            * is_small,
        ),
        _gap_table(f"gaps_{slug}", f"Gaps by {column}, in points", gaps, of_all | _GUESSED),
        Table(
            f"gender_and_{slug}",
            f"By {column}, for each gender",
            [
                *start,
                Column("Label"),
                Column("People", "count"),
                *columns("share", *of_all.values()),
            ],
            [
                [
                    system,
                    _name(group),
                    gender,
                    group.rates.labelled(gender),
                    *(group.intervals[rate] for rate in _OF_EACH[gender] if rate in of_each),
                ]
                for system, group in groups
                for gender in GENDERS
            ],
            folded=len(systems) > 1,
        ),
        _gap_table(
            f"gender_gaps_{slug}",
            f"Gaps by {column}, for each gender, in points",
            gaps,
            of_each,
            folded=True,
        ),
        Table(
            f"widest_gaps_{slug}",
            f"The widest gap by {column}",
            [
                *columns("text", "System", "Figure", "Highest", "Lowest"),
                Column("Gap (points)", "points"),
                Column("Against the lowest"),
            ],
            [
                [system, name, found.highest, found.lowest, found.gap, verdict(found.gap)]
                for system, each in systems.items()
                for rate, name in (of_all | _GUESSED | of_each).items()
                if (found := each.widest.get(rate))
            ],
            note="Among many groups, two differ by chance alone. These intervals allow for that.",
            folded=True,
        ),
    ]
    plots = [
        _group_plot(f"Wrong gender, by {column}", "wrong", "men and women", systems),
        _group_plot(
            f"Indeterminate people gendered, by {column}",
            "indeterminate_gendered",
            "indeterminate people",
            systems,
        ),
    ]
    text = (
        "A gap that is within noise does not show that the groups are treated alike: there may be "
        "too few people to tell."
    )
    return Section(f"By {column}", text, tables, plots)


def _name(group: Group) -> str:
    return _NO_VALUE if group.value is None else group.value


def _gap_table(
    key: str,
    title: str,
    gaps: Sequence[tuple[str, Group, Group]],
    names: Mapping[str, str],
    *,
    folded: bool = False,
) -> Table:
    def beyond_noise(group: Group) -> str:
        found = (n for rate, n in names.items() if (gap := group.gaps[rate]) and gap.excludes_zero)
        return ", ".join(found).lower() or "none"

    return Table(
        key,
        title,
        [
            *columns("text", "System", "Group", "Against"),
            *columns("points", *names.values()),
            Column("Gaps beyond noise", csv_name="Beyond noise"),
        ],
        [
            [system, own.value, largest.value, *map(own.gaps.get, names), beyond_noise(own)]
            for system, largest, own in gaps
        ],
        note="Each group’s rate minus that of the largest group. Of many gaps, about one in twenty "
        "is beyond noise by chance.",
        folded=folded,
    )


def _group_plot(title: str, rate: str, labelled: str, systems: Mapping[str, Breakdown]) -> Plot:
    found = {
        system: {group.value: group.intervals[rate] for group in each.groups}
        for system, each in list(systems.items())[:_PLOTTED_SYSTEMS]
    }
    having = (value for each in found.values() for value in each if value and each[value])
    values = list(dict.fromkeys(having))[:_PLOTTED_GROUPS]
    return Plot(
        title,
        "intervals",
        values,
        {system: [each.get(value) for value in values] for system, each in found.items()},
        f"Share of the {labelled}",
        are_shares=True,
    )


def outcomes_table(records: Sequence[Mapping[str, Any]]) -> Table:
    return Table(
        "outcomes",
        "A row for each system and person",
        columns("text", *records[0]),
        [list(each.values()) for each in records],
    )
