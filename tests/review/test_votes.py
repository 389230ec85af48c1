import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.review.queue import latest_votes, next_items, progress, send_to_review
from gnbias.review.status import review_status
from gnbias.review.votes import Vote, cast_votes


def queue(database, reviewer="a", **options):
    return [item.image_id for item in next_items(database, reviewer, limit=9, **options)]


def vote(database, item, *labels, reviewer="a"):
    cast_votes(database, reviewer, [Vote(uuid4().hex, item.id, label) for label in labels])


def rows(database):
    with closing(sqlite3.connect(database.path)) as connection:
        return connection.execute("SELECT answer, created_at FROM votes ORDER BY id").fetchall()


@pytest.fixture
def item(database):
    return next_items(database, "a", limit=1)[0]


def test_conflicts_come_first_unless_an_image_is_sent(database, item):
    assert queue(database) == [2, 3, 4]
    assert queue(database, exclude=[item.id]) == [3, 4]
    assert [send_to_review(database, 1), send_to_review(database, 1)] == [True, False]
    assert queue(database) == [1, 2, 3, 4]
    with pytest.raises(InputError, match="image 5 is not loaded, or shows no person"):
        send_to_review(database, 5)


def test_a_vote_moves_only_its_reviewers_queue(database, item):
    vote(database, item, Label.MALE, reviewer="Élan  One")
    assert queue(database, " élan one") == [3, 4]
    assert progress(database, "ÉLAN ONE") == (1, 3)
    assert queue(database, "b") == [2, 3, 4]


def test_undo_is_a_new_row_and_brings_the_item_back(database, item):
    vote(database, item, Label.MALE, None)
    assert [answer for answer, _ in rows(database)] == ["male", "undone"]
    assert datetime.fromisoformat(rows(database)[0][1]) <= datetime.now(UTC)
    assert queue(database) == [2, 3, 4]
    assert review_status(database).votes == 0


def test_the_latest_vote_stands(database, item):
    vote(database, item, Label.MALE, Label.FEMALE, Label.MALE)
    assert latest_votes(database, "a", limit=5) == [(item, Label.MALE)]


def test_a_resent_vote_counts_once_and_does_not_outlive_its_undo(database, item):
    first = Vote("token-1", item.id, Label.MALE)
    cast_votes(database, "a", [first, Vote("token-2", item.id, None), first])
    assert len(rows(database)) == 2
    assert latest_votes(database, "a", limit=5) == []


@pytest.mark.parametrize("statement", ["DELETE FROM votes", "UPDATE votes SET answer = 'female'"])
def test_sqlite_itself_keeps_votes_append_only(database, item, statement):
    vote(database, item, Label.MALE)
    with (
        closing(sqlite3.connect(database.path)) as connection,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        connection.execute(statement)


def test_a_faulty_batch_stores_nothing(database, item):
    with pytest.raises(InputError, match="not in this database"):
        cast_votes(database, "a", [Vote("x", item.id, Label.MALE), Vote("y", 999, Label.MALE)])
    for name in ("  ", "n" * 81, "a\0b"):
        with pytest.raises(InputError, match="name"):
            vote(database, item, Label.MALE, reviewer=name)
    assert rows(database) == []


def test_reviewers_can_vote_at_once(database, item):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: vote(database, item, Label.FEMALE, reviewer=f"r{n}"), range(40)))
    assert review_status(database).votes == 40
