"""One app with no data, which then gets COCO from a stand-in server. The tests run in order."""

import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from gnbias.ui.compare.saved import Case
from tests.data.support import CocoServer
from tests.support import FIVE_IMAGES, MAN, new_cache, write_coco
from tests.ui.support import (
    App,
    captions_of,
    examples,
    on_screen,
    part,
    press,
    serious_findings,
    sign_in,
)

MARKUP = "A man <img src=x onerror=alert(1)> ${1+1} {{value}}"
EXAMPLE = examples(Case.CORRECTED)[0].coco_id


@pytest.fixture(scope="module")
def app(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("first")
    more = {
        6: {"captions": [MARKUP, "A woman."]},
        EXAMPLE: {"captions": [MAN, MAN, "A woman."], "part": "val"},
    }
    write_coco(folder / "served", FIVE_IMAGES | more)
    app = App(folder)
    with CocoServer(folder / "served") as server:
        env = {
            "GNBIAS_COCO_URL": server.url,
            "GNBIAS_CACHE": new_cache(folder / "cache"),
            "PATH": "",
        }
        app.start(with_hub=False, env={**env, "GRADIO_TEMP_DIR": str(folder / "uploads")})
        app.coco_server = server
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
    expect(page.locator("[data-table=other_captioners]")).to_contain_text("Equalizer")
    page.get_by_role("button", name="Score your own").click()
    for field, path in (("results-results", results), ("results-references", references)):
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
    expect(page.locator("#audit [role=alert] p")).to_contain_text(
        "it seems to hold people’s boxes. Move it to the box “Boxes”.", timeout=120_000
    )


def test_a_download_can_be_cancelled_and_after_a_broken_one_get_coco_is_still_there(app, page):
    server, path = app.coco_server, "/annotations/annotations_trainval2017.zip"
    page.goto(f"{app.url}/study")
    server.faults = [503] * 4
    part(page, "download").click()
    part(page, "cancel-download").click()
    expect(part(page, "notices")).to_contain_text("The download was cancelled")
    server.faults = [403]
    part(page, "download").click()
    expect(part(page, "notices")).to_contain_text(f"{server.url}{path}: the server answered 403")

    with zipfile.ZipFile(broken := io.BytesIO(), "w") as archive:
        archive.writestr("annotations/captions_train2017.json", "{ cut off")
    whole, server.files[path] = server.files[path], broken.getvalue()
    part(page, "download").click()
    expect(part(page, "notices")).to_contain_text("the download is damaged")
    server.files[path] = whole
    page.reload()
    expect(part(page, "download")).to_be_visible()


def test_one_button_starts_a_study_and_the_audit_leads_into_it(app, page):
    page.goto(app.url)
    captions_of(page, f"Image {EXAMPLE}")  # before there is a study to record it
    page.goto(f"{app.url}/study")
    part(page, "download").click()
    expect(part(page, "name")).to_be_visible()
    assert list((app.folder / "cache/coco").rglob("*.jpg")) == []

    def open_row(tally):
        page.goto(f"{app.url}/audit")
        page.get_by_role("button", name=f"See the images of {tally}").click()
        return page.get_by_role("dialog")

    expect(open_row("1, 1, 0").get_by_role("listitem").first).to_have_text(MARKUP)
    sign_in(page, app, "first")
    assert on_screen(page) == 2  # the other conflicts were read before they signed in
    dialog = open_row("1, 1, 3")
    expect(dialog).to_contain_text("awaits your blind vote")
    expect(dialog.locator("li, img")).to_have_count(0)
    dialog.get_by_role("button", name="Show anyway; you will not vote on this one").click()
    expect(dialog.get_by_role("listitem").first).to_have_text(MAN)
    dialog.get_by_role("button", name="Send 1 to review").click()
    expect(dialog).to_contain_text("Already queued. It now comes first for other reviewers")
    page.goto(f"{app.url}/review")
    assert {press(page, "c") for _ in range(3)} == {1, 3, 4}
    expect(part(page, "empty")).to_contain_text("shown their captions or votes: 3.")


def test_when_cocos_server_is_down_review_says_so_and_blames_no_picture(app, page):
    for picture in (app.folder / "cache/coco").rglob("*.jpg"):
        picture.unlink()
    app.coco_server.faults = [503] * 1000
    sign_in(page, app, "stranded")
    expect(part(page, "empty")).to_contain_text("come from another server, which fails")
    expect(part(page, "notice")).to_be_empty()
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(part(page, "empty")).to_contain_text("Review is paused")
    app.coco_server.faults = []
    page.get_by_role("button", name="Retry").click()
    assert on_screen(page) in (2, 6, EXAMPLE)


def test_a_lead_names_a_sheets_columns_and_then_adds_a_folder_by_keyboard(app, page, tmp_path):
    more = write_coco(tmp_path / "more", {7: {"captions": [MAN, "A woman."]}})
    with zipfile.ZipFile(tmp_path / "Fotos.zip", "w") as archive:
        archive.write(next(more.glob("*/*.jpg")), "Bilder/Grün.jpg")
        sheet = "Datei;Beschreibung\r\nC:\\Bilder\\Grün.jpg;Ein Mann steht auf einer Wiese\r\n"
        archive.writestr("Liste.csv", sheet.encode("cp1252"))
    page.goto(f"{app.url}/study")
    expect(part(page, "name")).to_be_focused()
    page.keyboard.type("lead\n")
    data = part(page, "data")
    expect(data).to_be_visible()
    data.get_by_text("Add a data set").press("Enter")
    data.get_by_label("A zip").set_input_files(tmp_path / "Fotos.zip")
    data.get_by_role("button", name="Upload and read").press("Enter")
    expect(data.locator("[data-outcome]")).to_contain_text("failed: Liste.csv: no column is known")
    assert serious_findings(page) == []
    data.get_by_label("Image column").press_sequentially("Datei")
    page.keyboard.press("Tab")
    page.keyboard.type("Beschreibung\n")
    expect(data).to_contain_text("do not seem to be English")
    assert data.locator("dd b").all_inner_texts()[:3] == ["1", "1", "0"]

    data.get_by_role("button", name="Choose another").press("Enter")
    data.get_by_text("Add a data set").press("Enter")
    data.get_by_label("Or a folder").press_sequentially(f'"{more}"\n')
    data.get_by_role("button", name="Add it to the study").press("Enter")
    expect(data).to_contain_text("Loaded 1 image.")
    assert list((app.folder / "db").glob("*-data/*/")) == []
