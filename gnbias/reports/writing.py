"""A report for a terminal, a page, one HTML file, or a folder of CSV and LaTeX."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gnbias.base.outputs import replacing, require_writable_file
from gnbias.base.paths import File
from gnbias.base.version import __version__
from gnbias.data.sheets import write_csv
from gnbias.reports.intervals import Estimate
from gnbias.reports.tables import Report, ReportTable, Row
from gnbias.reports.templates import templates_in
from gnbias.reports.terms import Glossary, Term

if TYPE_CHECKING:
    from gnbias.reports.downloads import Download

TEMPLATES = Path(__file__).parent
STYLE_SHEETS = [TEMPLATES / "colours.css", TEMPLATES / "report.css", TEMPLATES / "changes.css"]
_templates = templates_in(TEMPLATES)
_SIGNATURE = "Needs booktabs. Written by gnbias"
_HEADING_LINE = 13  # characters
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "→": r"$\to$"},
}


def print_report(report: Report) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 180
    glossary = Glossary()

    def explain(terms: Sequence[Term]) -> None:
        for term in terms:
            console.print(f"  {term.name}: {term.meaning}", style="dim")

    console.print(_printable(report.title), style="bold")
    if report.findings:
        for finding in report.findings:
            console.print(_printable(f"- {finding}"))
        explain(glossary.new_in(*report.findings))
        console.print()
    for line in [*report.facts, *(f"Warning: {each}" for each in report.warnings)]:
        console.print(_printable(line))
    explain(glossary.new_in(*report.facts, *report.warnings))
    for table in report.tables:
        if not table.folded:
            shown = _terminal_table(table, stacked=False)
            natural = console.measure(shown, options=console.options.update_width(10_000))
            if natural.maximum > console.width:
                shown = _terminal_table(table, stacked=True)
            console.print()
            console.print(_printable(table.title), style="bold")
            console.print(shown)
            if table.note:
                console.print(_printable(table.note), style="dim")
            explain(glossary.new_in_table(table))
    console.print()
    for line in [*report.credits, f"Written by gnbias {__version__}."]:
        console.print(_printable(line), style="dim")


def _terminal_table(table: ReportTable, *, stacked: bool) -> Table:
    """`stacked` puts each interval under its figure, which saves room."""
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        side = "left" if column.notation == "text" else "right"
        name = _printable(column.name)
        if stacked and column.notation != "text":  # or rich would break a heading inside a word
            name = Text(textwrap.fill(name.plain, _HEADING_LINE, break_long_words=False))
        shown.add_column(name, justify=side, overflow="fold")  # type: ignore[arg-type]
    for row, texts in zip(table.rows, table.written(), strict=True):
        cells = (
            text.replace(" (", "\n(")
            if stacked and isinstance(value, Estimate)
            else _printable(text)
            for value, text in zip(row.values(), texts, strict=True)
        )
        shown.add_row(*cells)
    return shown


def _printable(text: str) -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))  # a caption must not steer the terminal


def report_html(
    report: Report, *, picks: str | None = None, downloads: Sequence["Download"] = ()
) -> str:
    """For a page with the style sheets. Rows are buttons if `picks` gives their keys' start."""
    from gnbias.reports.plots import svg  # matplotlib takes a second to import

    return _templates.get_template("report.html").render(
        report=report, picks=picks, downloads=downloads, svg=svg, glossary=Glossary()
    )


def write_files(report: Report, *, html: File | None, tables: File | None) -> None:
    if tables:
        write_tables(report, Path(tables))
    if html:
        write_html(report, Path(html))


def write_html(report: Report, path: Path) -> None:
    write_page(report.title, report_html(report), path)


def write_page(title: str, body: str, path: Path) -> None:
    """One file that needs no other. `body` is HTML, whose text is escaped already."""
    style = "".join(sheet.read_text(encoding="utf-8") for sheet in STYLE_SHEETS)
    page = _templates.get_template("file.html").render(title=title, style=style, body=body)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def write_tables(report: Report, folder: Path) -> None:
    """No older file is replaced until all the new ones are written."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = [_about(report), *report.tables, *report.unshown]
    with ExitStack() as written:

        def scratch(name: str) -> Path:
            require_writable_file(folder / name)
            return written.enter_context(replacing(folder / name))

        for table in filter(attrgetter("rows"), tables):
            write_csv(scratch(f"{table.key}.csv"), _csv_rows(table))
            scratch(f"{table.key}.tex").write_text(_latex(table), "utf-8", errors="replace")
    # An earlier report's table would pass for this one's.
    for latex in (folder / f"{table.key}.tex" for table in tables if not table.rows):
        if latex.is_file() and _SIGNATURE.encode() in latex.read_bytes():
            latex.with_suffix(".csv").unlink(missing_ok=True)
            latex.unlink()


def _about(report: Report) -> ReportTable:
    """What a page says above its tables, so that the files do not lose a warning."""
    lines = {
        "title": [report.title],
        "finding": report.findings,
        "warning": report.warnings,
        "note": report.facts,
        "credit": report.credits,
        "gnbias_version": [__version__],
    }
    rows: list[Row] = [{"Kind": kind, "Text": text} for kind in lines for text in lines[kind]]
    return ReportTable("about", "About this report", rows)


def _csv_rows(table: ReportTable) -> Iterator[list[object]]:
    """Numbers in full, with two more columns for each that has intervals."""

    def spread(row: Row) -> Iterator[tuple[str, object]]:
        for name, value in row.items():
            if name not in table.with_intervals:
                yield name, value
            else:
                cells = astuple(value) if isinstance(value, Estimate) else (value, None, None)
                yield from zip((name, f"{name} low", f"{name} high"), cells, strict=True)

    yield [name for name, _ in spread(table.rows[0])]
    for row in table.rows:
        yield [cell for _, cell in spread(row)]


def _latex(table: ReportTable) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    sides = "".join("l" if column.notation == "text" else "r" for column in table.columns)
    lines = [
        f"% {escaped(table.title)}. {_SIGNATURE} {__version__}.",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        line([column.name for column in table.columns]),
        r"\midrule",
        *map(line, table.written()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
