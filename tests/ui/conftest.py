import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import skip_without
from tests.ui.clients import opened
from tests.ui.support import App

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        skip_without("Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1360, "height": 900})
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    context.close()
    assert faults == []
    assert [url for url in requests if url.startswith("http") and "//127.0.0.1:" not in url] == []


@pytest.fixture
def app(tmp_path, browser):
    app = App(tmp_path)
    yield app
    app.kill()


@pytest.fixture
def local(database, tiny_coco):
    return opened(database, tiny_coco)


@pytest.fixture
def hosted(database, tiny_coco):
    return opened(database, tiny_coco, invite_only=True)
