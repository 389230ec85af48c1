"""An audit's findings as tables and plots."""

from dataclasses import astuple

from gnbias.audit.annotators import NeutralWordUse
from gnbias.audit.findings import Audit, Cleaned
from gnbias.audit.word_bias import MIN_BALANCED_SHARE, MIN_COUNT, WordBias, WordCount
from gnbias.base.intervals import share_of
from gnbias.base.labels import GENDERS, Label
from gnbias.reports.tables import Cell, Column, Plot, Report, Section, Table, columns

_WORDS_SHOWN = 12


def audit_report(audit: Audit) -> Report:
    sections = [
        *([_cleaning(audit, audit.cleaned)] if audit.cleaned else []),
        _conflicts(audit),
        _neutral_words(audit),
        _sizes(audit),
        _words(audit.word_bias),
        _phrases(audit),
    ]
    warnings = []
    if audit.captions == audit.images:
        warnings.append("Each image has one caption, so annotators cannot be compared.")
    if audit.cleaned and audit.cleaned.unknown_labels:
        warnings.append(f"{audit.cleaned.unknown_labels:,} reviewed labels are for other images.")
    facts = [
        f"{audit.captions:,} captions of {audit.images:,} images. Numbered tables and figures are "
        "the thesis’s."
    ]
    return Report(f"Gender in the captions of {audit.source}", facts, sections, warnings)


def _conflicts(audit: Audit) -> Section:
    rows = audit.conflicts
    table = Table(
        "conflicts",
        "Table 3.1: images whose captions conflict",
        columns("count", "Male", "Female", "Neutral", "Images"),
        [astuple(row) for row in rows],
        note="Every caption names one person, with a noun such as man, girl or person. Counting "
        f"nouns such as skier as neutral too, {audit.conflicts_with_any_noun:,} images conflict.",
        picks=[f"conflict:{row.male} {row.female} {row.neutral}" for row in rows],
    )
    plot = Plot(
        "Conflicting images, by what their captions say",
        "bars",
        [f"{row.male} : {row.female} : {row.neutral}" for row in rows[:30]],
        {"Images": [row.images for row in rows[:30]]},
        axis="Images",
        across="male : female : neutral",
    )
    text = (
        f"In {_conflicting(audit):,} images, the same person is a man to one annotator and a "
        "woman to another."
    )
    return Section("Annotators disagree", text, [table], [plot])


def _conflicting(audit: Audit) -> int:
    return sum(row.images for row in audit.conflicts)


def _neutral_words(audit: Audit) -> Section:
    figures = {"singular": ("3.5", audit.singular), "plural": ("3.6", audit.plural)}
    plots = [
        Plot(
            f"Figure {number}: {kind} nouns",
            "lines",
            [str(count + 1) for count in range(use.captions)],
            {"Male": use.male, "Female": use.female},
            axis="Images",
            across=f"Gendered captions of {use.captions}; the rest are neutral",
        )
        for kind, (number, use) in figures.items()
    ]
    tests = [_contingency(kind, number, use) for kind, (number, use) in figures.items()]
    counts = [
        Table(
            kind,
            f"The counts of Figure {number}",
            columns("count", "Gendered captions", "Male images", "Female images"),
            list(zip(range(1, use.captions + 1), use.male, use.female, strict=True)),
            picks=[f"{kind}:{count + 1}" for count in range(use.captions)],
            folded=True,
        )
        for kind, (number, use) in figures.items()
    ]
    text = (
        "Where all other annotators give a gender, one may still write “person”. "
        "The test asks whether that happens as often to women as to men."
    )
    return Section("Who gets a neutral word", text, [*tests, *counts], plots)


def _contingency(kind: str, number: str, use: NeutralWordUse) -> Table:
    rows = [
        [gender.capitalize(), every, all_but_one, share_of(all_but_one, every + all_but_one)]
        for gender, (every, all_but_one) in zip(GENDERS, use.contingency, strict=True)
    ]
    return Table(
        f"{kind}_test",
        f"Figure {number}b: contingency table, {kind} nouns",
        [
            Column("Gender"),
            *columns("count", "All gendered", "One neutral"),
            Column("Share with one neutral", "share"),
        ],
        rows,
        note="Too few images for a test."
        if use.chi_squared is None
        else f"Chi-squared {use.chi_squared:.2f} with Yates’s correction, 1 degree of freedom, p "
        f"= {use.p_value:.2g}.",
    )


def _sizes(audit: Audit) -> Section:
    title, rows = "Small people are gendered too", audit.sizes
    if not rows:
        return Section(
            title, "Not computed: it needs boxes, from a COCO folder or an instances file."
        )
    gendered = [_ratio(row.male + row.female, row.neutral) for row in rows]
    male = [_ratio(row.male, row.female) for row in rows]
    table = Table(
        "sizes",
        "Gendering by the person’s size",
        [
            Column("Share of the picture"),
            Column("Images", "count"),
            *columns("share", "Gendered", "Male, of those"),
        ],
        [
            [row.size, row.images, *shares]
            for row, *shares in zip(rows, gendered, male, strict=True)
        ],
        note="Shares of the captions that name one person, by the image’s largest box. 0.33% is "
        "1,000 px² in a 640 × 480 picture, which REVISE (Wang et al., 2020) calls too small to "
        "tell.",
        picks=[f"size:{row.size}" for row in rows],
    )
    series = {"Gendered": gendered, "Male, of those": male}
    plot = Plot(
        "Captions by the person’s size",
        "lines",
        [row.size for row in rows],
        dict(series),
        "Captions",
        "Share of the picture",
        True,
    )
    text = "If the male share rises as people get harder to see, “man” is serving as the default."
    return Section(title, text, [table], [plot])


def _ratio(these: int, those: int) -> float | None:
    return these / (these + those) if these + those else None


def _word_table(key: str, title: str, words: list[WordCount], *, folded: bool = False) -> Table:
    return Table(
        key,
        title,
        [
            Column("Word"),
            *columns("count", "With male", "With female"),
            Column("Male bias", "share"),
        ],
        [[each.word, each.male, each.female, each.male_bias] for each in words],
        picks=[f"word:{each.word}" for each in words],
        folded=folded,
    )


def _words(bias: WordBias) -> Section:
    def commonest(gender: Label) -> list[WordCount]:
        return sorted(bias.leaning(gender), key=lambda each: -each.male - each.female)[
            :_WORDS_SHOWN
        ]

    tables = [
        _word_table(f"words_{gender}", f"The commonest {gender}-biased words", commonest(gender))
        for gender in GENDERS
    ]
    everything = _word_table("words", f"All {len(bias.words):,} words", bias.words, folded=True)
    overall = _ratio(bias.male_captions, bias.female_captions)
    text = (
        "A word’s male bias is the male share of the gendered captions that hold it (4.1)"
        + (f"; over all captions that share is {overall:.1%}" if overall is not None else "")
        + f". A word is biased if it is in {MIN_COUNT} of them or more, and one gender would have "
        f"{MIN_BALANCED_SHARE:.0%} of it were the two equally common."
    )
    return Section("Words lean to a gender", text, [*tables, everything])


def _phrases(audit: Audit) -> Section:
    pairs, phrases = audit.pairs, audit.phrases
    counts = {
        "man_and_woman": ("A man and a woman, anywhere", pairs.both),
        "man_first": ("“man and (a) woman”", pairs.man_and_woman),
        "woman_first": ("“woman and (a) man”", pairs.woman_and_man),
    }
    tables = [
        Table(
            "label_bias",
            "3.2.3: openings that predict the next word",
            [
                *columns("text", "Opening", "Next word"),
                *columns("count", "Times", "Of"),
                *columns("share", "Share", "For the other gender"),
            ],
            [
                [
                    each.opening,
                    each.word,
                    each.count,
                    each.openings,
                    each.count / each.openings,
                    each.other_count / each.other_openings,
                ]
                for each in phrases
            ],
            note="Up to three words after “man” or “woman”. For each gender, the ten with the "
            "strongest G-test, if p < 0.001.",
            picks=[f"phrase:{each.opening} {each.word}" for each in phrases],
        ),
        Table(
            "pairs",
            "3.1.4: captions with a singular noun of each gender",
            [Column("Form"), Column("Captions", "count"), Column("Share", "share")],
            [[name, count, _ratio(count, pairs.both - count)] for name, count in counts.values()],
            picks=[f"pair:{key}" for key in counts],
        ),
    ]
    text = "A captioner that learns these can finish the sentence without looking at the picture."
    return Section("Phrases that a captioner will amplify", text, tables)


def _cleaning(before: Audit, cleaned: Cleaned) -> Section:
    def figures(audit: Audit) -> dict[str, Cell]:
        bias = audit.word_bias
        return {
            "Conflicting images (Table 3.1)": _conflicting(audit),
            "Conflicting images, any noun": audit.conflicts_with_any_noun,
            "Male captions": bias.male_captions,
            "Female captions": bias.female_captions,
            "Male-biased words": len(bias.leaning(Label.MALE)),
            "Female-biased words": len(bias.leaning(Label.FEMALE)),
        }

    was, now = figures(before), figures(cleaned.audit)
    after = {each.word: each.male_bias for each in cleaned.audit.word_bias.words}
    moved = sorted(
        (
            each
            for each in before.word_bias.words
            if after.get(each.word, each.male_bias) != each.male_bias
        ),
        key=lambda each: -abs(after[each.word] - each.male_bias),
    )[:6]
    tables = [
        Table(
            "cleaning",
            "Counts",
            [Column("Figure"), *columns("count", "Before", "After")],
            [[name, was[name], now[name]] for name in was],
        ),
        Table(
            "cleaning_words",
            "The words whose male bias moved most",
            [Column("Word"), *columns("share", "Before", "After")],
            [[each.word, each.male_bias, after[each.word]] for each in moved],
        ),
        *(
            Table(
                f"{table.key}_after",
                f"After cleaning. {table.title}",
                table.columns,
                table.rows,
                table.note,
                folded=True,
            )
            for table in audit_report(cleaned.audit).tables
            if table.key in ("conflicts", "singular_test", "sizes")
        ),
    ]
    text = (
        f"{cleaned.labels:,} reviewed labels change {cleaned.changed_captions:,} captions. "
        "The sections below are of the captions before that."
    )
    return Section("Before and after cleaning", text, tables)
