from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from gnbias.base.errors import GnbiasError, NewerFormatError
from gnbias.base.paths import shipped
from gnbias.review.database import Database
from gnbias.review.schema import metadata
from gnbias.review.status import review_status
from tests.review.support import sql, take


def test_the_migrations_build_the_schema(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_commit_reaches_the_disk_itself(database):
    with database.reading() as connection:
        settings = (
            connection.exec_driver_sql(f"PRAGMA {n}").scalar() for n in ("synchronous", "fullfsync")
        )
        assert list(settings) == [2, 1]


def test_a_database_keeps_its_id_and_any_path_will_do(tmp_path):
    path = tmp_path / "new folder" / "100% é?.sqlite"
    with closing(Database(path)) as first, closing(Database(path)) as second:
        assert (first.was_created, second.was_created) == (True, False)
        assert first.id == second.id
    assert path.is_file()


def test_a_newer_database_is_refused_untouched(database):
    database.close()
    sql(database.path, "UPDATE alembic_version SET version_num = '9999'")
    before = database.path.read_bytes()
    with pytest.raises(NewerFormatError, match="9999"):
        Database(database.path)
    assert database.path.read_bytes() == before


def test_other_files_are_refused_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes, which are no database\n" * 9)
    sql(tmp_path / "other.db", "CREATE TABLE recipes (name)")
    for name, cause in [("notes.txt", "not a database"), ("other.db", "not a gnbias database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(GnbiasError, match=f"{name}: .*{cause}"):
            Database(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_first_format_database_is_copied_and_then_migrated_whole(tmp_path):
    path, config = tmp_path / "old.sqlite", Config()
    config.set_main_option("script_location", str(shipped("db/migrations")))
    with create_engine(f"sqlite:///{path}").begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
    for rows in [
        "images VALUES (7, '7.jpg', 'train', '[]'), (8, '8.jpg', 'val', '[]')",
        "items SELECT id - 6, id, 1, '[0,0,1,1]', '[0,0,1,1]', NULL FROM images",
        "queue VALUES (1, 'conflict', 1, 5), (2, 'too_small', 3, 9), (2, 'sent', 0, 9)",
        "reviewers VALUES (1, 'a', 'a')",
        "votes SELECT column1, column1, column2, 1, column3, 'page', '2026-01-01' FROM "
        "(VALUES (1, 1, 'male'), (2, 1, 'female'), (3, 2, 'male'), (4, 2, 'undone'))",
    ]:
        sql(path, f"INSERT INTO {rows}")
    with closing(Database(path)) as database:
        status = review_status(database)
        assert (status.labels["female"], status.lacking, status.reasons["sent"]) == (1, 5, 1)
        assert (take(database, "a"), take(database, "b")) == ([8], [8, 7])
    assert sql(path, "SELECT count(*) FROM votes") == [(4,)]
    [copy] = tmp_path.glob("old.sqlite.format-0001.*.backup")
    assert sql(copy, "SELECT * FROM alembic_version") == [("0001",)]
