"""How long a vote takes during a retraining, and during a hub model's captions, against idle.

    python -m benchmarks.vote_isolation COCO_DIR [--captioner MODEL] [--turns N] [--only PART]

One simulated reviewer votes twenty times a second. Short idle and busy turns alternate, so that
other load on the machine falls on both alike. The retraining is the Study page's, with an empty
feature cache; between its turns, its process is suspended. The app runs with its default threads.
Use a quiet machine: the retraining has low priority, and other work all but stops it.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import psutil
from httpx import Client

from benchmarks.harness import GNBIAS, Server, report
from benchmarks.refining import simulate_votes, voting_rules
from benchmarks.upload_isolation import vote_seconds
from gnbias.base.paths import cache_folder
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review

_VOTES_A_TURN = 25


def figures(idle: list[float], busy: list[float]) -> dict[str, float]:
    idle_ms, busy_ms = (float(np.percentile(each, 95)) * 1000 for each in (idle, busy))
    return {
        "idle_votes": len(idle),
        "busy_votes": len(busy),
        "idle_p95_ms": idle_ms,
        "busy_p95_ms": busy_ms,
        "ratio": busy_ms / idle_ms,
        "slowest_idle_ms": max(idle) * 1000,
        "slowest_busy_ms": max(busy) * 1000,
    }


def during_retraining(server: Server, votes: Iterator[float]) -> dict[str, float]:
    """From the button to the end. The lead's page asks for the progress in every busy turn."""
    lead = server.client("simulated lead")
    lead.post("retrain/start", json={"name": "new"}).raise_for_status()
    idle, busy = list[float](), list[float]()
    while lead.post("retrain/view").json()["progress"]:
        busy += islice(votes, 3 * _VOTES_A_TURN)
        workers = psutil.Process(server.process_id).children(recursive=True)
        try:
            for each in workers:
                with suppress(psutil.NoSuchProcess):
                    each.suspend()
            idle += islice(votes, _VOTES_A_TURN)
        finally:
            for each in workers:
                with suppress(psutil.NoSuchProcess):
                    each.resume()
    if not (server.folder / "models/new/report.json").is_file():
        raise SystemExit(f"the retraining failed: {server.log.read_text()}")
    return figures(idle, busy)


def caption(visitor: Client, picture: Path, captioner: str) -> None:
    """As Compare asks for it. Its captioner is the first that the app was started with."""
    [path] = visitor.post("/gradio_api/upload", files={"files": picture.read_bytes()}).json()
    config, session = visitor.get("/config").json(), uuid4().hex
    [block] = (n["id"] for n in config["components"] if n["props"].get("elem_id") == "result")
    [event] = (each for each in config["dependencies"] if [block, "submit"] in each["targets"])
    asked = {"asked": {"source": "upload", "upload": {"path": path}}}
    body = {"data": [], "event_data": asked, "fn_index": event["id"], "session_hash": session}
    visitor.post("/gradio_api/queue/join", json=body).raise_for_status()
    told = visitor.get("/gradio_api/queue/data", params={"session_hash": session}).text
    if "gn-caption" not in told or Path(captioner).name not in told:
        raise SystemExit(f"no caption came from {captioner}: {told[-2000:]}")


def during_captions(
    server: Server, votes: Iterator[float], dataset: Dataset, captioner: str, turns: int
) -> dict[str, float]:
    """A busy turn lasts from a picture's upload to its captions."""
    visitor = Client(base_url=server.url, timeout=600, trust_env=False)
    first, *pictures = (image.path for image in islice(dataset.images.values(), turns + 1))
    caption(visitor, first, captioner)
    idle, busy = list[float](), list[float]()
    with ThreadPoolExecutor(1) as pool:
        for picture in pictures:
            captioning, count = pool.submit(caption, visitor, picture, captioner), len(busy)
            while not captioning.done():
                busy.append(next(votes))
            captioning.result()
            idle += islice(votes, len(busy) - count)
    return {"captions": turns, **figures(idle, busy)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--captioner", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--turns", type=int, default=8, help="pictures to caption")
    parser.add_argument("--only", choices=["hub_caption", "retraining"])
    options, found = parser.parse_args(), dict[str, Any]()
    dataset = read_dataset(options.coco.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "cache").mkdir()
        (folder / "cache/int8").symlink_to(cache_folder("int8"))
        os.environ["GNBIAS_CACHE"] = str(folder / "cache")
        os.environ.pop("OMP_NUM_THREADS", None)
        with closing(Database(folder / "db/gnbias.sqlite")) as database:
            load_for_review(database, dataset)
            simulate_votes(database, dataset, voting_rules(dataset)["by_face"])
        plugged = [] if options.only == "retraining" else ["--captioner", options.captioner]
        command = [*GNBIAS, "serve", *plugged, "--port"]
        with Server(command, folder, with_hub=True) as server:
            while "The models are ready" not in (log := server.log.read_text()):
                if "No captions for now" in log:
                    raise SystemExit(log)
                time.sleep(0.5)
            votes = vote_seconds(server)
            if options.only != "retraining":
                found["hub_caption"] = during_captions(
                    server, votes, dataset, options.captioner, options.turns
                )
            if options.only != "hub_caption":
                found["retraining"] = during_retraining(server, votes)
    report({"captioner": options.captioner, "load_average": os.getloadavg()[1], **found})


if __name__ == "__main__":
    main()
