"""Work in threads. Pillow, hashlib and torch let other threads run while they compute."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 16  # more would only wait for Python's lock


def ahead(function: Callable[[T], R], items: Iterable[T], threads: int = 0) -> Iterator[R]:
    """Like `map`, but the next few results are made meanwhile, by default on every core."""
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    pool, pending = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
