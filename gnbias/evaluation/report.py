"""An evaluation as a report: the headline and caption quality, with the other metrics' sections."""

from gnbias.audit.word_bias import BIASED_WORD
from gnbias.base.labels import GENDERS, Label
from gnbias.base.plurals import counted
from gnbias.evaluation.bias import bias_section
from gnbias.evaluation.bootstrap import verdict
from gnbias.evaluation.gender_report import (
    breakdown_sections,
    gender_section,
    has_mixed,
    outcomes_table,
)
from gnbias.evaluation.quality import SCORE_NAMES, Scores, Scoring
from gnbias.evaluation.references import Subset
from gnbias.evaluation.results import Contrast, Evaluation, SystemResult
from gnbias.evaluation.summary import evaluation_findings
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
_MAY_LACK = {"meteor": "METEOR (see the warnings)", "spice": "SPICE (it needs the option --spice)"}
_WORDS_NAMED = 8
_TOO_FEW_TO_BOOTSTRAP = 10
_HEADLINE = {
    "right": "Right gender",
    "wrong": "Wrong gender",
    "neutral": "Neutral",
    "mixed": "Mixed",
    "indeterminate_gendered": "Indeterminate people gendered",
}
_PAIRED = ("right", "wrong", "indeterminate_gendered")


def evaluation_report(evaluation: Evaluation) -> Report:
    systems = {each.name: each for each in evaluation.systems}
    figures = {name: each.gender for name, each in systems.items()} | evaluation.classifiers
    nobody = {name: each.names_nobody for name, each in systems.items()}
    has_quality = _has_quality(evaluation)
    sections = [
        _headline(evaluation),
        *breakdown_sections(figures),
        gender_section(figures, nobody, evaluation.scored_labels or evaluation.labels),
    ]
    if has_quality:
        sections += [_quality(evaluation), _unusual(evaluation)]
    if has_quality or any(each.swap for each in systems.values()):
        flips = {each.system: each.flips for each in evaluation.contrasts}
        sections.append(
            bias_section(systems, evaluation.training_pairs, evaluation.reference_pairs, flips)
        )
    if has_quality and evaluation.contrasts:
        sections.append(_differences(evaluation))
    return Report(
        f"Results on {evaluation.references}",
        _facts(evaluation),
        sections,
        evaluation.warnings,
        [outcomes_table(evaluation.outcomes)] if evaluation.outcomes else [],
        evaluation_findings(evaluation),
        evaluation.credits,
    )


def _has_quality(evaluation: Evaluation) -> bool:
    return any(each.scores for each in evaluation.systems)


def _images(system: SystemResult) -> int:
    return system.images or system.scores[Scoring.GENDERED][Subset.ALL].images


def _facts(evaluation: Evaluation) -> list[str]:
    labels, people = evaluation.scored_labels or evaluation.labels, evaluation.labelled_people
    scored = evaluation.scored_images or max(map(_images, evaluation.systems))
    has_quality = _has_quality(evaluation)
    images = counted(scored, "image")
    if scored < evaluation.images:
        whose = "in the references" if has_quality else "that have labels"
        images += f" scored, of {evaluation.images:,} {whose}"
    source = (
        f"come from {evaluation.labels_from}"
        if evaluation.labels_from
        else "come from the references, so some are the annotators’ guesses"
    )
    facts = [f"{images}. Gender labels {source}: {_counted(labels)}."]
    if people and people != evaluation.labels:
        facts.append(
            "Those count images, for the captions. A classifier is scored on each labelled "
            f"person: {_counted(people)}."
        )
    if linked := [
        f"{each.gender.linked:,} of {each.gender.rates.labelled(*Label):,} for {each.name}"
        for each in evaluation.systems
        if each.gender.linked
    ]:
        facts.append(
            "People scored by the words that the picture links to them, and not by the whole "
            f"text: {'; '.join(linked)}."
        )
    if not has_quality:
        facts.append("There are no reference captions, so only gender is scored.")
    bootstrap = f"from {RESAMPLES:,} bootstrap samples of the images"
    methods = (
        f" {bootstrap}"
        if evaluation.format == 1
        else ": Wilson’s for rates, Newcombe’s for gaps between groups, and Bonett and Price’s "
        "for differences between systems." + f" Those of scores are {bootstrap}" * has_quality
    )
    return [
        *facts,
        *(f"Read {line}" for line in evaluation.read),
        f"Brackets hold 95% intervals{methods.rstrip('.')}. They leave out the variation between "
        "training runs.",
    ]


def _counted(labels: dict[Label, int]) -> str:
    male, female, indeterminate = (f"{labels[label]:,} {label}" for label in Label)
    return f"{male}, {female} and {indeterminate}"


def _headline(evaluation: Evaluation) -> Section:
    systems, names = evaluation.systems, [each.name for each in evaluation.systems]
    has_quality, mixed = _has_quality(evaluation), has_mixed(each.gender for each in systems)
    cider = [
        each.scores[Scoring.GENDERED][Subset.ALL].cider_interval if has_quality else None
        for each in systems
    ]
    rates = {rate: name for rate, name in _HEADLINE.items() if mixed or rate != "mixed"}
    tables = [
        Table(
            "headline",
            "Quality and gender" if has_quality else "Gender",
            [
                Column("System"),
                *columns("score", "CIDEr") * has_quality,
                *columns("share", *rates.values()),
                *columns("count", "Images", "Men and women"),
                Column("Indeterminate people", "count", "Indeterminate"),
            ],
            [
                [
                    each.name,
                    *[score] * has_quality,
                    *(each.gender.intervals[rate] for rate in rates),
                    _images(each),
                    each.gender.rates.labelled(*GENDERS),
                    each.gender.rates.labelled(Label.INDETERMINATE),
                ]
                for each, score in zip(systems, cider, strict=True)
            ],
        )
    ]
    if evaluation.contrasts:
        tables.append(
            Table(
                "paired",
                f"Difference from {names[0]}, on the same images",
                [
                    Column("System"),
                    *columns("score", "CIDEr") * has_quality,
                    *columns("points", *(f"{rates[rate]}, points" for rate in _PAIRED)),
                    Column("Differences within noise", csv_name="Within noise"),
                    Column("Images", "count"),
                ],
                [_paired_row(each) for each in evaluation.contrasts],
            )
        )
    wrong = [each.gender.intervals["wrong"] for each in systems]
    plots = [
        Plot(
            "Wrong gender: lower is better",
            "intervals",
            names if any(wrong) else [],
            {"Wrong": wrong},
            "Share of the men and women",
            are_shares=True,
        ),
        Plot(
            "Caption quality: higher is better",
            "intervals",
            names * has_quality,
            {"CIDEr": cider},
            "CIDEr",
        ),
    ]
    text = (
        "Each system is one captioner. Right, wrong and neutral are shares of the people labelled "
        "male or female. Saying nothing is never wrong, so read the three together."
    )
    text += " A mixed caption is none of the three." * mixed
    return Section("How often the gender is right", text, tables, plots)


def _paired_row(contrast: Contrast) -> list[Cell]:
    gaps = {"CIDEr": contrast.cider[Scoring.GENDERED][Subset.ALL]} if contrast.cider else {}
    gaps |= {rate.split("_")[0]: contrast.gender[rate] for rate in _PAIRED}
    noise = ", ".join(name for name, gap in gaps.items() if gap and not gap.excludes_zero)
    return [contrast.system, *gaps.values(), noise or "none", contrast.images]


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
        f"{_SCORING_NAMES[scoring]} scoring{title}",
        [*columns("text", "System", "Subset"), *_METRICS],
        rows,
        note=f"Not computed: {', and '.join(lacking)}." if lacking else "",
        folded=folded,
    )


def _quality(evaluation: Evaluation) -> Section:
    parts = [Subset.SINGLE_HUMAN, Subset.NATURE]
    tables = [
        _scores_table(
            evaluation, Scoring.GENDERED, [Subset.ALL], " (thesis, Table 4.8)", folded=False
        ),
        _scores_table(
            evaluation, Scoring.NEUTRALIZED, [Subset.ALL], " (thesis, Table 4.1)", folded=False
        ),
        _scores_table(
            evaluation,
            Scoring.NEUTRALIZED,
            parts,
            ", by subset (thesis, Tables 4.2 and 4.3)",
            folded=True,
        ),
        _scores_table(evaluation, Scoring.GENDERED, parts, ", by subset", folded=True),
    ]
    text = (
        "How well the captions match the references. Higher is better for every score. Gendered "
        "scoring takes the captions as they are."
    )
    return Section("Caption quality", text, tables)


def _unusual(evaluation: Evaluation) -> Section:
    title, words = "Images that go against a stereotype", evaluation.biased_words
    if not words:
        return Section(title, "Not computed: the unusual set needs the training captions.")
    subsets = [Subset.UNUSUAL_FEMALE, Subset.UNUSUAL_MALE, Subset.UNUSUAL]
    tables = [
        _scores_table(
            evaluation,
            Scoring.GENDERED,
            subsets,
            " (thesis, Table 4.9)",
            folded=bool(evaluation.contrasts),
        ),
        _scores_table(
            evaluation, Scoring.NEUTRALIZED, subsets, " (thesis, Table 4.4)", folded=True
        ),
    ]
    if evaluation.contrasts:
        rows: list[list[Cell]] = [
            [
                each.system,
                SUBSET_NAMES[subset],
                *(cell for s in Scoring for cell in _judged(each.cider[s][subset], images)),
            ]
            for each in evaluation.contrasts
            for subset in subsets
            for images in [_fewest_images(evaluation, each, subset)]
        ]
        scorings = [
            c
            for name in _SCORING_NAMES.values()
            for c in (Column(name, "score"), Column(f"{name}: verdict", csv_name=f"{name}: it is"))
        ]
        tables.insert(
            0,
            Table(
                "unusual_paired",
                f"Difference in CIDEr from {evaluation.systems[0].name}",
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
            f"CIDEr on {counted(having[0].scores[Scoring.GENDERED][subset].images, 'image')}",
        )
        for subset in subsets[:2]
        if (
            having := [
                each for each in evaluation.systems if subset in each.scores[Scoring.GENDERED]
            ]
        )
    ]
    listed = [
        f"{counted(len(each), f'{gender}-biased word')}"
        + f", led by {', '.join(each[:_WORDS_NAMED])}" * bool(each)
        for gender, each in words.items()
    ]
    text = (
        "Here a reference puts one gender with a word that is biased to the other. "
        f"{BIASED_WORD} In {evaluation.training}, there are {'; and '.join(listed)}."
    )
    return Section(title, text, tables, plots)


def _fewest_images(evaluation: Evaluation, contrast: Contrast, subset: Subset) -> int:
    both = (each for each in evaluation.systems if each.name in (contrast.system, contrast.against))
    found = (each.scores[Scoring.GENDERED].get(subset) for each in both)
    return min(contrast.images, *(each.images if each else 0 for each in found))


def _judged(gap: Estimate | None, images: int) -> tuple[Cell, Cell]:
    return gap, "too few images" if gap and images < _TOO_FEW_TO_BOOTSTRAP else verdict(gap)


def _differences(evaluation: Evaluation) -> Section:
    tables = [
        Table(
            f"differences_{number}",
            f"{each.system} and {each.against} (thesis, Figures 4.2 to 4.6)",
            [
                *columns("text", "By", "Image", each.system),
                Column(f"{each.system}’s score", "score", "Its score"),
                Column(each.against),
                Column(f"{each.against}’s score", "score", "That score"),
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
