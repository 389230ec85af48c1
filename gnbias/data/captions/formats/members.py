"""Samples that are a few files with one name: a picture, its .txt or .caption, and its .json.

A WebDataset tar and a folder both hold them. Each kind of file is a column, such as `txt`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from gnbias.base.errors import InputError
from gnbias.base.files import naming_json_faults
from gnbias.data.captions.columns import captions_in
from gnbias.data.captions.copies import Cell
from gnbias.data.captions.shards import Captions, Contents, ReadOptions
from gnbias.data.data_file import DataFile
from gnbias.data.sheets import json_table

MAX_BYTES = 16 * 2**20
TEXT_KINDS = ("txt", "text", "caption")
KINDS = (*TEXT_KINDS, "json")
_NAME = "the file names"
_WHOLE = re.compile(r"\S(?:.*\S)?", re.DOTALL)
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_OPENING = re.compile(r"(?i)(an?|one|two|three|four|five|some|several|many|there|people|\d+)\b")
# An empty line, a second sentence, a line that breaks off, or one that points back.
_RUNS_ON = re.compile(
    r"(?i)\n\s*\n|\w\w\w[.!?] +\w|([,;:]|\b(an?|the|and|of|with|his|her|is|are))[ \r]*\n"
    r"|\n\s*(he|she|his|her|they|their|its?|and|but|behind|beside)\b"
)


class TextFile(NamedTuple):
    name: str
    content: bytes


# A sample's id, and its text files by their kind.
Members = tuple[str, Mapping[str, TextFile]]


def require_small(where: object, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{where}: the file holds more than {limit // 2**20} MB")


def captions_of(
    path: Path,
    samples: Sequence[Members],
    options: ReadOptions,
    layout: str,
    write: Callable[[Mapping[str, bytes]], Contents],
) -> Captions:
    """`write` is given the new content of files, by their names."""
    records = [
        {_NAME: name} | {kind: _value(path, kind, file) for kind, file in files.items()}
        for name, files in samples
    ]
    table = json_table(path, records)

    def write_cells(changes: Mapping[Cell, Any]) -> Contents:
        by_file: dict[tuple[int, str], dict[Any, Any]] = defaultdict(dict)
        for (row, column, place), value in changes.items():
            by_file[row, table.names[column]][place] = value
        return write(
            {
                samples[row][1][kind].name: _changed(path, kind, samples[row][1][kind], values)
                for (row, kind), values in by_file.items()
            }
        )

    def where(row: int) -> str:
        name, files = samples[row]
        return next((each.name for each in files.values()), name)

    texts = [each for each in table.names if each.endswith(TEXT_KINDS)]
    options = options._replace(image_column=_NAME if samples else None)
    return captions_in(replace(table, row_name=where), options, layout, write_cells, texts)


def stem_of(path: Path) -> str:
    return re.sub(r"\.(tar|tar\.gz|tgz)$", "", path.name)


def _value(path: Path, kind: str, file: TextFile) -> Any:
    is_plain = file.content.isascii() and b"\0" not in file.content
    text = file.content.decode() if is_plain else DataFile.of(path / file.name, file.content).text
    if not kind.endswith("json"):
        return _caption_pattern(text).findall(text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        with naming_json_faults(path / file.name):
            raise


def _changed(path: Path, kind: str, file: TextFile, values: Mapping[Any, Any]) -> bytes:
    old, places = DataFile.of(path / file.name, file.content), count()
    if kind.endswith("json"):
        return old.with_json({(0, *place): value for place, value in values.items()})
    pattern = _caption_pattern(old.text)
    return old.with_text(pattern.sub(lambda each: values.get((next(places),), each[0]), old.text))


def _caption_pattern(text: str) -> re.Pattern[str]:
    """One caption, as training tools read it, unless its lines plainly begin anew."""
    later = text.strip().splitlines()[1:]
    if not later or _RUNS_ON.search(text.strip()):
        return _WHOLE
    are_apart = 2 * sum(bool(_OPENING.match(each.strip())) for each in later) >= len(later)
    return _LINE if are_apart else _WHOLE
