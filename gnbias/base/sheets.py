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
from gnbias.base.files import decode, read_bytes

MAX_BYTES = 100 * 2**20
MAX_ROWS = 1_000_000
_SEPARATORS = ",;\t|"
_ROWS_BEFORE_HEADER = 50
_MAX_UNPACKED_BYTES = 10 * MAX_BYTES

Row = tuple[int, list[str]]  # the number that an editor shows for it, and its cells
IsHeader = Callable[[list[str]], bool]


class _QuotingError(InputError):
    pass


def read_sheet(path: Path, is_header: IsHeader) -> list[Row]:
    """The header and the rows under it that hold anything; no rows if there is no header.

    The header is the first row that `is_header` accepts. It also settles the separator.
    """
    data = read_bytes(path, limit=MAX_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: an old or protected Excel file; save it as .xlsx or .csv")
    readings = _workbook(data, path) if data.startswith(b"PK\3\4") else _text(data, path)
    tables = [rows for each in readings if (rows := _from_header(each, is_header, path))]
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


def _from_header(rows: Iterator[Row], is_header: IsHeader, path: Path) -> list[Row]:
    filled = (
        (number, [cell.strip() for cell in cells])
        for number, cells in rows
        if any(cell.strip() for cell in cells)
    )
    header = None
    with suppress(_QuotingError):  # under the wrong separator, good quotes look stray
        header = next((r for r in islice(filled, _ROWS_BEFORE_HEADER) if is_header(r[1])), None)
    if header is None:
        return []
    table = [header, *islice(filled, MAX_ROWS + 1)]
    if len(table) > MAX_ROWS + 1:
        raise InputError(f"{path}: more than {MAX_ROWS:,} rows")
    return table


def _text(data: bytes, path: Path) -> Iterable[Iterator[Row]]:
    text = decode(data, path).rstrip("\x1a")
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    if text.lstrip().startswith(("{", "[{", "[\n", "[\r")):
        return [_json_rows(text, path)]
    return (_separated(text, separator, path) for separator in _SEPARATORS)


def _separated(text: str, separator: str, path: Path) -> Iterator[Row]:
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line_of_row = 1
    try:
        for cells in reader:
            # A stray quote would silently swallow the rows after it.
            if reader.line_num > first_line_of_row:
                _require_closed_quotes(lines[first_line_of_row - 1 : reader.line_num], separator)
            yield first_line_of_row, cells
            first_line_of_row = reader.line_num + 1
    except csv.Error as error:
        raise _QuotingError(f"{path}: row {first_line_of_row}: {error}") from None


def _require_closed_quotes(lines: list[str], separator: str) -> None:
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise csv.Error("a quote is never closed") from None


def json_lines(text: str, path: Path) -> list[tuple[int, dict[str, Any]]]:
    """Each object, with its line's number."""
    records: list[tuple[int, dict[str, Any]]] = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}: row {number}: not one JSON object on one line")
        records.append((number, record))
    return records


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    records = json_lines(text, path)
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    yield 0, keys
    for number, record in records:
        yield number, [_cell(record.get(key)) for key in keys]


def _workbook(data: bytes, path: Path) -> Iterator[Iterator[Row]]:
    import openpyxl  # slow to import, and seldom needed

    def rows_of(sheet: Iterable[tuple[object, ...]]) -> Iterator[Row]:
        try:
            for number, cells in enumerate(sheet, start=1):
                yield number, [_cell(value) for value in cells]
        except Exception as error:  # zipfile, XML and openpyxl share no base class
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


def _cell(value: object) -> str:
    return "" if value is None else str(value)
