"""Open, migrate and copy the review database, and own its transactions."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Executable, create_engine, event, inspect, select
from sqlalchemy.exc import DatabaseError, IntegrityError

from gnbias.base.errors import GnbiasError, InputError, NewerFormatError
from gnbias.base.outputs import replacing
from gnbias.base.paths import shipped
from gnbias.review import schema

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
_WAIT_FOR_WRITER_SECONDS = 120
_MIGRATING = threading.Lock()  # Alembic keeps its state in module globals


class StorageError(GnbiasError):
    """SQLite could not read or write: a damaged file, a full disk, a lock held too long."""


class DamagedError(StorageError):
    """The file is not a sound database."""


class Database:
    def __init__(self, path: Path, *, back_up_first: bool = True) -> None:
        """Open the file, creating it and its folder if need be, and migrate an older one."""
        self.path = path
        self.was_created = not path.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path.resolve())),
            connect_args={"timeout": _WAIT_FOR_WRITER_SECONDS},
            isolation_level="AUTOCOMMIT",  # transactions are begun by hand, to pick their kind
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's waiting writers poll, so among many one may never get a turn.
        self._one_writer = threading.Lock()
        try:
            self._migrate(back_up_first)
        except BaseException:
            self.close()
            raise

    @property
    def id(self) -> str:
        """Read each time, since a restore can put another study under a running app."""
        return str(self.first(select(schema.study.c.id)).id)

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view, which blocks no writer."""
        return self._transaction("BEGIN")

    def read(
        self, reader: Callable[Concatenate[Connection, P], T], *values: P.args, **more: P.kwargs
    ) -> T:
        with self.reading() as connection:
            return reader(connection, *values, **more)

    def rows(self, query: Executable, **parameters: object) -> Sequence[Any]:
        return self.read(lambda connection: connection.execute(query, parameters).all())

    def first(self, query: Executable, **parameters: object) -> Any:
        """The first row, or None."""
        return self.read(lambda connection: connection.execute(query, parameters).first())

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All or nothing. The lock is taken first: SQLite cannot wait to upgrade a reader's."""
        with self._one_writer, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise StorageError(f"{self.path}: {error.orig}") from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._connection() as connection:
            connection.exec_driver_sql(begin)
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                connection.connection.rollback()
                raise

    def _migrate(self, back_up_first: bool) -> None:
        from alembic import command  # here, so that the app's first page comes sooner
        from alembic.config import Config
        from alembic.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(shipped("db/migrations")).replace("%", "%%"))
        scripts = ScriptDirectory.from_config(config)
        with self.reading() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
            tables = inspect(connection).get_table_names()
        if tables and not (revision and "votes" in tables):
            raise InputError(f"{self.path}: not a gnbias database")
        if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
            raise NewerFormatError(self.path, revision)
        with self._connection() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if revision == scripts.get_current_head():
            return
        with _MIGRATING, self.writing() as connection:
            if revision and back_up_first:
                copy = name_beside(self.path, f"format-{revision}")
                copy_checked(self.path, copy)
                log.info("Upgrading %s; it was first copied to %s", self.path, copy)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")  # a committed vote survives a power cut
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache


def name_beside(path: Path, why: str) -> Path:
    return path.with_name(f"{path.name}.{why}.{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.backup")


def copy_checked(source: Path, target: Path) -> None:
    """Also of a database in use. `target` appears only if the copy passes SQLite's checks."""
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
