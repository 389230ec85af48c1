"""Keep a study alive on a disk that gets wiped: restore it at the start, and copy it out often.

No copy is ever overwritten, and nothing is copied while the store holds another study.
"""

import gzip
import logging
import re
import shutil
import sqlite3
import tempfile
import threading
import zlib
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from gnbias.base.errors import GnbiasError, InputError, first_line
from gnbias.hosting.stores import Store
from gnbias.review.backup import restore, vote_tokens
from gnbias.review.database import Database
from gnbias.review.snapshot import DamagedError, copy_checked

log = logging.getLogger(__name__)

_COPIES_KEPT = 5
_NAME = re.compile(r"gnbias-\d{8}-\d{6}-\d{6}-[0-9a-f]+\.sqlite\.gz")


class Keeper:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.is_failing = False
        self._own: list[str] = []  # oldest first; a copy by another process is never dropped
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def restore(self, path: Path) -> None:
        """Returns only if the database is in place, or the store is known to hold no study."""
        copies = self._copies()
        with tempfile.TemporaryDirectory() as folder:
            newest = Path(folder, "copy")
            if copies and not any(self._fetched(name, newest) for name in reversed(copies)):
                raise DamagedError("every stored copy of the study is damaged")
            if copies and not path.exists():
                log.info("Restored %d votes", restore(newest, path).votes)
            elif copies and (lacking := len(vote_tokens(newest) - vote_tokens(path))):
                raise InputError(
                    f"{path} lacks {lacking:,} votes that the store has; move one of the two away"
                )
        self._own = copies

    def start(self, database: Database) -> None:
        self._thread = threading.Thread(target=self._keep, args=(database,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Make a last copy."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def copy(self, database: Database) -> None:
        study, there = database.id, self._copies()
        if any(study not in name for name in there):
            raise InputError("the store holds another study; move that one away first")
        name = f"gnbias-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{study}.sqlite.gz"
        dropping = self._own[: 1 - _COPIES_KEPT]
        with tempfile.TemporaryDirectory() as folder:
            plain, packed = Path(folder, "copy"), Path(folder, name)
            copy_checked(database.path, plain)
            with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as out:
                shutil.copyfileobj(source, out)
            self.store.put(name, packed, dropping=[each for each in dropping if each in there])
        self._own = [*self._own[len(dropping) :], name]

    def _copies(self) -> list[str]:
        return sorted(filter(_NAME.fullmatch, self.store.names()))

    def _fetched(self, name: str, target: Path) -> bool:
        """False for a damaged copy. One that cannot be fetched raises, and is not passed over."""
        packed, plain = target.with_name(name), target.with_name(name.removesuffix(".gz"))
        self.store.get(name, packed)
        try:
            with gzip.open(packed) as source, plain.open("wb") as out:
                shutil.copyfileobj(source, out)
            if not plain.stat().st_size:
                raise EOFError("it is empty")
            copy_checked(plain, target)
        except (gzip.BadGzipFile, EOFError, zlib.error, DamagedError) as error:
            log.error("The copy %s is damaged: %s", name, first_line(error))
            return False
        return True

    def _keep(self, database: Database) -> None:
        copied = None
        with closing(sqlite3.connect(database.path)) as watcher:
            while True:
                is_last = self._stopping.is_set()
                version = watcher.execute("PRAGMA data_version").fetchone()  # moves at each commit
                if version != copied:
                    try:
                        self.copy(database)
                        copied, self.is_failing = version, False
                    except Exception as error:  # the hub's client has errors of every kind
                        cause = error if isinstance(error, GnbiasError) else first_line(error)
                        log.error("The study was not copied out: %s", cause)
                        self.is_failing = True
                if is_last:
                    return
                self._stopping.wait(self.store.seconds_between_copies)
