"""One app, which restores the released study from its store and serves the released models."""

import base64
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright

from tests.release.support import (
    FIXTURES,
    assert_captions_as_released,
    assert_holds,
    read_json,
    status_of,
)
from tests.support import command, skip_without

CODES = read_json(FIXTURES / "printed/invitations.json")
SECONDS = 180


@pytest.fixture(scope="module")
def app(tmp_path_factory, released):
    folder = tmp_path_factory.mktemp("app")
    db, log, opened = folder / "restored.sqlite", folder / "log", folder / "opened"
    (folder / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    (folder / "browser").chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {
        "GNBIAS_DATA": released / "coco",
        "GNBIAS_MODELS": released / "run/models",
        "GNBIAS_KEEP_IN": shutil.copytree(FIXTURES / "store", folder / "store"),
        "BROWSER": folder / "browser",
    }
    options = ["--db", db, "--host", "127.0.0.1", "--port", port, "--invite-only", "--open"]
    with log.open("w") as output:
        process = subprocess.Popen(
            command("serve", *options),
            cwd=folder,
            env={**os.environ, **env},
            stdout=output,
            stderr=output,
        )

    def wait_for(condition):
        deadline = time.monotonic() + SECONDS
        while not condition():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(url).is_success

    url = f"http://127.0.0.1:{port}"
    try:
        wait_for(is_up)
        yield SimpleNamespace(url=url, db=db, opened=opened, wait_for=wait_for)
    finally:
        process.kill()
        process.wait()


def test_open_gives_a_browser_the_address(app):
    app.wait_for(lambda: app.opened.exists() and app.opened.read_text())
    assert app.opened.read_text().startswith(app.url)


def test_a_released_link_signs_in_and_a_revoked_one_does_not(app):
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None:
        skip_without("Chromium on the PATH")

    def is_admitted(browser, name):
        with closing(browser.new_page()) as page:
            page.set_default_timeout(SECONDS * 1000)
            with page.expect_response(
                lambda r: CODES[name] in (r.request.post_data or "")
            ) as reply:
                page.goto(f"{app.url}/review#invite={CODES[name]}")
            if reply.value.ok:
                expect(page.locator("body")).to_contain_text(name, timeout=SECONDS * 1000)
            return reply.value.ok

    def visit():
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=executable)
            return [is_admitted(browser, name) for name in ("reviewer-a", "reviewer-b")]

    # A thread has room for one Playwright, and the pages' tests may still hold this one's.
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(visit).result() == [True, False]


@pytest.mark.usefixtures("models")
def test_the_caption_api_takes_a_file_or_a_data_url_and_no_other_url(app):
    encoded = base64.b64encode((FIXTURES / "green.png").read_bytes()).decode()
    with closing(Client(app.url, verbose=False, analytics_enabled=False)) as client:
        result = client.predict(handle_file(FIXTURES / "red.png"), api_name="/caption")
        assert_captions_as_released(result, "red.png")
        assert result["file"] == "red.png"
        result = client.predict({"url": f"data:image/png;base64,{encoded}"}, api_name="/caption")
        assert_captions_as_released(result, "green.png")
        assert client.submit({"url": f"{app.url}/red.png"}, api_name="/caption").exception(SECONDS)


def test_the_study_is_restored_from_the_released_store(app):
    app.wait_for(app.db.exists)
    assert_holds(status_of(app.db), read_json(FIXTURES / "printed/status.json"))
