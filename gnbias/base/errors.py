"""Errors that a user can act on. Each message is one line that names the cause.

Code below the front ends does not know how the user gives a setting, so it names the setting, and
the front end words it: `InputError(f"{path}: name the folder with " + option("images"))`.
"""

from collections.abc import Callable
from typing import NamedTuple, Self


class Setting(NamedTuple):
    name: str
    value: str = ""
    is_subject: bool = False  # of its sentence, as in "seeds must be at least 1"

    @property
    def as_flag(self) -> str:
        return f"--{self.name.replace('_', '-')} {self.value}".rstrip()

    @property
    def as_keyword(self) -> str:
        if self.is_subject:
            return self.name
        return f'{self.name}="{self.value}"' if self.value else f"{self.name}="


class Message(str):
    """A text that names settings, as Python's keywords until it is `worded` for another front end.

    It keeps them through `+`, `replace`, `str(error)` and pickling, but no f-string or join.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *texts: str | Setting) -> Self:
        parts = tuple(part for text in texts for part in getattr(text, "parts", [text]))
        plain = "".join(n.as_keyword if isinstance(n, Setting) else n for n in parts)
        message = super().__new__(cls, plain)
        message.parts = parts
        return message

    def __add__(self, text: str) -> "Message":
        return Message(self, text)

    def __radd__(self, text: str) -> "Message":
        return Message(text, self)

    def __str__(self) -> str:
        return self

    def replace(self, old: str, new: str, /) -> "Message":  # type: ignore[override]
        return Message(*(n.replace(old, new) if isinstance(n, str) else n for n in self.parts))


def option(name: str, value: str = "") -> Message:
    """A setting by its Python name, perhaps with a value to give it."""
    return Message(Setting(name, value))


def worded(text: str | Exception, wording: Callable[[Setting], str]) -> str:
    """With a front end's words for the settings. No other text is touched."""
    parts = Message(str(text)).parts
    return Message(*(wording(each) if isinstance(each, Setting) else each for each in parts))


def with_flags(text: str | Exception) -> str:
    return worded(text, lambda setting: setting.as_flag)


class GnbiasError(Exception):
    """The base of every error that gnbias raises on purpose."""


class InputError(GnbiasError):
    """A file, folder or value that the user gave cannot be used."""


class ModelUnavailableError(GnbiasError):
    """Trained weights cannot be had, from the hub or from a model folder."""


class NewerFormatError(InputError):
    """A later gnbias wrote this, so it is left untouched."""

    def __init__(self, source: object, version: object) -> None:
        super().__init__(
            f"{source}: format version {version} comes from a newer gnbias; upgrade to open it"
        )

    @classmethod
    def check(cls, content: object, known: int, source: object) -> None:
        """Refuse a newer file before its keys, which may have changed, are looked at."""
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > known:
            raise cls(source, version)


def first_line(error: BaseException) -> str:
    """A library's error as one line, without the path that our message already gives."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
