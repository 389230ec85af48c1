"""Settings: typed, frozen, and checked with errors that name the field in plain words."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from gnbias.base.errors import InputError, Message, Setting
from gnbias.base.files import read_json, read_text

# By pydantic's type of error, or by the start of it. The braces are filled from its context.
_CAUSES = {
    "missing": "is missing",
    "extra_forbidden": "is not a known setting",
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be more than {gt}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be less than {lt}",
    "enum": "must be {expected}",
    "literal_error": "must be {expected}",
    "string_too_short": "is too short: the least length is {min_length}",
    "string_too_long": "is too long: the most is {max_length} characters",
    "string_pattern_mismatch": "is not written as it should be",
    "too_short": "has too few entries: the least is {min_length}",
    "too_long": "has too many entries: the most is {max_length}",
    "json_invalid": "is not valid JSON",
    "finite_number": "must be a number",
    "int_": "must be a whole number",
    "float_": "must be a number",
    "bool_": "must be true or false",
    "string_": "must be text",
    "path_": "must be a path",
    **dict.fromkeys(["list_", "tuple_", "set_", "frozen_set_"], "must be a list"),
    **dict.fromkeys(["dict_", "model_", "dataclass_"], "must be a group of named settings"),
}
_LONGEST_SHOWN = 40


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.checked(read_json(path), path)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From a function's arguments or a command's options, which an error then names."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = Message(*(Setting(str(key), is_subject=True) for key in problem["loc"][:1]))
            raise InputError(_about(name, problem)) from None

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        """From a file or a request."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: " + in_plain_words(error.errors()[0], cls)) from None
        except InputError as error:
            raise InputError(f"{source}: " + str(error)) from None


def in_plain_words(problem: Mapping[str, Any], model: object = None) -> str:
    """One of pydantic's errors. A field is named by its title, as on the page, or else its key."""
    keys = [each for each in problem["loc"] if isinstance(each, str)]
    field = getattr(model, "model_fields", {}).get(keys[0]) if len(keys) == 1 else None
    return _about(f"“{field.title}”" if field and field.title else ".".join(keys), problem)


def _about(name: str, problem: Mapping[str, Any]) -> str:
    kind, given = problem["type"], problem.get("input")
    cause = next((text for start, text in _CAUSES.items() if kind.startswith(start)), None)
    if cause is None:  # most often from one of our own validators
        cause = str(problem["ctx"]["error"] if kind == "value_error" else problem["msg"])
        return name + ": " + cause if name else cause
    if name and (given in (None, "")) and kind != "extra_forbidden":
        return name + " cannot be empty"
    limits = {
        key: f"{value:,.15g}" if isinstance(value, int | float) else value
        for key, value in problem.get("ctx", {}).items()
    }
    is_shown = cause.startswith("must") and isinstance(given, str | int | float)
    instead = f", not {given!r}" if is_shown and len(repr(given)) <= _LONGEST_SHOWN else ""
    return (name or "it") + f" {cause.format(**limits)}{instead}"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limit=2**20))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
