"""METEOR, from pycocoevalcap's jar. Its own wrapper hangs for good after any error."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pycocoevalcap.meteor import meteor

from gnbias.base.errors import GnbiasError
from gnbias.evaluation.quality import Case


class Meteor:
    """Cases are aligned in the background, while the other scorers run."""

    def __init__(self, process: "subprocess.Popen[str]", errors: IO[bytes]) -> None:
        self._process, self._errors = process, errors
        self._statistics: dict[Case, str] = {}
        self._line = ThreadPoolExecutor(1)  # Java answers in order, so questions wait in one line

    def begin(self, cases: Iterable[Case]) -> None:
        self._line.submit(self._align, list(cases))

    def score(self, cases: Sequence[Case]) -> float:
        """Of the whole, which is no mean of the cases'."""
        return self._line.submit(self._score, cases).result()

    def _align(self, cases: Sequence[Case]) -> None:
        new = [case for case in dict.fromkeys(cases) if case not in self._statistics]
        lines = [
            " ||| ".join(text.replace("|", " ") for text in ("SCORE", *references, caption))
            for caption, references in new
        ]
        self._statistics.update(zip(new, self._ask(lines, len(new)), strict=True))

    def _score(self, cases: Sequence[Case]) -> float:
        self._align(cases)
        line = " ||| ".join(["EVAL", *(self._statistics[case] for case in cases)])
        return float(self._ask([line], len(cases) + 1)[-1])

    def _ask(self, lines: Sequence[str], answers: int) -> list[str]:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None and stdout is not None  # noqa: PT018

        def write() -> None:
            with suppress(OSError, ValueError):  # the missing answers tell of it
                stdin.write("".join(f"{line}\n" for line in lines))
                stdin.flush()

        # Writing and reading at once, or both pipes would fill.
        with ThreadPoolExecutor(1) as writer:
            writer.submit(write)
            replies = [stdout.readline().strip() for _ in range(answers)]
        if not all(replies):
            self._errors.seek(0)
            cause = " ".join(self._errors.read(300).decode(errors="replace").split())
            raise GnbiasError(f"METEOR failed: {cause or 'Java ended'}")
        return replies


@contextmanager
def started_meteor() -> Iterator[Meteor | None]:
    """None without Java. It takes some seconds to load, so start it early."""
    java = shutil.which("java")
    if java is None:
        yield None
        return
    jar = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
    options = ["-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [java, *options, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
            errors="replace",
        )
        try:
            yield Meteor(process, errors)
        finally:
            process.kill()
            process.wait()
