"""Read tables as people save them (CSV, TSV, xlsx, JSON Lines), and write them safely."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gnbias.base.errors import InputError, first_line
from gnbias.base.files import TOO_MANY_DIGITS, decode, read_bytes
from gnbias.base.garbage import collector_paused

MAX_BYTES = 100 * 2**20
MAX_ROWS = 1_000_000
# Empty rows and cells take next to no room in a file, so the limit on bytes does not bound them.
MAX_ROWS_WITH_EMPTY = 3_000_000
MAX_FAR_EMPTY_CELLS = 20_000_000
_TOO_MANY_ROWS = f"more than {MAX_ROWS:,} rows, or {MAX_ROWS_WITH_EMPTY:,} with the empty ones"
_NEAR_COLUMNS = 100
_MAX_CELLS_A_LINE = 1_000_000
_SEPARATORS = ",;\t|"
_ROWS_BEFORE_HEADER = 50
_MAX_UNPACKED_BYTES = 10 * MAX_BYTES

Row = tuple[int, list[str]]  # the number that an editor shows for it, and its cells
IsHeader = Callable[[list[str]], bool]


class _QuotingError(InputError):
    pass


@collector_paused()
def read_sheet(path: Path, is_header: IsHeader) -> list[Row]:
    """The header and the rows under it that hold anything; no rows if there is no header.

    The header is the first row that `is_header` accepts. It also settles the separator.
    """
    tables = [rows for each in _readings(path) if (rows := _from_header(each, is_header, path))]
    if len(tables) > 1:
        raise InputError(f"{path}: several sheets have the wanted columns; keep one")
    return tables[0] if tables else []


def plain(text: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", text.casefold())


def has_columns(*spellings: Sequence[str]) -> IsHeader:
    return lambda cells: not any(set(map(plain, cells)).isdisjoint(each) for each in spellings)


def column_named(header: Sequence[str], spellings: Sequence[str], path: Path) -> int | None:
    """The column with the first of these plain spellings that the header has."""
    names = [plain(cell) for cell in header]
    name = next((spelling for spelling in spellings if spelling in names), None)
    if name is not None and names.count(name) > 1:
        raise InputError(f"{path}: two columns are named {header[names.index(name)]!r}")
    return names.index(name) if name else None


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """With a byte-order mark only beyond ASCII: Excel then needs it, but code trips on it."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    content = text.getvalue()
    path.write_bytes(content.encode("ascii" if content.isascii() else "utf-8-sig"))


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return int(value) if isinstance(value, bool) else value


def _readings(path: Path) -> Iterable[Iterator[Row]]:
    """The rows of each sheet of a workbook, or of a text under each separator."""
    data = read_bytes(path, limit=MAX_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: an old or protected Excel file; save it as .xlsx or .csv")
    if data.startswith(b"PK\3\4"):
        return _workbook(data, path)
    data = decode(data, path).rstrip("\x1a").encode()
    if not data or data.isspace():
        raise InputError(f"{path}: the file is empty")
    if re.match(rb"\s*(\{|\[[{\r\n])", data):
        return [_json_rows(data, path)]
    if b'"' not in data and data.count(b"\n") > MAX_ROWS_WITH_EMPTY:  # known without parsing
        raise InputError(f"{path}: {_TOO_MANY_ROWS}")
    return (_separated(data, separator, path) for separator in _SEPARATORS)


def _filled(rows: Iterator[Row], path: Path) -> Iterator[Row]:
    far_empty_cells = 0
    for number, cells in islice(rows, MAX_ROWS_WITH_EMPTY):
        if len(cells) > _NEAR_COLUMNS:
            far_empty_cells += cells[_NEAR_COLUMNS:].count("")
            if far_empty_cells > MAX_FAR_EMPTY_CELLS:
                raise InputError(
                    f"{path}: more than {MAX_FAR_EMPTY_CELLS:,} empty cells after column "
                    f"{_NEAR_COLUMNS}; delete the unused columns"
                )
        if any(cells) and any(cells := list(map(str.strip, cells))):
            yield number, cells
    if next(rows, None):
        raise InputError(f"{path}: {_TOO_MANY_ROWS}")


def _from_header(rows: Iterator[Row], is_header: IsHeader, path: Path) -> list[Row]:
    filled = _filled(rows, path)
    header = None
    with suppress(_QuotingError):  # under the wrong separator, good quotes look stray
        header = next((r for r in islice(filled, _ROWS_BEFORE_HEADER) if is_header(r[1])), None)
    if header is None:
        return []
    table = [header, *islice(filled, MAX_ROWS + 1)]
    if len(table) > MAX_ROWS + 1:
        raise InputError(f"{path}: more than {MAX_ROWS:,} rows")
    return table


def _lines(utf8: bytes) -> Iterator[str]:
    """One at a time, with their ends. StringIO would take four bytes a character."""
    return io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")


def _separated(utf8: bytes, separator: str, path: Path) -> Iterator[Row]:
    lines_of_row: list[str] = []

    def lines() -> Iterator[str]:
        for line in _lines(utf8):
            if len(line) > _MAX_CELLS_A_LINE and line.count(separator) > _MAX_CELLS_A_LINE:
                raise InputError(f"{path}: a row has more than {_MAX_CELLS_A_LINE:,} cells")
            lines_of_row.append(line)
            yield line

    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            # A stray quote would silently swallow the rows after it.
            if len(lines_of_row) > 1:
                _require_closed_quotes(lines_of_row, separator)
            yield number, cells
            number += len(lines_of_row)
            lines_of_row.clear()
    except csv.Error as error:
        raise _QuotingError(f"{path}: row {number}: {error}") from None


def _require_closed_quotes(lines: list[str], separator: str) -> None:
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise csv.Error("a quote is never closed") from None


def json_lines(utf8: bytes, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with its line's number."""
    for number, line in enumerate(_lines(utf8), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (json.JSONDecodeError, RecursionError):
            record = None
        except ValueError:
            raise InputError(f"{path}: row {number}: {TOO_MANY_DIGITS}") from None
        if not isinstance(record, dict):
            raise InputError(f"{path}: row {number}: not one JSON object on one line")
        yield number, record


def _json_rows(utf8: bytes, path: Path) -> Iterator[Row]:
    records = list(islice(json_lines(utf8, path), MAX_ROWS + 1))
    if len(records) > MAX_ROWS:
        raise InputError(f"{path}: more than {MAX_ROWS:,} rows")
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    yield 0, keys
    for number, record in records:
        yield number, _as_text(map(record.get, keys))


def _workbook(data: bytes, path: Path) -> Iterator[Iterator[Row]]:
    import openpyxl  # slow to import, and seldom needed

    def rows_of(sheet: Iterable[tuple[object, ...]]) -> Iterator[Row]:
        try:
            for number, cells in enumerate(sheet, start=1):
                yield number, _as_text(cells) if cells else []
        except Exception as error:  # zipfile, XML and openpyxl share no base class
            if "integer string conversion" in str(error):
                raise InputError(f"{path}: {TOO_MANY_DIGITS}") from None
            raise InputError(f"{path}: a damaged workbook: {first_line(error)}") from None

    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > _MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES // 2**20} MB")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:
        raise InputError(f"{path}: not a readable .xlsx workbook: {first_line(error)}") from None
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some writers state a wrong size, which would hide rows
        yield rows_of(sheet.iter_rows(values_only=True))


def _as_text(values: Iterable[object]) -> list[str]:
    return ["" if value is None else str(value) for value in values]
