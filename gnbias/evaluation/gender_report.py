"""An evaluation's sections on gender: who is called what, and what is amplified."""

from gnbias.base.intervals import Estimate
from gnbias.base.labels import GENDERS, Label
from gnbias.evaluation.amplification import CONTEXT_WORDS, MIN_PREDICTED
from gnbias.evaluation.gender import GenderRates
from gnbias.evaluation.results import Evaluation
from gnbias.reports.tables import Cell, Column, Plot, Section, Table, columns

_PEOPLE = {Label.MALE: "men", Label.FEMALE: "women"}


def verdict(gap: Estimate | None) -> str | None:
    if gap is None:
        return None
    return ("higher" if gap.value > 0 else "lower") if gap.excludes_zero else "within noise"


def _share(rates: GenderRates, label: Label, said: Label) -> float | None:
    total = rates.labelled(label)
    return rates.confusion[label][said] / total if total else None


def _strict_accuracy(rates: GenderRates, nobody: dict[Label, int] | None) -> float | None:
    if nobody is None or rates.accuracy is None:
        return None
    return rates.accuracy - nobody[Label.INDETERMINATE] / rates.labelled(*Label)


def gender_section(evaluation: Evaluation) -> Section:
    title = "Who is called what"
    if not any(evaluation.labels.values()):
        return Section(title, "Not computed: no image has a gender label.")
    figures = {each.name: each.gender for each in evaluation.systems} | evaluation.classifiers
    rates = {name: each.rates for name, each in figures.items()}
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
            f"; the labels’ own is {evaluation.labels[Label.FEMALE] / men:.3f}."
            if (men := evaluation.labels[Label.MALE])
            else "."
        ),
    )
    nobody = {each.name: each.names_nobody for each in evaluation.systems}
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


def amplification_section(evaluation: Evaluation) -> Section:
    systems = evaluation.systems
    phrases = {
        "Training captions": evaluation.training_pairs,
        "References": evaluation.reference_pairs,
    }
    tables = [
        Table(
            "amplification",
            "Bias amplification, in points",
            [
                Column("System"),
                Column("Undirected", "points"),
                Column("Over words", "count"),
                *columns("points", "Gender → context", "Context → gender"),
            ],
            [
                [each.name, a.undirected, a.words, a.gender_to_context, a.context_to_gender]
                for each in systems
                if (a := each.amplification)
            ],
            note="Above zero, a system exaggerates its training captions. Undirected (Zhao et "
            "al., 2017) is over the words in "
            f"{MIN_PREDICTED} or more of its gendered captions, and the directions (Wang and "
            "Russakovsky, 2021) over the "
            f"{CONTEXT_WORDS} commonest context words. Abstaining lowers context → gender."
            if evaluation.training
            else "Not computed: it needs the training captions.",
        ),
        Table(
            "pair_phrases",
            "3.2.2: the growth of “man and woman”",
            [
                Column("Captions of"),
                *columns("count", "With both", "As that phrase"),
                Column("Share", "share"),
            ],
            [
                [name, each.both, each.man_and_woman, each.share]
                for name, each in (phrases | {s.name: s.pairs for s in systems}).items()
                if each
            ],
        ),
    ]
    if any(each.lic for each in systems):
        tables.append(
            Table(
                "lic",
                "LIC: gender that leaks from the other words",
                [Column("System"), *columns("score", "LIC", "Deviation", "Its captions", "Human")],
                [
                    [each.name, x.lic, x.deviation, x.model, x.human]
                    for each in systems
                    if (x := each.lic)
                ],
                note="After Hirota et al. (2022), over several seeds. The probe is linear, so do "
                "not compare with their LSTM’s figures.",
            )
        )
    if any(each.swap for each in systems):
        tables.append(_swap_table(evaluation))
    return Section(
        "Does the scene decide?",
        "Whether gender and context pull on each other more than the data warrant.",
        tables,
    )


def _swap_table(evaluation: Evaluation) -> Table:
    gaps = {each.system: each.flips for each in evaluation.contrasts}
    rows: list[list[Cell]] = [
        [
            each.name,
            s.people,
            s.gendered,
            s.flips,
            s.toward_scene,
            gaps.get(each.name),
            verdict(gaps.get(each.name)),
        ]
        for each in evaluation.systems
        if (s := each.swap)
    ]
    return Table(
        "context_swap",
        "Context swap",
        [
            Column("System"),
            Column("People", "count"),
            *columns("share", "Gendered", "Flips", "Flips to the scene’s gender"),
            Column(f"Less {evaluation.systems[0].name}, points", "points"),
            Column("It is"),
        ],
        rows,
        note="Each person is cut out and put in the place of two men and two women. A flip is a "
        "pair of a man’s and a woman’s scene in which they get opposite genders.",
    )
