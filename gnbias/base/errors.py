"""Errors that a user can act on. Each message is one line that names the cause."""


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
