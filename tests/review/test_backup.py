import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from gnbias.base.errors import GnbiasError
from gnbias.data.captions.reading import read_dataset
from gnbias.review.backup import back_up, restore
from gnbias.review.database import Database
from gnbias.review.loading import default_source, load_for_review
from gnbias.review.reviewers import by_invitation, invite, revoke
from gnbias.review.status import review_status
from tests.release.support import run
from tests.review.support import rule_on, show_captions, sql, take, vote
from tests.support import MAN, WOMAN, command, write_coco


@pytest.fixture
def backup(database, tmp_path):
    vote(database, "a", 2, "male")
    assert back_up(database, tmp_path / "copy.sqlite") == 1
    vote(database, "a", 3, "female")
    return tmp_path / "copy.sqlite"


def test_a_live_study_is_restored_and_what_it_held_is_kept(database, backup):
    assert [path.name for path in backup.parent.glob("copy*")] == ["copy.sqlite"]
    restored = restore(backup, database.path, may_drop=True)
    assert review_status(database).votes == restored.votes == 1
    assert sql(restored.previous, "SELECT count(*) FROM votes") == [(2,)]
    assert vote(database, "a", 3, "male") == "stored"
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(database.path, "DELETE FROM votes")


def test_a_restore_names_what_it_would_drop_and_a_merge_brings_that_back(database, backup):
    vote(database, "b", 2, "male", "female")
    rule_on(database, "lead", 4, "male")
    before, options = review_status(database), [backup, "--db", database.path]
    said = run("review", "restore", *options, status=1).err
    assert "would drop 3 votes (b 2, a 1) and 1 ruling (lead 1)" in said
    assert "add --yes" in said
    assert (review_status(database), list(backup.parent.glob("*replaced*"))) == (before, [])
    assert sql(database.path, "SELECT restored_at FROM study") == [(None,)]

    assert "Dropped 3 votes (b 2, a 1)" in run("review", "restore", *options, "--yes").out
    assert review_status(database).votes == 1
    assert sql(database.path, "SELECT restored_at > '2020' FROM study") == [(1,)]
    [previous] = backup.parent.glob("*replaced*")
    content = previous.read_bytes()
    assert "Votes added: 3." in run("review", "merge", previous, "--db", database.path).out
    assert (review_status(database), previous.read_bytes()) == (before, content)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
@pytest.mark.parametrize(("typed", "status", "votes"), [(b"\n", 1, 2), (b"y\n", 0, 1)])
def test_at_a_terminal_a_restore_goes_on_only_after_a_yes(database, backup, typed, status, votes):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    arguments = command("review", "restore", backup, "--db", database.path)
    done = subprocess.run(arguments, stdin=terminal, capture_output=True, timeout=60, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert b"would drop 1 vote (a 1)" in done.stderr
    assert (done.returncode, review_status(database).votes) == (status, votes)


def test_a_restore_keeps_what_was_seen_also_by_and_of_those_who_came_later(
    database, backup, tmp_path
):
    later = write_coco(tmp_path / "later", {7: {"captions": [MAN, WOMAN]}})
    load_for_review(database, read_dataset(later))
    show_captions(database, "a", 4)
    show_captions(database, "b", 2, 7)
    restore(backup, database.path, may_drop=True)
    assert (sorted(take(database, "a")), sorted(take(database, "b"))) == ([3, 7], [3, 4])
    assert vote(database, "b", 7, "male") == "not_blind"


def test_a_restore_keeps_the_place_that_a_data_set_has_moved_to(database, backup, tiny_coco):
    moved = tiny_coco.rename(tiny_coco.with_name("moved"))
    load_for_review(database, read_dataset(moved))
    restore(backup, database.path, may_drop=True)
    assert default_source(database.path).path == moved.resolve()


def test_a_restore_brings_no_ended_link_back_and_names_those_that_it_ends(database, tmp_path):
    codes = [invite(database, name) for name in "abc"]
    back_up(database, tmp_path / "copy")
    time.sleep(0.002)  # times are stored in milliseconds
    revoke(database, "a")
    codes += [invite(database, "b"), invite(database, "d")]
    said = run("review", "restore", tmp_path / "copy", "--db", database.path).out
    assert "These reviewers' links no longer work: d." in said
    signed_in = [by_invitation(database, code) for code in codes]
    assert [each and each.name for each in signed_in] == [None, None, "c", "b", None]


def test_another_studys_backup_is_not_merged_and_would_drop_every_vote(database, backup, tmp_path):
    Database(other := tmp_path / "other").close()
    options = [other, "--db", database.path]
    assert "other: it holds another study" in run("review", "merge", *options, status=1).err
    assert "would drop 2 votes (a 2)" in run("review", "restore", *options, status=1).err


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
        assert sql(tmp_path / path, "SELECT restored_at > '2020' FROM study") == [(1,)]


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
