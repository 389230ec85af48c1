"""Read text and JSON as people save them."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from gnbias.base.errors import InputError, first_line

MAX_TEXT_BYTES = 2**30  # COCO's largest annotation file is under half of this
TOO_MANY_DIGITS = "a number has thousands of digits, which is too long for an id or a value"
_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 2**14  # of each block: counting in all of it would slow large files down
_MIN_BYTES_AN_ENTRY = 5  # even [1,2] and its comma are longer
_MAX_DENSE_BLOCKS = 8
_NOT_CONTENT = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # spaces, UTF-16's zeros and byte-order marks
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def _blocks(path: Path, limit: int) -> Iterator[bytes]:
    too_large = InputError(f"{path}: the file holds more than {limit // 2**20} MB")
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            size = 0
            while block := stream.read(_BLOCK_BYTES):
                if (size := size + len(block)) > limit:
                    raise too_large
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read it: {first_line(error)}") from None


def read_bytes(path: Path, *, limit: int = MAX_TEXT_BYTES, only_json: bool = False) -> bytes:
    """The file's content, unpacked if it is gzip. With `only_json`, nothing of any other file."""
    blocks = _blocks(path, limit)
    first = next(blocks, b"")
    is_json = first.lstrip(_NOT_CONTENT).startswith((b"[", b"{"))
    if only_json and not is_json:
        return b""
    data, dense_blocks = io.BytesIO(), 0
    for block in chain([first], blocks):
        # Parsed, "[[],[],…]" takes twenty times its size, so it is refused while it is read.
        sample = block[:_SAMPLE_BYTES].translate(None, _NOT_CONTENT)
        entries = sample.count(b"[") + sample.count(b"{")
        dense_blocks += entries * _MIN_BYTES_AN_ENTRY > len(sample)
        if is_json and dense_blocks > _MAX_DENSE_BLOCKS:
            raise InputError(f"{path}: too many entries, and they are empty or nearly so")
        data.write(block)
    return data.getvalue()


def decode(data: bytes, source: object) -> str:
    """Text from bytes in UTF-8, UTF-16, UTF-32 or Windows-1252, less any byte-order mark."""
    if b"\0" not in data:
        # Guessing costs seconds on an annotation file, and can misjudge valid UTF-8.
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    match = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise InputError(f"{source}: not text in UTF-8, UTF-16 or Windows-1252")
    return str(match).removeprefix("\ufeff")


def read_text(path: Path, *, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), path)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except ValueError:
        raise InputError(f"{path}: {TOO_MANY_DIGITS}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None
