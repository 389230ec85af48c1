"""What keeps the store up to date, in a thread of its own, from the start to the shutdown."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from gnbias.base.errors import first_line
from gnbias.hosting.stores import Store
from gnbias.review.database import Database

log = logging.getLogger(__name__)


class Sync(ABC):
    def __init__(self, store: Store) -> None:
        self.store = store
        self.is_failing = False
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, database: Database) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep, args=(database,), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Returns after a last round."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    @abstractmethod
    def _keep(self, database: Database) -> None: ...

    def _rounds(self) -> Iterator[bool]:
        """With a pause between them. Each says whether it is the last."""
        while not self._stopping.is_set():
            yield False
            self._stopping.wait(self.store.seconds_between_copies)
        yield True


def succeeds(step: Callable[[Database], None], database: Database, failure: str) -> bool:
    try:
        step(database)
    except Exception as error:  # the hub's client has errors of every kind
        log.error("%s: %s", failure, first_line(error))
        return False
    return True
