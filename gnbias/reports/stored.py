"""Findings that are kept as JSON: a dataclass with a `format` field, written and read back."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gnbias.base.errors import InputError, NewerFormatError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json

T = TypeVar("T")
_PLACES = 6


def store(findings: Any, path: Path) -> None:
    text = json.dumps(asdict(findings))
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.{_PLACES}g}"))
    write_json(path, rounded, indent=None)


def read_stored(kind: type[T], path: Path, known_format: int) -> T:
    values = read_json(path)
    NewerFormatError.check(values, known_format, path)
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError:
        raise InputError(f"{path}: not a saved {kind.__name__.lower()}") from None
