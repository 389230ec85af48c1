"""Back up and restore a study while it runs."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from gnbias.base.errors import GnbiasError, InputError
from gnbias.review import schema
from gnbias.review.crowd import LinkState
from gnbias.review.database import DamagedError, Database, copy_checked, name_beside

# Each gives a name, and what has to be equal for two databases to agree about it.
_LINKS = "SELECT name, invitation_hash FROM reviewers WHERE invitation_hash IS NOT NULL"
_EXCLUDED = "SELECT name FROM reviewers WHERE exclusion IS NOT NULL"
_CROWD_LINKS = f"""
    SELECT name, code, 'admits' FROM crowd_links WHERE state = '{LinkState.OPEN}' UNION
    SELECT name, code, 'gives work' FROM crowd_links WHERE state != '{LinkState.REVOKED}'"""


@dataclass(frozen=True)
class Restored:
    votes: int
    previous: Path | None  # where the replaced database was put
    links_back: list[str]  # whose link works again, though it may have been revoked or replaced
    links_ended: list[str]  # whose latest link the backup does not have
    crowd_links_back: list[str]  # these were closed or revoked, and are less so now
    crowd_links_ended: list[str]  # the backup does not have them, or has them ended
    included: list[str]  # reviewers who were excluded, and no longer are
    excluded: list[str]  # and the reverse


def back_up(database: Database, out: Path) -> int:
    """Returns how many rows of votes the copy holds."""
    if out.exists():
        raise InputError(f"{out}: already exists; name a new file")
    copy_checked(database.path, out)
    return _vote_count(out)


def restore(backup: Path, path: Path) -> Restored:
    """Make the database at `path` what the backup holds, and keep what was there beside it."""
    if not backup.is_file():
        raise InputError(f"{backup}: no such file")
    if path.exists() and backup.samefile(path):
        raise InputError(f"{backup}: this is the database itself")
    if path.exists() and not _is_sqlite(path):
        raise InputError(f"{path}: not a database; name another --db, or move this away first")
    with tempfile.TemporaryDirectory() as folder:
        current = _in_current_format(backup, Path(folder) / "backup.sqlite")
        before = None
        previous = name_beside(path, "replaced") if path.exists() else None
        if previous and _is_sound(path, Path(folder) / "probe.sqlite"):
            # One lock over both steps, so that every vote is in the one file or the other.
            with closing(Database(path)) as database, database.writing() as connection:
                copy_checked(path, previous)
                before = previous
                _replace_rows(connection, current)
        else:
            for suffix in ("", "-wal", "-shm"):
                if (file := Path(f"{path}{suffix}")).exists():
                    file.rename(f"{previous or name_beside(path, 'replaced')}{suffix}")
            copy_checked(current, path)
        return Restored(
            _vote_count(current),
            previous,
            links_back=_only_in(current, before, _LINKS),
            links_ended=_only_in(before, current, _LINKS),
            crowd_links_back=_only_in(current, before, _CROWD_LINKS),
            crowd_links_ended=_only_in(before, current, _CROWD_LINKS),
            included=_only_in(before, current, _EXCLUDED),
            excluded=_only_in(current, before, _EXCLUDED),
        )


def _in_current_format(backup: Path, copy: Path) -> Path:
    if backup.stat().st_size == 0:
        raise InputError(f"{backup}: the file is empty")
    copy_checked(backup, copy)
    try:
        Database(copy, back_up_first=False).close()
    except GnbiasError as error:
        raise InputError(str(error).replace(str(copy), str(backup))) from None
    return copy


def _is_sqlite(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return b"SQLite format 3".startswith(file.read(15))


def _is_sound(path: Path, probe: Path) -> bool:
    try:
        copy_checked(path, probe)
    except DamagedError:
        return False
    return True


def _replace_rows(connection: Connection, source: Path) -> None:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
    triggers = connection.exec_driver_sql(query).all()
    for name, _ in triggers:
        connection.exec_driver_sql(f'DROP TRIGGER "{name}"')
    for table in reversed(schema.metadata.sorted_tables):
        connection.execute(table.delete())
    with closing(sqlite3.connect(source)) as backup:
        for table in schema.metadata.sorted_tables:
            columns = ", ".join(f'"{column.name}"' for column in table.c)
            slots = ", ".join("?" for _ in table.c)
            rows = backup.execute(f"SELECT {columns} FROM {table.name}")
            while chunk := rows.fetchmany(10_000):
                insert = f"INSERT INTO {table.name} ({columns}) VALUES ({slots})"
                connection.exec_driver_sql(insert, chunk)
    for _, definition in triggers:
        connection.exec_driver_sql(definition)


def _vote_count(path: Path) -> int:
    with closing(sqlite3.connect(path)) as connection:
        return int(connection.execute("SELECT count(*) FROM votes").fetchone()[0])


def _only_in(one: Path | None, other: Path | None, query: str) -> list[str]:
    return sorted({row[0] for row in _rows(one, query) - _rows(other, query)})


def _rows(path: Path | None, query: str) -> set[tuple[str, ...]]:
    if path is None:
        return set()
    with closing(sqlite3.connect(path)) as connection:
        return set(connection.execute(query))
