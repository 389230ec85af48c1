"""A file of captions or labels, opened once, and written again as it was saved."""

import codecs
import gzip
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from charset_normalizer import CharsetMatch

from gnbias.base.errors import InputError
from gnbias.base.files import GZIP_MAGIC, decoded, looks_like_json, naming_json_faults, read_bytes

# The keys and list positions that lead to a value. The first counts the file's top-level values.
JsonPath = tuple[str | int, ...]

_BETWEEN_VALUES = re.compile(r"[\s,:\x1a]*")
_JSON = json.JSONDecoder()
_MARKS = {
    codecs.BOM_UTF32_LE: "utf_32_le",
    codecs.BOM_UTF32_BE: "utf_32_be",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
    codecs.BOM_UTF8: "utf_8",
}


@dataclass
class DataFile:
    path: Path
    max_bytes: int
    max_rows: int  # with the empty ones

    @classmethod
    def of(cls, path: Path, data: bytes) -> "DataFile":
        """One that has been read already."""
        file = cls(path, len(data), len(data))
        file.data = data
        return file

    @cached_property
    def data(self) -> bytes:
        return read_bytes(self.path, limit=self.max_bytes, max_rows=self.max_rows)

    @cached_property
    def _decoded(self) -> CharsetMatch:
        return decoded(self.data, self.path)

    @cached_property
    def text(self) -> str:
        return str(self._decoded)

    @property
    def _encoding(self) -> str:
        return self._decoded.encoding.replace("ascii", "utf_8")

    @property
    def utf8(self) -> bytes:
        is_utf8 = self._encoding == "utf_8"
        return self.data.removeprefix(codecs.BOM_UTF8) if is_utf8 else self.text.encode()

    @cached_property
    def json(self) -> list[Any]:
        """Its top-level values: one in JSON, many in JSON Lines, and none in any other file."""
        if not looks_like_json(self.data):
            return []
        values, text = [], self.text
        at = _skip(text, 0)
        with naming_json_faults(self.path):
            while at < len(text):
                value, end = _JSON.raw_decode(text, at)
                values.append(value)
                at = _skip(text, end)
        return values

    def starts_with(self, magic: bytes) -> bool:
        """As it is on disk. A pipe is not looked into, as it can be read only once."""
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(len(magic)) == magic

    def with_text(self, text: str) -> bytes:
        """The file with another text, in its own encoding, byte-order mark and packing."""
        mark = next(filter(self.data.startswith, _MARKS), b"")
        try:
            return self.packed(mark + text.encode(_MARKS.get(mark, self._encoding)))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path}: its encoding has no {text[error.start]!r}; save it as UTF-8"
            ) from None

    def packed(self, data: bytes) -> bytes:
        return gzip.compress(data, 6, mtime=0) if self.starts_with(GZIP_MAGIC) else data

    def with_json(self, changes: Mapping[JsonPath, Any]) -> bytes:
        """The file with other values at these places, and every other character as it was."""
        tree: dict[Any, Any] = {}
        for (*steps, last), value in changes.items():
            branch = tree
            for step in steps:
                branch = branch.setdefault(step, {})
            branch[last] = value
        text, pieces, done = self.text, [], 0
        only_ascii = text.isascii()
        for start, end, value in _places(text, 0, tree, has_keys=False):
            pieces += [text[done:start], _written_like(text[start:end], value, only_ascii)]
            done = end
        return self.with_text("".join([*pieces, text[done:]]))


def _skip(text: str, at: int) -> int:
    return _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]  # it always matches


def _places(
    text: str, at: int, tree: dict[Any, Any], *, has_keys: bool
) -> Iterator[tuple[int, int, Any]]:
    """The start, the end and the new value of each change in the list or object around `at`."""
    position, left = 0, len(tree)
    while left and (at := _skip(text, at)) < len(text) and text[at] not in "]}":
        key = position
        if has_keys:
            key, at = _JSON.raw_decode(text, at)
            at = _skip(text, at)
        end = _JSON.raw_decode(text, at)[1]
        if isinstance(tree.get(key), dict):
            yield from _places(text, at + 1, tree[key], has_keys=text[at] == "{")
        elif key in tree:
            yield at, end, tree[key]
        left -= key in tree and not has_keys  # of a key that repeats, the last one counts
        at, position = end, position + 1


def _written_like(old: str, value: Any, only_ascii: bool) -> str:
    """With the old value's escapes, and for a list of words, its spacing."""
    escapes = only_ascii or (old.isascii() and "\\u" in old)
    if isinstance(value, list) and (spaces := re.fullmatch(r'\[(\s*)".*"(\s*)\]', old, re.DOTALL)):
        comma = re.search(r'"(\s*,\s*)"', old)
        words = (json.dumps(each, ensure_ascii=escapes) for each in value)
        return f"[{spaces[1]}{(comma[1] if comma else ', ').join(words)}{spaces[2]}]"
    return json.dumps(value, ensure_ascii=escapes)
