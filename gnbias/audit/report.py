"""An audit's findings as tables and plots."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from typing import NamedTuple

from gnbias.audit.annotators import GENDERING_NAMES, Gendering, NeutralWordUse
from gnbias.audit.findings import Audit, Cleaned
from gnbias.audit.word_bias import (
    MIN_BALANCED_SHARE,
    MIN_COUNT,
    MIN_OPENINGS,
    WORDS_SHOWN,
    WordCount,
)
from gnbias.base.labels import GENDERS, Label
from gnbias.reports.intervals import share_of
from gnbias.reports.tables import Cell, Column, Plot, Report, Section, Table, columns


class _LeftOut(NamedTuple):
    """In place of a section or a table that would be empty."""

    part: str
    why: str
    tables: Sequence[Table] = ()


_Part = Section | _LeftOut


def audit_report(audit: Audit) -> Report:
    annotators = [*_conflicts(audit), *_neutral_words(audit), *_sizes(audit)]
    words = [*_words(audit), *_phrases(audit)]
    facts = [_what_was_read(audit)]
    if not _is_sparse(audit):
        parts = [*annotators, *words]
    elif audit.gendering:
        parts = [_who_is_gendered(audit.gendering), *words, *annotators]
    else:
        parts = [*words, *annotators]
    sections = [each for each in parts if isinstance(each, Section)]
    if left_out := [each for each in parts if isinstance(each, _LeftOut)]:
        table = Table(
            "left_out", "Left out", columns("text", "Part", "Why"), [each[:2] for each in left_out]
        )
        text = "These parts of the audit have nothing to count here."
        sections.append(Section("What this data cannot show", text, [table]))
    warnings = list(audit.read.notes)
    unshown = [table for each in left_out for table in each.tables]
    if cleaned := audit.cleaned:
        cleaning = _cleaning(audit, cleaned)
        sections.insert(0, replace(cleaning, tables=[t for t in cleaning.tables if t.rows]))
        unshown += [table for table in cleaning.tables if not table.rows]
        if cleaned.unknown_labels:
            warnings.append(f"{cleaned.unknown_labels:,} reviewed labels are for other images.")
    titles = [table.title for section in sections for table in section.tables]
    if any(title.startswith(("Table", "Figure", "3.")) for title in titles):
        facts.append("Numbered tables and figures are the thesis’s.")
    return Report(f"Gender in the captions of {audit.source}", facts, sections, warnings, unshown)


def _what_was_read(audit: Audit) -> str:
    named = ", ".join(f"{role} from “{name}”" for role, name in audit.read.columns.items())
    how = "; ".join(filter(None, [audit.read.layout, named]))
    return f"{audit.captions:,} captions of {audit.images:,} images{f' ({how})' * bool(how)}."


def _compared(audit: Audit) -> int:
    """The images that have captions to compare; at most that many, for older findings."""
    known = audit.images_with_several_captions
    return min(audit.images, audit.captions - audit.images) if known is None else known


def _is_sparse(audit: Audit) -> bool:
    """Most images have one caption, or there are few. The thesis's tables then say little."""
    return 2 * _compared(audit) < audit.images or not audit.word_bias.words


def _who_is_gendered(images: Gendering) -> Section:
    total, gendered = sum(astuple(images)), images.male + images.female + images.both
    figures = [
        ("Given a gender, of images with people", gendered, total - images.nobody),
        ("Male, of images with one gender", images.male, images.male + images.female),
    ]
    counts = asdict(images)
    tables = [
        Table(
            "gendering",
            "Images, by what their captions say",
            [Column("The captions have"), Column("Images", "count"), Column("Share", "share")],
            [[GENDERING_NAMES[key], n, _ratio(n, total - n)] for key, n in counts.items()],
            picks=[f"gendering:{key}" for key in counts],
        ),
        Table(
            "gendering_shares",
            "How often, and which gender",
            [Column("Figure"), *columns("count", "Images", "Of"), Column("Share", "share")],
            [[name, count, of, share_of(count, of)] for name, count, of in figures if of],
            note="In brackets is the 95% interval: how far the share could be off by chance.",
        ),
    ]
    text = (
        f"The captions name people in {total - images.nobody:,} of {total:,} images, and give a "
        f"gender in {gendered:,}. Only a look at the pictures can tell whether they are right."
    )
    return Section("Who is gendered", text, [table for table in tables if table.rows])


def _conflicts(audit: Audit) -> list[_Part]:
    rows, title = audit.conflicts, "Annotators disagree"
    table = Table(
        "conflicts",
        "Table 3.1: images whose captions conflict",
        columns("count", "Male", "Female", "Neutral", "Images"),
        [astuple(row) for row in rows],
        note="Every caption names one person, with a noun such as man, girl or person. Counting "
        f"nouns such as skier as neutral too, {audit.conflicts_with_any_noun:,} images conflict.",
        picks=[f"conflict:{row.male} {row.female} {row.neutral}" for row in rows],
    )
    if not _compared(audit):
        unshown = [table, *_use_tables("singular", audit), *_use_tables("plural", audit)]
        return [_LeftOut("Comparing annotators", "Each image has one caption.", unshown)]
    if not audit.conflicts_with_any_noun:
        why = "No image’s captions give one person both genders."
        why += f" Images with several captions: {_compared(audit):,}."
        return [_LeftOut(title, why, [table])]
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
    return [Section(title, text, [table], [plot])]


def _conflicting(audit: Audit) -> int:
    return sum(row.images for row in audit.conflicts)


def _neutral_words(audit: Audit) -> list[_Part]:
    if not _compared(audit):
        return []  # the line on conflicts says why
    title = "Who gets a neutral word"
    both = _figures(audit)
    figures = {kind: (n, use) for kind, (n, use) in both.items() if any(use.male + use.female)}
    why = f"No image has {audit.singular.captions} captions that all name one"
    left_out = [
        _LeftOut(
            f"{title}: {kind} nouns", f"{why} {who}, and give one gender.", _use_tables(kind, audit)
        )
        for kind, who in (("singular", "person"), ("plural", "group"))
        if kind not in figures
    ]
    if not figures:
        return [*left_out]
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
    tests, counts = zip(*(_use_tables(kind, audit) for kind in figures), strict=True)
    text = (
        "Where all other annotators give a gender, one may still write “person”. "
        "The test asks whether that happens as often to women as to men."
    )
    return [Section(title, text, [*tests, *counts], plots), *left_out]


def _figures(audit: Audit) -> dict[str, tuple[str, NeutralWordUse]]:
    return {"singular": ("3.5", audit.singular), "plural": ("3.6", audit.plural)}


def _use_tables(kind: str, audit: Audit) -> tuple[Table, Table]:
    number, use = _figures(audit)[kind]
    counts = Table(
        kind,
        f"The counts of Figure {number}",
        columns("count", "Gendered captions", "Male images", "Female images"),
        list(zip(range(1, use.captions + 1), use.male, use.female, strict=True)),
        picks=[f"{kind}:{count + 1}" for count in range(use.captions)],
        folded=True,
    )
    return _contingency(kind, number, use), counts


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


def _sizes(audit: Audit) -> list[_Part]:
    title, rows = "Small people are gendered too", audit.sizes
    if not rows:
        return [_LeftOut("Gender by size", "It needs boxes, from a COCO folder or --instances.")]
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
    if not any(row.images for row in rows):
        why = "No image with a box has captions of one person."
        return [_LeftOut("Gender by size", why, [table])]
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
    return [Section(title, text, [table], [plot])]


def _ratio(these: int, those: int) -> float | None:
    return these / (these + those) if these + those else None


def _word_table(key: str, title: str, words: list[WordCount], *, intervals: bool = False) -> Table:
    def male_bias(each: WordCount) -> Cell:
        return share_of(each.male, each.male + each.female) if intervals else each.male_bias

    return Table(
        key,
        title,
        [
            Column("Word"),
            *columns("count", "With male", "With female"),
            Column("Male bias", "share"),
        ],
        [[each.word, each.male, each.female, male_bias(each)] for each in words],
        picks=[f"word:{each.word}" for each in words],
    )


def _words(audit: Audit) -> list[_Part]:
    bias, is_sparse, title = audit.word_bias, _is_sparse(audit), "Words lean to a gender"
    overall = _ratio(bias.male_captions, bias.female_captions)
    everything = replace(
        _word_table("words", f"All {len(bias.words):,} words", bias.words), folded=True
    )
    leaning = {
        gender: _word_table(
            f"words_{gender}",
            f"The commonest {gender}-biased words",
            sorted(bias.leaning(gender), key=lambda each: -each.male - each.female)[:WORDS_SHOWN],
            intervals=is_sparse,
        )
        for gender in GENDERS
    }
    tables = [table for table in leaning.values() if table.rows]
    empty = [table for table in (*leaning.values(), everything) if not table.rows]
    if overall is None:
        return [_LeftOut(title, "No caption has words of just one gender.", empty)]
    left_out: list[_Part]
    if not bias.words:
        left_out = [
            _LeftOut("Biased words", f"No word is in {MIN_COUNT} gendered captions.", empty)
        ]
    elif overall in (0, 1):
        left_out = [_LeftOut("Biased words", "The captions give only one gender.", empty)]
    else:
        left_out = [
            _LeftOut(f"{gender.capitalize()}-biased words", "No word is biased.", [table])
            for gender, table in leaning.items()
            if not table.rows
        ]
    if not tables and audit.common_words:
        title, name = "Words in gendered captions", "The commonest words in gendered captions"
        tables.append(_word_table("words_common", name, audit.common_words, intervals=True))
    if tables and (is_sparse or tables[0].key == "words_common"):
        note = (
            f"Of all captions with one gender, {overall:.1%} are male. A word whose 95% interval "
            "holds that share may lean only by chance."
        )
        if _compared(audit):
            note += " Captions of one image are alike, so the true intervals are wider."
        tables[-1] = replace(tables[-1], note=note)
    if bias.words:
        tables.append(everything)
    text = (
        "A word’s male bias is the male share of the gendered captions that hold it (4.1); over "
        f"all captions that share is {overall:.1%}. A word is biased if it is in {MIN_COUNT} of "
        f"them or more, and one gender would have {MIN_BALANCED_SHARE:.0%} of it were the two "
        "equally common."
    )
    return [Section(title, text, tables), *left_out] if tables else left_out


def _phrases(audit: Audit) -> list[_Part]:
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
    left_out: list[_Part] = []
    if not pairs.both:
        why = "No caption has a singular noun of each gender."
        left_out.append(_LeftOut("Pairs", why, [tables.pop(1)]))
    if not phrases:
        why = f"None was found. An opening must follow “man” and “woman” {MIN_OPENINGS} times each."
        left_out.append(_LeftOut("Openings that predict the next word", why, [tables.pop(0)]))
    title = "Phrases that a captioner will amplify"
    return [Section(title, text, tables), *left_out] if tables else left_out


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

    was, now, again = figures(before), figures(cleaned.audit), audit_report(cleaned.audit)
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
            for table in [*again.tables, *again.unshown]
            if table.key in ("gendering", "conflicts", "singular_test", "sizes")
        ),
    ]
    text = (
        f"{cleaned.labels:,} reviewed labels change {cleaned.changed_captions:,} captions. "
        "The sections below are of the captions before that."
    )
    return Section("Before and after cleaning", text, tables)
