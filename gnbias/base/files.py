"""Read text and JSON as people save them."""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import CharsetMatch, from_bytes

from gnbias.base.errors import InputError, first_line

MAX_TEXT_BYTES = 2**30  # COCO's largest annotation file is under half of this
TOO_MANY_DIGITS = "a number has thousands of digits, which is too long for an id or a value"
_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 2**14  # of each block: counting in all of it would slow large files down
_MIN_BYTES_AN_ENTRY = 5  # even [1,2] and its comma are longer
_MAX_DENSE_BLOCKS = 8
_NOT_CONTENT = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # spaces, UTF-16's zeros and byte-order marks
GZIP_MAGIC = b"\x1f\x8b"
_MAX_BLOCKS_A_LINE = 4
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def _blocks(path: Path, limit: int) -> Iterator[bytes]:
    try:
        if path.stat().st_size > limit:
            raise _too_large(path, limit)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
            while block := stream.read(_BLOCK_BYTES):
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read it: {first_line(error)}") from None


def _too_large(path: Path, limit: int) -> InputError:
    return InputError(f"{path}: the file holds more than {limit // 2**20} MB")


def looks_like_json(data: bytes) -> bool:
    start = data[:_BLOCK_BYTES].translate(None, _NOT_CONTENT)
    return bool(re.match(rb'\{|\[([\[\]{"]|[-\d.]*,|$)', start))  # not "[photo] A man"


def read_bytes(path: Path, *, limit: int = MAX_TEXT_BYTES, max_rows: int | None = None) -> bytes:
    """The file's content, unpacked if it is gzip. `max_rows` bounds the lines of a sheet.

    A small file can unpack to a great deal, so each limit is checked while it is read.
    """
    blocks = _blocks(path, limit)
    first = next(blocks, b"")
    is_json = looks_like_json(first)
    limit = min(limit, MAX_TEXT_BYTES) if is_json else limit
    data, dense_blocks, rows, blocks_in_line = io.BytesIO(), 0, 0, 0
    for block in chain([first], blocks):
        if data.tell() + len(block) > limit:
            raise _too_large(path, limit)
        if is_json:
            # Parsed, "[[],[],…]" takes twenty times its size.
            sample = block[:_SAMPLE_BYTES].translate(None, _NOT_CONTENT)
            entries = sample.count(b"[") + sample.count(b"{")
            dense_blocks += entries * _MIN_BYTES_AN_ENTRY > len(sample)
            if dense_blocks > _MAX_DENSE_BLOCKS:
                raise InputError(f"{path}: too many entries, and they are empty or nearly so")
        elif max_rows:
            ends = block.count(b"\n") or block.count(b"\r")
            rows, blocks_in_line = rows + ends, 0 if ends else blocks_in_line + 1
            if rows > max_rows:
                raise InputError(f"{path}: more than {max_rows:,} rows, counting the empty ones")
            if blocks_in_line > _MAX_BLOCKS_A_LINE:
                raise InputError(f"{path}: a row is longer than {_MAX_BLOCKS_A_LINE} MB")
        data.write(block)
    return data.getvalue()


def decoded(data: bytes, source: object) -> CharsetMatch:
    """`str` gives the text, less any byte-order mark."""
    match = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=64,  # a header or keys say more than captions, which may be all emoji
        threshold=math.inf,  # odd text is still text
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{source}: not text in UTF-8, UTF-16 or Windows-1252")
    return match


def read_text(path: Path, *, limit: int = MAX_TEXT_BYTES) -> str:
    return str(decoded(read_bytes(path, limit=limit), path))


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    with naming_json_faults(path):
        return json.loads(text)


@contextmanager
def naming_json_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except ValueError:
        raise InputError(f"{path}: {TOO_MANY_DIGITS}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None


def is_glob(path: Path) -> bool:
    """Such as data/*.tar, or WebDataset's data/{000..099}.tar."""
    return bool(re.search(r"[*?]|\[.+\]|\{\d+\.\.\d+\}", str(path))) and not path.exists()


def file_size(path: Path) -> int:
    """In bytes, and 0 for a file that is not there yet."""
    return path.stat().st_size if path.exists() else 0
