"""Read text and JSON as people save them."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from gnbias.base.errors import InputError, first_line

MAX_TEXT_BYTES = 2**30  # COCO's largest annotation file is under half of this
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_bytes(path: Path, *, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The file's content, unpacked if it is gzip."""
    too_large = InputError(f"{path}: the file holds more than {limit // 2**20} MB")
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            data = gzip.GzipFile(fileobj=file).read(limit + 1) if packed else file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read it: {first_line(error)}") from None
    if len(data) > limit:
        raise too_large
    return data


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
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None
