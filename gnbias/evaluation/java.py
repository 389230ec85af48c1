"""Run the Java programs that pycocoevalcap ships. Each may fail without costing the others."""

import shutil
import subprocess
from collections.abc import Sequence

from gnbias.base.errors import GnbiasError, first_line


class JavaError(GnbiasError):
    """Its message is the cause alone."""


def java_command(*arguments: object) -> list[str]:
    java = shutil.which("java")
    if java is None:
        raise JavaError("java is not on the PATH")
    return [java, *map(str, arguments)]


def run_java(arguments: Sequence[object], *, text: str = "", seconds: float) -> str:
    """What the program prints, given `text` as its input."""
    try:
        result = subprocess.run(
            java_command(*arguments),
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise JavaError(f"it took more than {seconds:,.0f} seconds") from None
    except OSError as error:
        raise JavaError(f"java cannot be started: {first_line(error)}") from None
    if result.returncode != 0:
        raise JavaError(cause_in(result.stderr))
    return result.stdout


def cause_in(errors: str) -> str:
    """The exception in what Java wrote to standard error, or else the start of that."""
    named = (line for line in errors.splitlines() if "Exception" in line or "Error" in line)
    return " ".join(next(named, errors).split())[:200].rstrip(".") or "Java ended with no message"
