"""A checked, single-file copy of a database that may be in use."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from gnbias.base.errors import GnbiasError
from gnbias.base.outputs import replacing


class StorageError(GnbiasError):
    """SQLite could not read or write: a damaged file, a full disk, a lock held too long."""


class DamagedError(StorageError):
    """The file is not a sound database."""


def name_beside(path: Path, why: str) -> Path:
    return path.with_name(f"{path.name}.{why}.{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.backup")


def copy_checked(source: Path, target: Path) -> None:
    """`target` appears only if the copy is whole and passes SQLite's own checks."""
    try:
        with (
            replacing(target) as scratch,
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as live,
            closing(sqlite3.connect(scratch)) as copy,
        ):
            copy.execute("PRAGMA fullfsync = ON")
            live.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # so that it needs no -wal file
            [fault] = copy.execute("PRAGMA integrity_check(1)").fetchone()
            if fault != "ok":
                raise DamagedError(f"{source}: the database is damaged: {' '.join(fault.split())}")
            if orphan := copy.execute("PRAGMA foreign_key_check").fetchone():
                raise DamagedError(f"{source}: the database is damaged: {orphan[0]} has stray rows")
    except sqlite3.OperationalError as error:
        raise StorageError(f"{source}: cannot copy it to {target}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise DamagedError(f"{source}: {error}") from None
