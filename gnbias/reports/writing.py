"""A report for a terminal, a page, one HTML file, or a folder of CSV and LaTeX."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as TerminalTable
from rich.text import Text

from gnbias.base.outputs import replacing, require_writable_file
from gnbias.data.sheets import write_csv
from gnbias.reports.intervals import Estimate
from gnbias.reports.tables import Report, Table
from gnbias.reports.templates import templates_in

_HERE = Path(__file__).parent
STYLE_SHEETS = [_HERE / "colours.css", _HERE / "report.css"]
_templates = templates_in(_HERE)
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "→": r"$\to$"},
}


def print_report(report: Report) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    console.print(_printable(report.title), style="bold")
    for line in [*report.facts, *(f"Warning: {each}" for each in report.warnings)]:
        console.print(_printable(line))
    for table in report.tables:
        if table.rows and not table.folded:
            shown = TerminalTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for column in table.columns:
                side = "left" if column.kind == "text" else "right"
                shown.add_column(_printable(column.name), justify=side, overflow="fold")  # type: ignore[arg-type]
            for row in table.written():
                shown.add_row(*map(_printable, row))
            console.print(f"\n{table.title}", style="bold")
            console.print(shown)
            if table.note:
                console.print(_printable(table.note), style="dim")


def _printable(text: str) -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))  # a caption must not steer the terminal


def report_html(report: Report, *, pickable: bool = False) -> str:
    """For a page that has the style sheets. With `pickable`, rows are buttons."""
    from gnbias.reports.plots import svg  # matplotlib takes a second to import

    return _templates.get_template("report.html").render(report=report, pickable=pickable, svg=svg)


def write_html(report: Report, path: Path) -> None:
    style = "".join(sheet.read_text(encoding="utf-8") for sheet in STYLE_SHEETS)
    page = _templates.get_template("file.html").render(
        title=report.title, style=style, body=report_html(report)
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def write_tables(report: Report, folder: Path) -> None:
    """No older file is replaced until all the new ones are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as written:

        def scratch(name: str) -> Path:
            require_writable_file(folder / name)
            return written.enter_context(replacing(folder / name))

        for table in [*report.tables, *report.unshown]:
            write_csv(scratch(f"{table.key}.csv"), _csv_rows(table))
            scratch(f"{table.key}.tex").write_text(_latex(table), "utf-8", errors="replace")


def _csv_rows(table: Table) -> Iterator[list[object]]:
    """Numbers in full, with two more columns for each that has intervals."""
    spans = [
        any(isinstance(row[index], Estimate) for row in table.rows)
        for index in range(len(table.columns))
    ]
    yield [
        (column.csv_name or column.name) + suffix
        for column, has_span in zip(table.columns, spans, strict=True)
        for suffix in (["", " low", " high"] if has_span else [""])
    ]
    for row in table.rows:
        cells: list[object] = []
        for cell, has_span in zip(row, spans, strict=True):
            is_span = isinstance(cell, Estimate)
            cells += list(vars(cell).values()) if is_span else [cell, *[None] * 2 * has_span]
        yield cells


def _latex(table: Table) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    sides = "".join("l" if column.kind == "text" else "r" for column in table.columns)
    lines = [
        f"% {escaped(table.title)}. Needs booktabs.",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        line([column.name for column in table.columns]),
        r"\midrule",
        *map(line, table.written()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
