"""A report as plain data: sections of tables and plots, which any output can then write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gnbias.reports.intervals import Estimate
from gnbias.reports.templates import UNDEFINED, fixed, percent, points

Cell = str | int | float | Estimate | None
Kind = Literal["text", "count", "share", "score", "points"]
_WRITERS: dict[Kind, Callable[[Any], str]] = {
    "text": str,
    "count": "{:,}".format,
    "share": percent,
    "score": fixed,
    "points": points,
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    csv_name: str | None = None  # a released heading, by which programs may find the column

    def written(self, cell: Cell) -> str:
        if cell is None:
            return UNDEFINED
        return cell if isinstance(cell, str) else _WRITERS[self.kind](cell)


def columns(kind: Kind, *names: str) -> list[Column]:
    return [Column(name, kind) for name in names]


@dataclass(frozen=True)
class Table:
    key: str  # names its files
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    picks: Sequence[str] = ()  # for each row, what a page asks for to see its images
    folded: bool = False  # a detail, which a page keeps closed and a terminal leaves out

    @property
    def is_wide(self) -> bool:
        """Too wide for half a page. A figure with its interval takes the room of two."""
        return len(self.columns) + self._spans > 5

    @property
    def is_crowded(self) -> bool:
        """Too wide for a whole page, unless each interval stands under its figure."""
        return self._spans > 0 and len(self.columns) + self._spans > 12

    @property
    def is_stacked(self) -> bool:
        """Too wide for a phone, where each row then becomes a block of named figures."""
        return self.is_wide or (len(self.columns) == 5 and not self.picks)

    @property
    def _spans(self) -> int:
        return max(
            (sum(isinstance(cell, Estimate) for cell in row) for row in self.rows), default=0
        )

    def written(self) -> list[list[str]]:
        return [
            [column.written(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.rows
        ]


@dataclass(frozen=True, eq=False)  # so that its drawing can be kept by identity
class Plot:
    title: str
    kind: Literal["lines", "curves", "bars", "stacks", "intervals"]
    categories: Sequence[str]
    series: dict[str, Sequence[Any]]  # a value for each category; for intervals, an Estimate
    axis: str  # what the values are
    across: str = ""  # what the categories are
    are_shares: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()


@dataclass(frozen=True)
class Report:
    title: str
    facts: Sequence[str]
    sections: Sequence[Section]
    warnings: Sequence[str] = field(default_factory=list)
    # With nothing to show, but still written as files, since scripts read those by name.
    unshown: Sequence[Table] = ()
    findings: Sequence[str] = ()  # the answer in three or four sentences, which come first
    credits: Sequence[str] = ()  # whose data was measured

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]
