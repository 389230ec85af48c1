"""Fifty simulated reviewers vote through the real app, while other processes load and export.

    python -m benchmarks.review_crowd COCO_DIR

The folder needs 7,000 people. The study starts with half, and `review load` brings the rest.
"""

import argparse
import random
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from benchmarks.harness import GNBIAS, Server, report
from gnbias.data.captions.reading import read_dataset
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review

_REVIEWERS = 50
_VOTES = 20_000
_ANSWERS = ["male", "female", "indeterminate"]


class Crowd:
    def __init__(self, server: Server) -> None:
        self.server, self.started = server, threading.Event()
        self.outcomes: dict[str, str] = {}
        self.waits: list[float] = []

    def review(self, number: int) -> None:
        chance, name = random.Random(number), f"simulated {number}"
        client = self.server.client(name)

        def call(path: str, **body: object) -> Any:
            return client.post(path, json=body).raise_for_status().json()

        sitting = {"study": call("session")["study"], "name": name}
        call("accept", version=1)
        left = _VOTES // _REVIEWERS
        while left:
            for item in call("items", **sitting, count=min(left, 8))["items"]:
                answer = _ANSWERS[chance.randrange(3) if chance.random() < 0.2 else item["id"] % 3]
                token, start = uuid4().hex, time.perf_counter()
                vote = {
                    "token": token,
                    "item": item["id"],
                    "image": item["image"],
                    "answer": answer,
                }
                [self.outcomes[token]] = call("votes", **sitting, votes=[vote])["outcomes"]
                self.waits.append(time.perf_counter() - start)
                self.started.set()
                left -= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    coco = parser.parse_args().coco.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder, whole = Path(scratch), read_dataset(coco)
        half = whole.only(whole.ids[::2])
        with closing(Database(folder / "db/gnbias.sqlite")) as database:
            load_for_review(database, half, {"sample": 10**6})
        # The app needs a COCO folder, and this one gives it nothing to load.
        (folder / "annotations").mkdir()
        (folder / "annotations/captions_val2017.json").write_text('{"images":[],"annotations":[]}')
        with Server([*GNBIAS, "serve", "--data", ".", "--port"], folder) as server:
            while "The study is open" not in server.log.read_text():
                time.sleep(0.2)
            crowd, votes_when_done, start = Crowd(server), {}, time.perf_counter()
            with ThreadPoolExecutor(_REVIEWERS) as pool:
                reviewers = [pool.submit(crowd.review, number) for number in range(_REVIEWERS)]
                crowd.started.wait(120)
                for command in (["load", str(coco)], ["export", "out"], ["backup", "copy"]):
                    run = [*GNBIAS, "review", *command]
                    subprocess.run(run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                    votes_when_done[command[0]] = len(crowd.outcomes)
                for reviewer in reviewers:
                    reviewer.result()
            seconds, log = time.perf_counter() - start, server.log.read_text()
        with closing(sqlite3.connect(folder / "db/gnbias.sqlite")) as connection:
            rows = connection.execute("SELECT token, item_id, answer FROM votes").fetchall()
    by_item: dict[int, list[str]] = {}
    for _, item_id, answer in rows:
        by_item.setdefault(item_id, []).append(answer)
    report(
        {
            "reviewers": _REVIEWERS,
            "outcomes": Counter(crowd.outcomes.values()),
            "lost": len(crowd.outcomes.keys() - {token for token, _, _ in rows}),
            "surplus": sum(len(each[3 + (len(set(each[:3])) > 1) :]) for each in by_item.values()),
            "database_is_locked": log.count("database is locked"),
            "votes_cast_when_done": votes_when_done,
            "votes_a_second": len(rows) / seconds,
            "save_p95_seconds": float(np.percentile(crowd.waits, 95)),
        }
    )


if __name__ == "__main__":
    main()
