"""What the benchmarks share: servers on loopback, Chromium, and the printed report."""

import json
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from httpx import Client
from playwright.sync_api import Browser, Page, sync_playwright

from gnbias.data.dataset import Dataset
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review
from gnbias.review.queue import send_to_review
from gnbias.review.reviewers import by_name

GNBIAS = [sys.executable, "-m", "gnbias"]
_START_SECONDS = 180


def report(figures: Mapping[str, Any]) -> None:
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    text = json.dumps({"machine": machine, **figures})
    print(json.dumps(json.loads(text, parse_float=lambda x: round(float(x), 4)), indent=2))


def processor_seconds() -> float:
    """Of this process and its finished children. Time spent waiting for a core is not counted."""
    return sum(os.times()[:4])


class Server:
    """A command that listens on the port which follows it."""

    def __init__(self, command: Sequence[object], folder: Path, *, with_hub: bool = False) -> None:
        self._with_hub, self._starts = with_hub, 0
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url, self.folder = f"http://127.0.0.1:{self.port}", folder
        self.log = folder / f"{self.port}.log"
        self._command = [*map(str, command), str(self.port)]

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        # Without the hub's models, so that loading them takes no core from the measurement.
        offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(self.folder / "no-hub")}
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                env={**os.environ, **({} if self._with_hub else offline)},
            )
        self.process_id, self._starts = self._process.pid, self._starts + 1
        deadline = time.monotonic() + _START_SECONDS
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(self.log.read_text())
            time.sleep(0.05)

    @property
    def owner_link(self) -> str:
        """Of this start. It is printed a moment after the port opens."""
        while not (
            links := re.findall(r"http\S+token=\S+", self.log.read_text())[self._starts - 1 :]
        ):
            time.sleep(0.05)
        return str(links[-1])

    def client(self, name: str) -> Client:
        """Of the JSON routes, signed in as a lead."""
        client = Client(base_url=f"{self.url}/study-api/", timeout=600, trust_env=False)
        client.get(self.owner_link)
        client.post("sign-in", json={"way": "name", "secret": name}).raise_for_status()
        return client

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def study_server(dataset: Dataset, folder: Path) -> Server:
    """The app, with every person in the data set queued."""
    with closing(Database(folder / "db/gnbias.sqlite")) as database:
        load_for_review(database, dataset)
        send_to_review(
            database, [(each, None) for each in dataset.images], by_name(database, "simulated lead")
        )
    return Server([*GNBIAS, "serve", "--data", dataset.source.path.resolve(), "--port"], folder)


@contextmanager
def chromium() -> Iterator[Browser]:
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[loopback_only]
        )


def sit_down(page: Page, server: Server, name: str) -> None:
    page.request.get(server.owner_link, max_redirects=0)
    page.goto(f"{server.url}/review")
    page.fill('[data-part="name"]', name)
    page.keyboard.press("Enter")
    page.click('[data-part="accept"]')
    page.wait_for_selector("[data-image]")
