import sqlite3
from contextlib import closing

import pytest

from gnbias.base.errors import GnbiasError
from gnbias.review.backup import back_up, restore
from gnbias.review.database import Database
from gnbias.review.reviewers import by_invitation, invite, revoke
from gnbias.review.status import review_status
from tests.review.support import sql, vote
from tests.support import gnbias


@pytest.fixture
def backup(database, tmp_path):
    vote(database, "a", 2, "male")
    assert back_up(database, tmp_path / "copy.sqlite") == 1
    vote(database, "a", 3, "female")
    return tmp_path / "copy.sqlite"


def test_a_live_study_is_restored_and_what_it_held_is_kept(database, backup):
    assert [path.name for path in backup.parent.glob("copy*")] == ["copy.sqlite"]
    restored = restore(backup, database.path)
    assert review_status(database).votes == restored.votes == 1
    assert sql(restored.previous, "SELECT count(*) FROM votes") == [(2,)]
    assert vote(database, "a", 3, "male") == "stored"
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(database.path, "DELETE FROM votes")


def test_a_restore_says_whose_links_it_brings_back_and_ends(database, tmp_path):
    revoked, _, _ = (invite(database, name) for name in "abc")
    back_up(database, tmp_path / "copy")
    revoke(database, "a")
    invite(database, "b")
    invite(database, "d")
    said = gnbias("review", "restore", tmp_path / "copy", "--db", database.path).stdout
    assert "revoked or replaced them: a, b." in said
    assert "no longer work: b, d." in said
    assert by_invitation(database, revoked).name == "a"


def test_a_backup_replaces_a_ruined_or_missing_database(backup, tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(GnbiasError, match="notes: not a database"):
        restore(backup, tmp_path / "notes")
    (tmp_path / "ruined").write_bytes(ruined := backup.read_bytes()[:20_000])
    assert restore(backup, tmp_path / "ruined").previous.read_bytes() == ruined
    assert restore(backup, tmp_path / "new/db").previous is None
    for path in ("ruined", "new/db"):
        with closing(Database(tmp_path / path)) as database:
            assert review_status(database).votes == 1


def damage(path):
    content = path.read_bytes()
    path.write_bytes(content[:8192] + b"\xff" * 16384 + content[24576:])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (damage, "damaged|malformed"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "malformed"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("image_id,label\n" * 99), "not a database"),
        (lambda path: sql(path, "DELETE FROM items"), "stray rows"),
        (lambda path: sql(path, "UPDATE alembic_version SET version_num = '99'"), "newer gnbias"),
        (lambda path: path.unlink(), "no such file"),
    ],
)
def test_a_bad_backup_changes_nothing(database, backup, spoil, cause):
    spoil(backup)
    with pytest.raises(GnbiasError, match=f"copy.sqlite: .*({cause})"):
        restore(backup, database.path)
    assert review_status(database).votes == 2


def test_a_backup_overwrites_nothing(database, backup):
    with pytest.raises(GnbiasError, match="already exists"):
        back_up(database, backup)
