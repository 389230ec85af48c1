"""Uploads are read outside the server, and stay for as long as anyone needs them."""

import base64
import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from benchmarks.hostile_files import FILES
from gnbias.base.labels import Box, Label
from gnbias.correction.comparison import Comparison
from gnbias.correction.results import SeenPerson
from gnbias.ui import uploads
from gnbias.ui.caption_api import captioned
from gnbias.ui.decoding import decoded_picture
from tests.support import MAN, WOMAN
from tests.ui.support import next_download, put, run_form, serious_findings, sign_in


@pytest.fixture(scope="module")
def app(shared_app):
    return shared_app


@pytest.fixture(scope="module")
def client(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


def press(page, name):
    """By keyboard."""
    page.get_by_role("button", name=name).press("Enter")


def assert_fits_a_phone(page):
    assert serious_findings(page) == []
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
    sideways = """[document.documentElement, ...document.querySelectorAll('.gn-report, .gn-scroll')]
        .filter((each) => each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.ariaLabel ?? each.tagName)"""
    labels = """[...document.querySelectorAll('.gn-report svg text')].map((text) =>
        parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a)"""
    assert page.evaluate(sideways) == []
    assert min(page.evaluate(labels), default=11) >= 11
    page.set_viewport_size(size)


def test_an_audit_runs_in_a_worker_and_its_rows_open_their_images(app, page, tmp_path):
    (tmp_path / "lists.gz").write_bytes(FILES["empty_lists.json.gz"]())
    (tmp_path / "labels.csv").write_text("image_id,label\n1,female\n")
    captions = [MAN, WOMAN + " " * 500]
    entries = [{"image_id": n, "captions": captions} for n in range(1300)]
    (tmp_path / "mine.json").write_text(json.dumps(entries))
    page.goto(f"{app.url}/audit")
    press(page, "Audit your own")
    put(page, "audit-captions", tmp_path / "lists.gz")
    run_form(page, "Audit")
    expect(page.locator("#audit [role=alert]")).to_contain_text("lists.gz: too many entries")

    put(page, "audit-captions", tmp_path / "mine.json")
    run_form(page, "Audit")
    press(page, "See the images of 1, 1, 0")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("1,300 images, of which the first 1,200 are here")
    expect(dialog.get_by_role("listitem").first).to_have_text(MAN)
    expect(dialog.get_by_role("listitem").nth(1)).to_have_text(f"{WOMAN} …")
    page.keyboard.press("Escape")

    put(page, "audit-labels", tmp_path / "labels.csv")
    run_form(page, "Audit")  # with the captions that stayed in their box
    finding = "Cleaning with 1 reviewed label changes 1 of 2,600 captions"
    expect(page.locator("#audit .gn-findings")).to_contain_text(finding)
    expect(page.locator("#audit h1")).to_be_focused()
    html, sheets, saved = (next_download(page) for _ in range(3))
    assert finding in html.read_text("utf-8")
    with ZipFile(sheets) as archive:
        assert archive.read("conflicts.csv").decode("utf-8-sig").splitlines() == [
            "Male captions,Female captions,Neutral captions,Images",
            "1,1,0,1300",
        ]
    assert json.loads(saved.read_text("utf-8"))["cleaned"]["changed_captions"] == 1
    assert_fits_a_phone(page)

    page.reload()
    press(page, "See the images of 1, 1, 3")
    expect(dialog).to_contain_text("Image 2")
    expect_no_uploads(app)
    assert len(psutil.Process(app.process.pid).children()) <= 1  # the worker for pictures


def expect_no_uploads(app):
    """Once the server has noticed that the page was left."""
    for _ in range(600):
        if not (left := list((app.folder / "uploads").glob("*/*"))):
            break
        time.sleep(0.1)
    assert left == []


def test_a_file_is_corrected_and_downloaded(app, page, tmp_path):
    before = f"Album;File name;Alt text\r\nÉté;000000000002.jpg;{MAN} <b>\r\n".encode("cp1252")
    (tmp_path / "alt text.csv").write_bytes(before)
    sign_in(page, app, "simulated")
    page.goto(f"{app.url}/audit")
    press(page, "Correct a captions file")
    put(page, "correct-captions", tmp_path / "alt text.csv")
    page.get_by_role("radio", name="The loaded data set").press("Space")
    run_form(page, "Correct")
    expect(page.locator("#corrected")).to_contain_text("1 picture here awaits your blind vote")

    page.get_by_role("radio", name="neutral").press("Space")
    run_form(page, "Correct")
    expect(page.locator("#corrected h1")).to_be_focused()
    expect(page.locator("#corrected .gn-caption")).to_contain_text("on a bench. <b>")
    assert next_download(page).read_bytes() == before.replace(b"man", b"person")
    assert_fits_a_phone(page)
    page.close()
    expect_no_uploads(app)


def test_results_start_with_findings_and_score_uploaded_files(app, page, tmp_path):
    (tmp_path / "mine.csv").write_text(f"image_id;caption\n1;{MAN}\n2;{MAN}\n")
    (tmp_path / "labels.csv").write_text("image_id,label\n1,male\n2,female\n")
    page.goto(f"{app.url}/results")
    expect(page.locator("#results .gn-findings")).to_contain_text("of 604 people")
    press(page, "Score your own")
    put(page, "results-results", tmp_path / "mine.csv")
    with page.expect_file_chooser() as chooser:
        press(page, "Add files")
    chooser.value.set_files(shutil.copy(tmp_path / "mine.csv", tmp_path / "more.csv"))
    expect(page.locator("#results-results tr")).to_have_count(2)
    expect(page.locator("#results svg").first).to_be_visible()
    assert_fits_a_phone(page)
    (tmp_path / "odd.csv").write_text(f"image_id,--by,--caption-column\n1,{MAN},{MAN}\n")
    put(page, "results-training", tmp_path / "odd.csv")
    press(page, "Column names")
    page.get_by_label("Training captions: caption column").fill("--labels")
    run_form(page, "Score")
    expect(page.locator("#results [role=alert]")).to_contain_text(
        "odd.csv: the field “Training captions: caption column” (under “Column names”) is "
        "'--labels', but none of its columns have that name: 'image_id', '--by', '--caption-column'"
    )
    page.locator("#results-training").get_by_role("button", name="Clear").press("Enter")

    put(page, "results-labels", tmp_path / "labels.csv")
    page.get_by_role("checkbox", name="Score gender alone").press("Space")
    run_form(page, "Score")
    expect(page.locator("#results h1")).to_be_focused()
    assert "“mine” gives the wrong gender to 50.0%" in next_download(page).read_text("utf-8")
    page.close()
    expect_no_uploads(app)


def test_two_visitors_upload_the_same_file_before_either_uses_it(app):
    with httpx.Client(base_url=f"{app.url}/gradio_api", timeout=180) as http:
        files = {"files": ("same.png", b"no picture")}
        [first], [second] = (http.post("/upload", files=files).json() for _ in range(2))
        for path in (first, second):
            asked = {"data": [{"path": path, "meta": {"_type": "gradio.FileData"}}]}
            event = http.post("/call/caption", json=asked).json()["event_id"]
            assert "same.png: not a picture" in http.get(f"/call/caption/{event}").text
    assert not Path(first).exists()


def test_a_large_picture_is_scaled_down_and_its_boxes_up(tmp_path):
    Image.new("RGB", (4000, 1000)).save(tmp_path / "wide.jpg")
    picture = decoded_picture(tmp_path / "wide.jpg")
    found = Comparison("", "", "", [SeenPerson(Box(10, 20, 30, 40), Label.MALE, {})], 0)
    models = SimpleNamespace(default="", caption=lambda *_: found)
    assert picture.size == (2000, 500)
    assert captioned(models, picture, "wide.jpg")["people"][0]["box"] == [20, 40, 60, 80]


def test_data_urls_and_one_file_sent_three_times_at_once_are_decoded(app, client, tmp_path):
    url = f"data:image/jpeg;base64,{base64.b64encode(bytes(10**6)).decode()}"
    with pytest.raises(AppError, match="the data URL: not a picture"):
        client.predict({"url": url}, api_name="/caption")
    with pytest.raises(AppError, match="the data URL is not valid base64"):
        client.predict({"url": "data:image/png;base64,a"}, api_name="/caption")
    (tmp_path / "text.png").write_text("no picture")
    for job in [
        client.submit(handle_file(tmp_path / "text.png"), api_name="/caption") for _ in range(3)
    ]:
        with pytest.raises(AppError, match=r"text\.png: not a picture"):
            job.result()
    assert list((app.folder / "uploads").glob("*/*")) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [([[]] * 5000, "entries"), ([[]] * 500_000, "entries"), (["a" * 100_000], "too long")],
    ids=["small", "large", "long text"],
)
def test_only_small_json_reaches_gradio(app, data, cause):
    reply = httpx.post(f"{app.url}/gradio_api/call/caption", json={"data": data}, timeout=60)
    assert (reply.status_code, cause in reply.text) == (413, True)


def test_a_file_stays_for_waiting_requests_and_arriving_uploads(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    counts, (used, unused) = uploads.UploadCounts(), (tmp_path / n / "photo" for n in "ab")
    for path in (used, unused):
        path.parent.mkdir()
        path.touch()
        counts.uploaded([str(path)])
    counts.requested([str(used)] * 2)
    counts.finished([used])
    assert used.exists()
    with counts.arriving():
        counts.finished([used])
        assert used.exists()
    assert (used.exists(), unused.exists()) == (False, True)
    monkeypatch.setattr(uploads, "UNUSED_SECONDS", -1)
    counts.delete_unneeded()
    assert list(tmp_path.iterdir()) == []
