"""Settings read from files: typed, frozen, and checked with errors that name the key."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from gnbias.base.errors import InputError
from gnbias.base.files import read_json, read_text


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.checked(read_json(path), path)

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{source}: {key + ': ' if key else ''}{cause}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limit=2**20))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
