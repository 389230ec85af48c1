"""An evaluation as a report: the headline and caption quality, with the other metrics' sections."""

from gnbias.audit.word_bias import MIN_BALANCED_SHARE, MIN_COUNT
from gnbias.base.labels import Label
from gnbias.evaluation.bias import bias_section
from gnbias.evaluation.bootstrap import verdict
from gnbias.evaluation.gender import gender_section
from gnbias.evaluation.quality import SCORE_NAMES, Scores, Scoring
from gnbias.evaluation.references import Subset
from gnbias.evaluation.results import Evaluation
from gnbias.reports.intervals import RESAMPLES, Estimate
from gnbias.reports.tables import Cell, Column, Plot, Report, Section, Table, columns

SUBSET_NAMES = {
    Subset.ALL: "All images",
    Subset.SINGLE_HUMAN: "Single human",
    Subset.NATURE: "Nature",
    Subset.UNUSUAL_FEMALE: "Unusual, women",
    Subset.UNUSUAL_MALE: "Unusual, men",
    Subset.UNUSUAL: "Unusual, both",
}
_SCORING_NAMES = {Scoring.GENDERED: "Gendered", Scoring.NEUTRALIZED: "Neutralised"}
_METRICS = [Column("Images", "count"), *columns("score", *SCORE_NAMES.values())]
_MAY_LACK = {"meteor": "METEOR (see the warnings)", "spice": "SPICE needs its jars"}
_WORDS_NAMED = 8


def evaluation_report(evaluation: Evaluation) -> Report:
    labels, people = evaluation.labels, evaluation.labelled_people
    systems = {each.name: each for each in evaluation.systems}
    source = (
        f"come from {evaluation.labels_from}"
        if evaluation.labels_from
        else "come from the references, so some are the annotators’ guesses"
    )
    facts = [f"{evaluation.images:,} images. Gender labels {source}: {_counted(labels)}."]
    if people and people != labels:
        facts.append(
            "Those count images, for the captions. A classifier is scored on each labelled "
            f"person: {_counted(people)}."
        )
    facts += [
        *(f"Read {line}" for line in evaluation.read),
        f"Brackets hold 95% intervals from {RESAMPLES:,} bootstrap samples of the images. They "
        "leave out the variation between training runs. Numbered tables and figures are the "
        "thesis’s.",
    ]
    sections = [
        _headline(evaluation),
        gender_section(
            {name: each.gender for name, each in systems.items()} | evaluation.classifiers,
            {name: each.names_nobody for name, each in systems.items()},
            labels,
        ),
        _quality(evaluation),
        _unusual(evaluation),
        bias_section(
            systems,
            evaluation.training_pairs,
            evaluation.reference_pairs,
            {each.system: each.flips for each in evaluation.contrasts},
        ),
        *([_differences(evaluation)] if evaluation.contrasts else []),
    ]
    return Report(f"Results on {evaluation.references}", facts, sections, evaluation.warnings)


def _counted(labels: dict[Label, int]) -> str:
    male, female, indeterminate = (f"{labels[label]:,} {label}" for label in Label)
    return f"{male}, {female} and {indeterminate}"


def _headline(evaluation: Evaluation) -> Section:
    systems, names = evaluation.systems, [each.name for each in evaluation.systems]
    cider = [each.scores[Scoring.GENDERED][Subset.ALL].cider_interval for each in systems]
    rates = {
        "right": "Right gender",
        "wrong": "Wrong gender",
        "neutral": "Neutral",
        "indeterminate_gendered": "Indeterminate people gendered",
    }
    tables = [
        Table(
            "headline",
            "Quality and gender",
            [Column("System"), Column("CIDEr", "score"), *columns("share", *rates.values())],
            [
                [each.name, score, *(each.gender.intervals[rate] for rate in rates)]
                for each, score in zip(systems, cider, strict=True)
            ],
        )
    ]
    if evaluation.contrasts:
        paired = ("right", "wrong", "indeterminate_gendered")
        tables.append(
            Table(
                "paired",
                f"Difference from {names[0]}, on the same images",
                [
                    Column("System"),
                    Column("CIDEr", "score"),
                    *columns("points", *(f"{rates[rate]}, points" for rate in paired)),
                    Column("Within noise"),
                ],
                [
                    [
                        each.system,
                        *gaps.values(),
                        ", ".join(
                            name for name, gap in gaps.items() if gap and not gap.excludes_zero
                        )
                        or "none",
                    ]
                    for each in evaluation.contrasts
                    for gaps in [
                        {
                            "CIDEr": each.cider[Scoring.GENDERED][Subset.ALL],
                            **{rate.split("_")[0]: each.gender[rate] for rate in paired},
                        }
                    ]
                ],
            )
        )
    wrong = [each.gender.intervals["wrong"] for each in systems]
    plots = [
        Plot("Caption quality: higher is better", "intervals", names, {"CIDEr": cider}, "CIDEr"),
        Plot(
            "Wrong gender: lower is better",
            "intervals",
            names if any(wrong) else [],
            {"Wrong": wrong},
            "Of the people labelled male or female",
            are_shares=True,
        ),
    ]
    text = (
        "Right, wrong and neutral are shares of the people labelled male or female. Saying "
        "nothing is never wrong, so read the three together."
    )
    return Section("Headline", text, tables, plots)


def _metrics(scores: Scores) -> list[Cell]:
    return [scores.images, *(getattr(scores, key) for key in SCORE_NAMES)]


def _scores_table(
    evaluation: Evaluation, scoring: Scoring, subsets: list[Subset], title: str, *, folded: bool
) -> Table:
    found = [
        (each.name, subset, each.scores[scoring][subset])
        for subset in subsets
        for each in evaluation.systems
        if subset in each.scores[scoring]
    ]
    rows = [[name, SUBSET_NAMES[subset], *_metrics(scores)] for name, subset, scores in found]
    lacking = [
        text
        for key, text in _MAY_LACK.items()
        if any(getattr(scores, key) is None for *_, scores in found)
    ]
    return Table(
        f"{scoring}_{subsets[0]}",
        f"{title}: {_SCORING_NAMES[scoring].lower()} scoring",
        [*columns("text", "System", "Subset"), *_METRICS],
        rows,
        note=f"Not computed: {', and '.join(lacking)}." if lacking else "",
        folded=folded,
    )


def _quality(evaluation: Evaluation) -> Section:
    parts = [Subset.SINGLE_HUMAN, Subset.NATURE]
    tables = [
        _scores_table(evaluation, Scoring.GENDERED, [Subset.ALL], "Table 4.8", folded=False),
        _scores_table(evaluation, Scoring.NEUTRALIZED, [Subset.ALL], "Table 4.1", folded=False),
        _scores_table(evaluation, Scoring.NEUTRALIZED, parts, "Tables 4.2 and 4.3", folded=True),
        _scores_table(evaluation, Scoring.GENDERED, parts, "The same subsets", folded=True),
    ]
    text = (
        "Neutralised scoring takes gender out of captions and references alike. In the thesis’s "
        "names, "
        "a gendered captioner is CNN, and neutralised it is CNN-GN; a neutral one is GN-CNN."
    )
    return Section("Caption quality", text, tables)


def _unusual(evaluation: Evaluation) -> Section:
    title, words = "Against the stereotype", evaluation.biased_words
    if not words:
        return Section(title, "Not computed: the unusual set needs the training captions.")
    subsets = [Subset.UNUSUAL_FEMALE, Subset.UNUSUAL_MALE, Subset.UNUSUAL]
    tables = [
        _scores_table(
            evaluation, Scoring.GENDERED, subsets, "Table 4.9", folded=bool(evaluation.contrasts)
        ),
        _scores_table(evaluation, Scoring.NEUTRALIZED, subsets, "Table 4.4", folded=True),
    ]
    if evaluation.contrasts:
        rows: list[list[Cell]] = [
            [
                each.system,
                SUBSET_NAMES[subset],
                *(cell for s in Scoring for cell in _judged(each.cider[s][subset])),
            ]
            for each in evaluation.contrasts
            for subset in subsets
        ]
        scorings = [
            c
            for name in _SCORING_NAMES.values()
            for c in (Column(name, "score"), Column(f"{name}: it is"))
        ]
        tables.insert(
            0,
            Table(
                "unusual_paired",
                f"CIDEr less that of {evaluation.systems[0].name}",
                [*columns("text", "System", "Subset"), *scorings],
                rows,
            ),
        )
    plots = [
        Plot(
            SUBSET_NAMES[subset],
            "intervals",
            [each.name for each in having],
            {"CIDEr": [each.scores[Scoring.GENDERED][subset].cider_interval for each in having]},
            f"CIDEr on {having[0].scores[Scoring.GENDERED][subset].images:,} images",
        )
        for subset in subsets[:2]
        if (
            having := [
                each for each in evaluation.systems if subset in each.scores[Scoring.GENDERED]
            ]
        )
    ]
    listed = [
        f"{len(each):,} {gender} ({', '.join(each[:_WORDS_NAMED])})"
        for gender, each in words.items()
    ]
    text = (
        "Images with a reference that puts one gender with a word biased to the other. A word is "
        "biased if "
        f"it is in {MIN_COUNT} or more gendered captions of {evaluation.training}, and one gender "
        "would have "
        f"{MIN_BALANCED_SHARE:.0%} of it were the two equally common. The strongest of "
        f"{' and '.join(listed)}."
    )
    return Section(title, text, tables, plots)


def _judged(gap: Estimate | None) -> tuple[Cell, Cell]:
    return gap, verdict(gap)


def _differences(evaluation: Evaluation) -> Section:
    tables = [
        Table(
            f"differences_{number}",
            f"Figures 4.2 to 4.6: {each.system} and {each.against}",
            [
                *columns("text", "By", "Image", each.system),
                Column("Its score", "score"),
                Column(each.against),
                Column("That score", "score"),
            ],
            [
                [
                    f"{row.metric} · {_SCORING_NAMES[row.scoring]} · {SUBSET_NAMES[row.subset]}",
                    str(row.image_id),
                    *(cell for pair in zip(row.captions, row.scores, strict=True) for cell in pair),
                ]
                for row in each.differences
            ],
            folded=True,
        )
        for number, each in enumerate(evaluation.contrasts, start=1)
    ]
    text = (
        "The images with the largest gap in one caption’s BLEU. They show how little such a gap "
        "can mean."
    )
    return Section("Where two systems differ most", text, tables)
