"""Findings that are kept as JSON: a dataclass with a `format` field, written and read back."""

import json
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gnbias.base.errors import InputError, NewerFormatError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json
from gnbias.base.version import __version__

T = TypeVar("T")
NOT_STORED = {"stored": False}  # as the metadata of a field that has a default
_PLACES = 6
VERSION = {"gnbias_version": __version__}  # in all JSON that reports figures


def store(findings: Any, path: Path) -> None:
    left_out = [each.name for each in fields(findings) if each.metadata == NOT_STORED]
    values = asdict(replace(findings, **dict.fromkeys(left_out)))
    text = json.dumps({name: value for name, value in values.items() if name not in left_out})
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.{_PLACES}g}"))
    write_json(path, rounded | VERSION, indent=None)


def read_stored(kind: type[T], path: Path, known_format: int) -> T:
    values = read_json(path)
    NewerFormatError.check(values, known_format, path)
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError:
        raise InputError(f"{path}: not a saved {kind.__name__.lower()}") from None
