"""Progress for long work. It goes to standard error, which keeps `--json` output clean."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, *, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a bar and the time left once the work has taken a second."""
    # A log file gets a line every half minute, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    yield from tqdm(items, description, total, leave=False, delay=1, mininterval=interval)
