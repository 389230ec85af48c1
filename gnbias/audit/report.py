"""An audit's findings as tables and plots."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from typing import NamedTuple

from gnbias.audit.annotators import GENDERING_NAMES, Gendering, NeutralWordUse
from gnbias.audit.findings import Audit, Cleaned
from gnbias.audit.summary import audit_findings, compared_images, conflicting_images
from gnbias.audit.word_bias import (
    BIASED_WORD,
    MIN_COUNT,
    MIN_OPENINGS,
    WORDS_SHOWN,
    WordCount,
)
from gnbias.base.labels import GENDERS, Label
from gnbias.base.plurals import counted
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
    warnings = [*filter(None, [audit.not_english]), *audit.read.notes]
    unshown = [table for each in left_out for table in each.tables]
    if cleaned := audit.cleaned:
        cleaning, empty = _cleaning(audit, cleaned), {f"{each.key}_after" for each in unshown}
        shown = [each for each in cleaning.tables if each.rows and each.key not in empty]
        sections.insert(0, replace(cleaning, tables=shown))
        unshown += [each for each in cleaning.tables if each not in shown]
        if cleaned.unknown_labels:
            warnings.append(
                f"Reviewed labels that are for other images: {cleaned.unknown_labels:,}."
            )
    return Report(
        f"Gender in the captions of {audit.source}",
        [_what_was_read(audit)],
        sections,
        warnings,
        unshown,
        audit_findings(audit),
        audit.credits,
    )


def _what_was_read(audit: Audit) -> str:
    named = ", ".join(f"{role} from “{name}”" for role, name in audit.read.columns.items())
    how = "; ".join(filter(None, [audit.read.layout, named]))
    size = f"{counted(audit.captions, 'caption')} of {counted(audit.images, 'image')}"
    return f"{size}{f' ({how})' * bool(how)}."


def _is_sparse(audit: Audit) -> bool:
    """Most images have one caption, or there are few. The thesis's tables then say little."""
    return 2 * compared_images(audit) < audit.images or not audit.word_bias.words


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
            [
                Column("Figure"),
                Column("Images", "count"),
                Column("Out of", "count", "Of"),
                Column("Share", "share"),
            ],
            [[name, count, of, share_of(count, of)] for name, count, of in figures if of],
        ),
    ]
    text = "This counts what the captions say. Only the pictures can tell whether they are right."
    return Section("Who is gendered", text, [table for table in tables if table.rows])


def _conflicts(audit: Audit) -> list[_Part]:
    rows, title = audit.conflicts, "Where the writers of the captions disagree"
    table = Table(
        "conflicts",
        "Images whose captions conflict (thesis, Table 3.1)",
        [
            *(Column(f"{name} captions", "count", name) for name in ("Male", "Female", "Neutral")),
            Column("Images", "count"),
        ],
        [astuple(row) for row in rows],
        note="In these images, every caption names one person with a general noun, such as man, "
        "girl or person. If nouns such as skier count too, the conflicts "
        f"come to {counted(audit.conflicts_with_any_noun, 'image')}.",
        picks=[f"conflict:{row.male} {row.female} {row.neutral}" for row in rows],
    )
    if not compared_images(audit):
        unshown = [table, *_use_tables("singular", audit), *_use_tables("plural", audit)]
        return [_LeftOut("Comparing annotators", "Each image has one caption.", unshown)]
    if not audit.conflicts_with_any_noun:
        why = "No image’s captions give one person both genders."
        why += f" Images with several captions: {compared_images(audit):,}."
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
        f"In {counted(conflicting_images(audit) or audit.conflicts_with_any_noun, 'image')}, the "
        "same person is male in one caption and female in another."
    )
    return [Section(title, text, [table], [plot])]


def _neutral_words(audit: Audit) -> list[_Part]:
    if not compared_images(audit):
        return []  # the line on conflicts says why
    title = "Who gets a neutral word"
    both = _figures(audit)
    figures = {kind: (n, use) for kind, (n, use) in both.items() if any(use.male + use.female)}
    why = f"No image has {counted(audit.singular.captions, 'caption')} that all name one"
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
            f"{kind.capitalize()} nouns (thesis, Figure {number})",
            "lines",
            [str(count + 1) for count in range(use.captions)],
            {"Male": use.male, "Female": use.female},
            axis="Images",
            across=f"Captions with the gender, out of {use.captions}",
        )
        for kind, (number, use) in figures.items()
    ]
    tests, counts = zip(*(_use_tables(kind, audit) for kind in figures), strict=True)
    text = (
        "Where all other writers give a gender, one may still write “person”. "
        "The test asks whether that happens as often to women as to men."
        + "".join(_test_answer(kind, use) for kind, (_, use) in figures.items())
    )
    return [Section(title, text, [*tests, *counts], plots), *left_out]


def _test_answer(kind: str, use: NeutralWordUse) -> str:
    if use.p_value is None:
        return ""
    men, women = (one / (every + one) for every, one in use.contingency)
    whom = "For one person" if kind == "singular" else "For a group"
    if use.p_value >= 0.05:
        return f" {whom}, it finds no difference beyond chance."
    return f" {whom}, it happens more often to {'men' if men > women else 'women'}."


def _figures(audit: Audit) -> dict[str, tuple[str, NeutralWordUse]]:
    return {"singular": ("3.5", audit.singular), "plural": ("3.6", audit.plural)}


def _use_tables(kind: str, audit: Audit) -> tuple[Table, Table]:
    number, use = _figures(audit)[kind]
    counts = Table(
        kind,
        f"The counts behind the plot of {kind} nouns",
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
        f"One neutral caption among gendered ones: {kind} nouns (thesis, Figure {number}b)",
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
    title, rows = "Gender by the person’s size", audit.sizes
    if not rows:
        return [
            _LeftOut("Gender by size", "It needs boxes: a COCO folder, or COCO’s instances file.")
        ]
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
    text = (
        "Small people are hard to see. If they are called male more often than large ones, the "
        "writers use “man” when they cannot tell."
    )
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
    bias, is_sparse = audit.word_bias, _is_sparse(audit)
    is_shown = any(map(bias.surely_leaning, GENDERS))
    title = "Some words lean to a gender" if is_shown else "Words in gendered captions"
    overall = _ratio(bias.male_captions, bias.female_captions)
    everything = replace(
        _word_table("words", f"Every common word ({len(bias.words):,})", bias.words), folded=True
    )
    leaning = {
        gender: _word_table(
            f"words_{gender}",
            f"The commonest {gender}-biased words"
            if bias.surely_leaning(gender)
            else f"Words that are more often {gender}, perhaps by chance",
            sorted(bias.leaning(gender), key=lambda each: -each.male - each.female)[:WORDS_SHOWN],
            intervals=is_sparse or not bias.surely_leaning(gender),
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
        name = "The commonest words in gendered captions"
        tables.append(_word_table("words_common", name, audit.common_words, intervals=True))
    if tables and (is_sparse or tables[0].key == "words_common"):
        note = (
            f"Of all captions with one gender, {overall:.1%} are male. A word whose 95% interval "
            "holds that share may lean only by chance."
        )
        if compared_images(audit):
            note += " Captions of one image are alike, so the true intervals are wider."
        tables[-1] = replace(tables[-1], note=note)
    if bias.words:
        tables.append(everything)
    text = (
        "A word’s male bias is the share of its gendered captions that are male. Of all gendered "
        f"captions, {overall:.1%} are male. {BIASED_WORD}"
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
            "Openings whose next word differs by gender (thesis, 3.2.3)",
            [
                *columns("text", "Opening", "Next word"),
                Column("Times", "count"),
                Column("Out of", "count", "Of"),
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
            "Captions with a singular noun of each gender (thesis, 3.1.4)",
            [Column("Form"), Column("Captions", "count"), Column("Share", "share")],
            [[name, count, _ratio(count, pairs.both - count)] for name, count in counts.values()],
            picks=[f"pair:{key}" for key in counts],
        ),
    ]
    text = "Where a phrase is common, a captioner can finish it without looking at the picture."
    left_out: list[_Part] = []
    if not pairs.both:
        why = "No caption has a singular noun of each gender."
        left_out.append(_LeftOut("Pairs", why, [tables.pop(1)]))
    if not phrases:
        why = f"None was found. An opening must follow “man” and “woman” {MIN_OPENINGS} times each."
        left_out.append(_LeftOut("Openings that predict the next word", why, [tables.pop(0)]))
    title = "Phrases around “man” and “woman”"
    return [Section(title, text, tables), *left_out] if tables else left_out


def _cleaning(before: Audit, cleaned: Cleaned) -> Section:
    def figures(audit: Audit) -> dict[str, Cell]:
        bias = audit.word_bias
        return {
            "Conflicting images (Table 3.1)": conflicting_images(audit),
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
        "Cleaning rewrites each caption to fit its reviewed label. "
        "The sections below describe the captions before cleaning."
    )
    return Section("Before and after cleaning", text, tables)
