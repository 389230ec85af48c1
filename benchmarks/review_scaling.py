"""The cost of the next item and of a vote at 1,000,000 simulated votes, against that at 10,000.

    python -m benchmarks.review_scaling

Two shapes of study: most of it finished by a crowd, and one reviewer far ahead of everybody else.
"""

import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks.harness import report
from gnbias.base.labels import Answer
from gnbias.review.database import Database
from gnbias.review.leases import hand_out
from gnbias.review.reviewers import by_name
from gnbias.review.votes import Vote, cast_votes

_SIZES = (10_000, 1_000_000)
_ROUNDS = 300
_REVIEWERS = 50


def simulate(database: Database, votes: int, votes_an_item: int) -> None:
    done = votes // votes_an_item
    voter = "1" if votes_an_item == 1 else f"1 + (item_id + turn.id) % {_REVIEWERS}"
    with closing(sqlite3.connect(database.path)) as connection:
        connection.executescript(f"""
            BEGIN;
            CREATE TEMP TABLE n AS WITH RECURSIVE up(id) AS (
                SELECT 1 UNION ALL SELECT id + 1 FROM up LIMIT {done * 3 // 2}) SELECT id FROM up;
            INSERT INTO images (id, name, file_name, split, captions)
                SELECT id, id, '', 'train', '[]' FROM n;
            INSERT INTO items SELECT id, id, 1, '[0,0,1,1]', '[0,0,1,1]', 'male', 1, 1 FROM n;
            INSERT INTO tasks
                SELECT id, 'sample', 1, id, 3 - {votes_an_item} * (id <= {done}) FROM n;
            INSERT INTO reviewers (id, name, name_key) SELECT id, id, id FROM n LIMIT {_REVIEWERS};
            INSERT INTO votes (token, item_id, reviewer_id, answer, source, created_at)
                SELECT hex(randomblob(16)), item_id, {voter}, 'male', 'page', '' FROM tasks,
                (SELECT id FROM n LIMIT {votes_an_item}) AS turn WHERE item_id <= {done};
            INSERT INTO ballots SELECT item_id, reviewer_id, id, id, answer, 1 FROM votes;
            COMMIT;
        """)


def one_round(database: Database) -> tuple[float, float]:
    reviewer, start = by_name(database, "1"), time.perf_counter()
    [item] = hand_out(database, reviewer, count=1).items
    between = time.perf_counter()
    vote = Vote(token=uuid4().hex, item=item.id, image=item.image, answer=Answer.MALE)
    cast_votes(database, reviewer, [vote])
    return between - start, time.perf_counter() - between


def main() -> None:
    figures = {}
    for shape, votes_an_item in (("crowd", 3), ("one_far_ahead", 1)):
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            small, large = (
                stack.enter_context(closing(Database(Path(scratch, str(size))))) for size in _SIZES
            )
            for database, size in zip((small, large), _SIZES, strict=True):
                simulate(database, size, votes_an_item)
            # In turns, so that both meet the same noise.
            rounds = [(*one_round(small), *one_round(large)) for _ in range(_ROUNDS)]
        next_small, vote_small, next_large, vote_large = map(median, zip(*rounds, strict=True))
        figures[shape] = {
            "next_item_ms": [1000 * next_small, 1000 * next_large],
            "next_item_ratio": next_large / next_small,
            "vote_ms": [1000 * vote_small, 1000 * vote_large],
            "vote_ratio": vote_large / vote_small,
        }
    report({"votes": _SIZES, **figures})


if __name__ == "__main__":
    main()
