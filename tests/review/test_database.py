import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gnbias.base.errors import GnbiasError, NewerFormatError
from gnbias.review.database import Database
from gnbias.review.schema import metadata


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def test_the_migrations_build_the_schema(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_keeps_its_id_and_any_path_will_do(tmp_path):
    path = tmp_path / "new folder" / "100% é?.sqlite"
    with closing(Database(path)) as first, closing(Database(path)) as second:
        assert (first.was_created, second.was_created) == (True, False)
        assert first.id == second.id
    assert path.is_file()


def test_a_newer_database_is_refused_untouched(database):
    database.close()
    execute(database.path, "UPDATE alembic_version SET version_num = '9999'")
    before = database.path.read_bytes()
    with pytest.raises(NewerFormatError, match="9999"):
        Database(database.path)
    assert database.path.read_bytes() == before


def test_other_files_are_refused_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes, which are no database\n" * 9)
    execute(tmp_path / "other.db", "CREATE TABLE recipes (name)")
    for name, cause in [("notes.txt", "not a database"), ("other.db", "not a gnbias database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(GnbiasError, match=f"{name}: .*{cause}"):
            Database(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
