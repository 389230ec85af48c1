"""One app with no data, which then gets COCO from a stand-in server. The tests run in order."""

import json

import pytest
from playwright.sync_api import expect

from tests.coco.support import CocoServer
from tests.support import FIVE_IMAGES, MAN, write_coco
from tests.ui.support import App, on_screen, part, press, serious_findings, sign_in

MARKUP = "A man <img src=x onerror=alert(1)> ${1+1} {{value}}"


@pytest.fixture(scope="module")
def app(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("first")
    write_coco(folder / "served", {**FIVE_IMAGES, 6: {"captions": [MARKUP, "A woman."]}})
    app = App(folder)
    with CocoServer(folder / "served") as server:
        env = {"GNBIAS_COCO_URL": server.url, "GNBIAS_CACHE": str(folder / "cache"), "PATH": ""}
        app.start(with_hub=False, env={**env, "GRADIO_TEMP_DIR": str(folder / "uploads")})
        yield app
        app.kill()


def test_review_offers_a_practice_set_whose_votes_go_nowhere(app, page):
    page.goto(f"{app.url}/review")
    part(page, "accept").click()
    press(page, "f")
    page.keyboard.press("r")
    expect(part(page, "human")).to_contain_text("Model-written captions")
    page.keyboard.press("Escape")
    assert [press(page, key) for key in "mxfc"] == [2, 3, 4, 5]
    expect(part(page, "empty")).to_contain_text("That was the practice set")
    assert not (app.folder / "db").exists()


def test_audit_and_results_show_stored_figures_and_take_uploads(app, page, tmp_path):
    references, results = (
        app.folder / "served/annotations/captions_train2017.json",
        tmp_path / "mine.json",
    )
    results.write_text(json.dumps([{"image_id": n, "caption": MAN} for n in (1, 2, 99)]))
    page.goto(f"{app.url}/results")
    expect(page.locator("[data-table=headline]")).to_contain_text("Equalizer")
    assert serious_findings(page) == []
    page.get_by_role("button", name="Score your own").click()
    for field, path in (("results-file", results), ("references-file", references)):
        page.locator(f"#{field} input[type=file]").set_input_files(path)
        expect(page.locator(f"#{field} table")).to_contain_text(path.stem)
    page.get_by_role("button", name="Score", exact=True).click()
    expect(page.locator("#results .gn-warnings")).to_contain_text("1 (99)", timeout=120_000)

    page.goto(f"{app.url}/audit")
    expect(page.locator("#audit")).to_contain_text("177,640 captions")
    page.get_by_role("button", name="Audit your own").click()
    page.locator("#audit-captions input[type=file]").set_input_files(
        references.with_name("instances_val2017.json")
    )
    expect(page.locator("#audit-captions table")).to_contain_text("instances")
    page.get_by_role("button", name="Audit", exact=True).click()
    expect(page.locator("#audit [role=alert] p")).to_have_text(
        "instances_val2017.json: this is an instances file, with boxes and no captions"
    )
    assert list((app.folder / "uploads").glob("*/*")) == []


def test_one_button_starts_a_study_and_the_audit_leads_into_it(app, page):
    page.goto(f"{app.url}/study")
    part(page, "download").click()
    expect(part(page, "name")).to_be_visible()
    assert list((app.folder / "cache/coco").rglob("*.jpg")) == []

    def open_conflict():
        page.goto(f"{app.url}/audit")
        page.get_by_role("button", name="See the images of 1, 1, 0").click()
        return page.get_by_role("dialog")

    expect(open_conflict().get_by_role("listitem").first).to_have_text(MARKUP)
    sign_in(page, app, "first")
    first = on_screen(page)
    expect(open_conflict()).to_contain_text("1 await your blind vote")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_count(0)
    page.goto(f"{app.url}/review")
    assert {press(page, "c"), press(page, "c")} == {2, 6} >= {first}
    expect(part(page, "saved")).to_have_text("All votes saved")
    open_conflict().get_by_role("button", name="Send 1 to review").click()
    expect(page.get_by_role("dialog")).to_contain_text("Sent to the front")
