"""Run the Java programs that pycocoevalcap ships. Each may fail without costing the others.

Its own wrappers are not used. METEOR's hangs for good after any error, and SPICE's downloads jars
over plain HTTP into site-packages.
"""

import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from pycocoevalcap.meteor import meteor
from pycocoevalcap.spice import spice

from gnbias.base.errors import GnbiasError, InputError, first_line
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json

METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
_METEOR_START_SECONDS = 300  # it takes ten on an idle machine
# A usual caption takes a millisecond. METEOR is stopped once it is this far behind one a second.
METEOR_DELAY_SECONDS = 30
_JAVA_OPTIONS = ["-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
# Left to find its paraphrases itself, METEOR fails on a space in their path.
_METEOR_OPTIONS = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", "paraphrase-en.gz"]
SPICE_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")  # the user's
_SPICE_CLASS = "edu.anu.spice.SpiceScorer"
_SPICE_START_SECONDS = 600
_SPICE_SECONDS_A_CASE = 2


class ScoredCaption(NamedTuple):
    """One image's caption, and what it is scored against."""

    caption: str
    references: tuple[str, ...]


class JavaError(GnbiasError):
    """Its message is the cause alone."""


def _java_command(*arguments: object) -> list[str]:
    java = shutil.which("java")
    if java is None:
        raise JavaError("java is not on the PATH")
    return [java, *map(str, arguments)]


def run_java(arguments: Sequence[object], *, text: str = "", seconds: float) -> str:
    """What the program prints, given `text` as its input."""
    try:
        result = subprocess.run(
            _java_command(*arguments),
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
        raise JavaError(_cause_in(result.stderr))
    return result.stdout


def _cause_in(errors: str) -> str:
    """The exception in what Java wrote to standard error, or else the start of that."""
    named = (line for line in errors.splitlines() if "Exception" in line or "Error" in line)
    return " ".join(next(named, errors).split())[:200].rstrip(".") or "Java ended with no message"


class Meteor:
    """Cases are aligned in the background, while the other scorers run."""

    def __init__(self, errors: IO[bytes]) -> None:
        self.failure: str | None = None  # its cause; there are no more scores after one
        self._errors = errors
        self._statistics: dict[ScoredCaption, str] = {}
        self._line = ThreadPoolExecutor(1)  # Java answers in order, so questions wait in one line
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._process: subprocess.Popen[str] | None = None
        try:
            self._process = subprocess.Popen(
                _java_command(*_JAVA_OPTIONS, "-jar", METEOR_JAR, *_METEOR_OPTIONS),
                cwd=METEOR_JAR.with_name("data"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
            )
        except (JavaError, OSError) as error:
            self.failure = first_line(error)
            return
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()
        self._line.submit(self._ask, ["SCORE ||| a ||| a"], 1, _METEOR_START_SECONDS)

    def begin(self, cases: Iterable[ScoredCaption]) -> None:
        self._line.submit(self._align, list(cases))

    def score(self, cases: Sequence[ScoredCaption]) -> float | None:
        """Of the whole, which is no mean of the cases'. None after a failure."""
        with suppress(JavaError):
            return self._line.submit(self._score, cases).result()
        return None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _align(self, cases: Sequence[ScoredCaption]) -> None:
        new = [case for case in dict.fromkeys(cases) if case not in self._statistics]
        lines = [
            " ||| ".join(text.replace("|", " ") for text in ("SCORE", *references, caption))
            for caption, references in new
        ]
        self._statistics.update(
            zip(new, self._ask(lines, len(new), METEOR_DELAY_SECONDS), strict=True)
        )

    def _score(self, cases: Sequence[ScoredCaption]) -> float:
        self._align(cases)
        line = " ||| ".join(["EVAL", *(self._statistics[case] for case in cases)])
        return float(self._ask([line], len(cases) + 1, _METEOR_START_SECONDS)[-1])

    def _ask(self, lines: Sequence[str], answers: int, delay: float) -> list[str]:
        if self.failure:
            raise JavaError(self.failure)
        # In a thread, since a Java that has stopped reading would block it for good.
        threading.Thread(target=self._write, args=(lines,), daemon=True).start()
        try:
            replies, deadline = [], time.monotonic() + delay
            for _ in range(answers):
                replies.append(self._reply(max(deadline - time.monotonic(), 0)))
                deadline = min(deadline + 1, time.monotonic() + delay)
            return replies
        except JavaError as error:
            self.failure = str(error)
            self.close()
            raise

    def _reply(self, seconds: float) -> str:
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise JavaError("it took too long, as it does on very long captions") from None
        if not reply[:1].isdigit():  # Java prints some of its errors here
            self._errors.seek(0)
            raise JavaError(_cause_in(self._errors.read(2000).decode(errors="replace") + reply))
        return reply

    def _write(self, lines: Sequence[str]) -> None:
        assert self._process is not None and self._process.stdin is not None  # noqa: PT018
        with suppress(OSError, ValueError):  # the missing answers tell of it
            self._process.stdin.write("".join(f"{line}\n" for line in lines))
            self._process.stdin.flush()

    def _listen(self, stdout: IO[str]) -> None:
        for line in stdout:
            self._replies.put(line.strip())
        self._replies.put("")


@contextmanager
def started_meteor() -> Iterator[Meteor]:
    """It takes some seconds to load, so start it early."""
    with tempfile.TemporaryFile() as errors:
        started = Meteor(errors)
        try:
            yield started
        finally:
            started.close()


def require_spice(folder: Path) -> None:
    for name in SPICE_JARS:
        if not (folder / name).is_file():
            raise InputError(f"{folder}: SPICE needs {name} in this folder")


def spice_by_case(cases: Sequence[ScoredCaption], folder: Path) -> dict[ScoredCaption, float]:
    own = Path(spice.__file__).parent
    jars = [
        own / spice.SPICE_JAR,
        own / "lib" / "*",
        *(folder.resolve() / name for name in SPICE_JARS),
    ]
    distinct = list(dict.fromkeys(cases))
    with tempfile.TemporaryDirectory() as scratch:
        asked, scored = Path(scratch, "in.json"), Path(scratch, "out.json")
        entries = [
            {"image_id": n, "test": c.caption, "refs": c.references} for n, c in enumerate(distinct)
        ]
        write_json(asked, entries)
        java = ["-Xmx8G", "-cp", os.pathsep.join(map(str, jars)), _SPICE_CLASS]
        seconds = _SPICE_START_SECONDS + _SPICE_SECONDS_A_CASE * len(distinct)
        run_java([*java, asked, "-out", scored, "-silent"], seconds=seconds)
        if not scored.is_file():
            raise JavaError("it wrote no scores")
        return {
            distinct[int(each["image_id"])]: float(each["scores"]["All"]["f"] or 0)
            for each in read_json(scored)
        }
