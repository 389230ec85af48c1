import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from gnbias.ui.compare.saved import Case
from tests.data.support import CocoServer
from tests.support import FIVE_IMAGES, MAN, WOMAN, new_cache, skip_without, write_coco
from tests.ui.clients import opened
from tests.ui.support import App, examples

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
def page(browser, app):
    """In the owner's browser."""
    context = browser.new_context(viewport={"width": 1360, "height": 900})
    app.admit(context)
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


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    """Without models. Its data set has one of Compare's examples, and COCO's stand-in two more."""
    app = App(tmp_path_factory.mktemp("shared"))
    own = {examples(Case.CORRECTED)[-1].coco_id: {"captions": [MAN, WOMAN], "part": "val"}}
    write_coco(app.folder / "coco", FIVE_IMAGES | own)
    served = {
        examples(case)[0].coco_id: {"captions": [MAN], "part": "val"}
        for case in (Case.CORRECTED, Case.WRONG)
    }
    with CocoServer(write_coco(app.folder / "served", served)) as app.coco_server:
        env = {
            "GNBIAS_COCO_URL": app.coco_server.url,
            "GNBIAS_CACHE": new_cache(app.folder / "cache"),
            "GRADIO_TEMP_DIR": str(app.folder / "uploads"),
        }
        try:
            app.start("--data", "coco", with_hub=False, env=env)
            yield app
        finally:
            app.kill()


@pytest.fixture
def local(database, tiny_coco):
    return opened(database, tiny_coco)


@pytest.fixture
def hosted(database, tiny_coco):
    return opened(database, tiny_coco, invite_only=True)
