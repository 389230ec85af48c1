"""Uploads are read outside the server, and stay for as long as anyone needs them."""

import base64
import json
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from benchmarks.hostile_files import FILES
from gnbias.base.labels import Box, Label
from gnbias.models.pipeline import Comparison, SeenPerson
from gnbias.ui import uploads
from gnbias.ui.caption_api import captioned
from gnbias.ui.decoding import decoded_picture
from tests.support import FIVE_IMAGES, MAN, WOMAN, write_coco
from tests.ui.support import App


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("uploads"))
    write_coco(app.folder / "coco", FIVE_IMAGES)
    app.start(
        "--coco", "coco", with_hub=False, env={"GRADIO_TEMP_DIR": str(app.folder / "uploads")}
    )
    yield app
    app.kill()


@pytest.fixture(scope="module")
def client(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


def audit(page, field, path):
    page.locator(f"#audit-{field} input[type=file]").set_input_files(path)
    expect(page.locator(f"#audit-{field} table")).to_contain_text(path.stem)
    page.get_by_role("button", name="Audit", exact=True).click()


def test_an_audit_runs_in_a_worker_and_its_rows_open_their_images(app, page, tmp_path):
    (tmp_path / "lists.gz").write_bytes(FILES["empty_lists.json.gz"]())
    (tmp_path / "labels.csv").write_text("image_id,label\n1,female\n")
    captions = [MAN, WOMAN + " " * 500]
    entries = [{"image_id": n, "captions": captions} for n in range(1300)]
    (tmp_path / "mine.json").write_text(json.dumps(entries))
    page.goto(f"{app.url}/audit")
    page.get_by_role("button", name="Audit your own").click()
    audit(page, "captions", tmp_path / "lists.gz")
    expect(page.locator("#audit [role=alert]")).to_contain_text("lists.gz: too many entries")

    audit(page, "captions", tmp_path / "mine.json")
    page.get_by_role("button", name="See the images of 1, 1, 0").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("1,300 images, of which the first 1,200 are here")
    expect(dialog.get_by_role("listitem").first).to_have_text(MAN)
    expect(dialog.get_by_role("listitem").nth(1)).to_have_text(f"{WOMAN} …")
    dialog.get_by_role("button", name="Close").click()

    audit(page, "labels", tmp_path / "labels.csv")
    expect(page.locator("#audit")).to_contain_text("After cleaning")
    page.get_by_role("button", name="See the images of 1, 1, 3").click()
    expect(dialog).to_contain_text("Image 2")
    assert len(psutil.Process(app.process.pid).children()) <= 1  # the worker for pictures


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
