"""METEOR, from pycocoevalcap's jar. Its own wrapper hangs for good after any error."""

import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pycocoevalcap.meteor import meteor

from gnbias.base.errors import first_line
from gnbias.evaluation.java import JavaError, cause_in, java_command
from gnbias.evaluation.quality import Case

JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
START_SECONDS = 300  # it takes ten on an idle machine
# A usual caption takes a millisecond. METEOR is stopped once it is this far behind one a second.
DELAY_SECONDS = 30
_JAVA_OPTIONS = ["-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
# Left to find its paraphrases itself, METEOR fails on a space in their path.
_OPTIONS = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", "paraphrase-en.gz"]


class Meteor:
    """Cases are aligned in the background, while the other scorers run."""

    def __init__(self, errors: IO[bytes]) -> None:
        self.failure: str | None = None  # its cause; there are no more scores after one
        self._errors = errors
        self._statistics: dict[Case, str] = {}
        self._line = ThreadPoolExecutor(1)  # Java answers in order, so questions wait in one line
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._process: subprocess.Popen[str] | None = None
        try:
            self._process = subprocess.Popen(
                java_command(*_JAVA_OPTIONS, "-jar", JAR, *_OPTIONS),
                cwd=JAR.with_name("data"),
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
        self._line.submit(self._ask, ["SCORE ||| a ||| a"], 1, START_SECONDS)

    def begin(self, cases: Iterable[Case]) -> None:
        self._line.submit(self._align, list(cases))

    def score(self, cases: Sequence[Case]) -> float | None:
        """Of the whole, which is no mean of the cases'. None after a failure."""
        with suppress(JavaError):
            return self._line.submit(self._score, cases).result()
        return None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _align(self, cases: Sequence[Case]) -> None:
        new = [case for case in dict.fromkeys(cases) if case not in self._statistics]
        lines = [
            " ||| ".join(text.replace("|", " ") for text in ("SCORE", *references, caption))
            for caption, references in new
        ]
        self._statistics.update(zip(new, self._ask(lines, len(new), DELAY_SECONDS), strict=True))

    def _score(self, cases: Sequence[Case]) -> float:
        self._align(cases)
        line = " ||| ".join(["EVAL", *(self._statistics[case] for case in cases)])
        return float(self._ask([line], len(cases) + 1, START_SECONDS)[-1])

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
            raise JavaError(cause_in(self._errors.read(2000).decode(errors="replace") + reply))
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
