import base64

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from gnbias.data.pictures import open_image
from gnbias.ui.pictures import example_pictures
from gnbias.ui.request_limits import MAX_JSON_BYTES
from gnbias.words.caption_labels import caption_gender
from tests.support import FIVE_IMAGES, PERSON, write_coco
from tests.ui.support import MODELS_MS, App, captions_of, on_screen, part, press, sign_in, upload

MARKUP = "A man <img src=x onerror=alert(1)> ${1+1} {{value}}"
TWO_CLOSE = [[0, 0, 40, 60], [15, 5, 40, 40]]  # the second box holds the head of the first


@pytest.fixture(scope="module")
def app(tmp_path_factory, browser, pipeline):
    folder = tmp_path_factory.mktemp("compare")
    write_coco(
        folder / "coco",
        {
            **FIVE_IMAGES,
            1: {"captions": [MARKUP] * 3},
            6: {"captions": [PERSON], "boxes": TWO_CLOSE},
        },
    )
    app = App(folder)
    app.start("--coco", "coco", env={"GRADIO_TEMP_DIR": str(folder / "uploads")})
    yield app
    app.kill()


def test_an_example_shows_how_ours_was_made_and_the_switch_takes_gender_out(app, page):
    page.goto(app.url)
    page.get_by_role("button", name="Photographer").click()
    _, ours = captions_of(page, "Photographer")
    assert caption_gender(ours) == "male"
    expect(page.locator("#our-caption mark:visible").first).to_have_text("man")
    assert page.locator(".gn-box").count() == page.locator(".gn-person").count() > 0
    page.get_by_label("Add gender from the classifier").uncheck()
    assert page.inner_text("#our-caption") == page.inner_text("#neutral-caption") != ours
    page.get_by_label("Add gender from the classifier").check()
    page.get_by_role("spinbutton").fill("1")
    page.keyboard.press("Tab")
    expect(page.locator(".gn-verdict").first).to_contain_text("Can’t tell")
    assert page.inner_text("#our-caption") == page.inner_text("#neutral-caption")


def test_an_unreadable_upload_is_explained_and_a_paste_still_works(app, page, tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture at all")
    page.goto(app.url)
    upload(page, tmp_path / "notes.jpg")
    problem = page.locator("#result [role=alert]")
    expect(problem).to_contain_text("notes.jpg: not a picture", timeout=MODELS_MS)
    expect(page.locator("#upload")).to_contain_text("Drop, paste")
    page.evaluate(
        """(encoded) => {
            const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([bytes], "pasted.png", {type: "image/png"}));
            document.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
        }""",
        base64.b64encode(example_pictures()["Cat"].path.read_bytes()).decode(),
    )
    assert all("cat" in caption for caption in captions_of(page, "pasted.png"))


def test_a_coco_image_shows_its_captions_as_text_and_goes_to_review(app, page):
    page.goto(app.url)
    page.get_by_role("tab", name="Data set").click()
    page.get_by_label("Go to an image").fill("999")
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text("has no image '999'", timeout=MODELS_MS)
    page.get_by_role("button", name="Image 1", exact=True).click()
    captions_of(page, "boxes from the study")
    assert page.locator(".gn-human li").all_inner_texts() == [MARKUP] * 3
    page.get_by_role("button", name="Send to review").click()
    page.get_by_label("Your name").fill("sender")
    page.keyboard.press("Enter")
    expect(page.locator(".gn-send")).to_contain_text("It now comes first for other reviewers")
    expect(page.locator("#result figcaption")).to_contain_text("Image 1")

    with page.context.new_page() as review:
        review.goto(f"{app.url}/review")
        part(review, "accept").click()
        assert on_screen(review) == 2  # not the first in the queue, which they saw signed out
        page.get_by_role("button", name="Image 2", exact=True).click()
        expect(page.locator("#result")).to_contain_text("awaits your blind vote")
        assert "bench" not in page.content()
        page.get_by_role("button", name="Show anyway; you will not vote on this one").click()
        captions_of(page, "Image 2")
        expect(part(review, "notice")).to_contain_text("they go to other reviewers")
        page.get_by_role("button", name="Send to review").click()
        expect(page.locator(".gn-send")).to_contain_text("Already queued")
        assert {press(review, "c"), press(review, "c")} == {3, 4}
        expect(part(review, "empty")).to_contain_text("shown their captions or votes: 2.")
        review.keyboard.press("r")
        expect(part(review, "models")).to_contain_text("Gendered CNN", timeout=MODELS_MS)


def test_a_click_before_the_scripts_have_loaded_is_not_lost(app, page):
    held = []
    page.route("**/common/tiles.js", lambda route: held.append(route))
    page.goto(app.url, wait_until="domcontentloaded")
    page.get_by_role("button", name="Cat").click()
    [request] = held
    request.continue_()
    expect(page.locator("#result figcaption")).to_contain_text("Cat", timeout=MODELS_MS)


def test_any_box_is_sent_and_review_marks_who_is_not_meant(app, page, browser):
    page.goto(app.url)
    page.get_by_role("tab", name="Data set").click()
    page.get_by_role("button", name="Image 6", exact=True).click()
    captions_of(page, "Image 6")
    page.get_by_role("button", name="Send person 2 to review").click()
    page.get_by_label("Your name").fill("sender")
    page.keyboard.press("Enter")
    expect(page.locator(".gn-send")).to_contain_text("Sent. It comes first for other reviewers")
    with browser.new_context() as other_browser:
        review = other_browser.new_page()
        sign_in(review, app, "someone else")
        while on_screen(review) != 6:
            press(review, "s")
        expect(part(review, "others")).to_have_text("another person’s box")
        review.keyboard.press("Space")
        expect(part(review, "which")).to_have_text("Judge the person in the yellow box.")
        press(review, "c")
        expect(part(review, "saved")).to_have_text("All votes saved")
    assert app.votes("annotation_id")[-1] == ("someone else", 6, "indeterminate", 601)


def test_nothing_overflows_a_phone(app, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(app.url)
    page.get_by_role("button", name="Astronaut").click()
    captions_of(page, "Astronaut")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".nav-holder").bounding_box()["height"] < 70
    sign_in(page, app, "on a phone")
    on_screen(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_caption_api_takes_files_and_base64_and_keeps_nothing(app, pipeline, tmp_path):
    client, photo = (
        Client(app.url, verbose=False, analytics_enabled=False),
        example_pictures()["Photographer"].path,
    )
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/caption"]
    expected = pipeline(open_image(photo)).as_json()
    jobs = [client.submit(handle_file(photo), api_name="/caption") for _ in range(2)]
    inline = {"url": f"data:image/png;base64,{base64.b64encode(photo.read_bytes()).decode()}"}
    jobs.append(client.submit(inline, api_name="/caption"))
    assert expected["people"]
    assert [job.result() | {"file": ""} for job in jobs] == [expected | {"file": ""}] * 3
    Image.new("1", (12_000, 12_000)).save(tmp_path / "bomb.png")
    with pytest.raises(AppError, match=r"bomb\.png: the picture has more than 120 megapixels"):
        client.predict(handle_file(tmp_path / "bomb.png"), api_name="/caption")
    with pytest.raises(AppError):
        client.predict({"path": str(photo)}, api_name="/caption")
    assert photo.exists()
    assert [path for path in (app.folder / "uploads").rglob("*") if path.is_file()] == []


def test_urls_and_oversized_requests_are_refused_unread(app):
    call, own = f"{app.url}/gradio_api/call/caption", f"{app.url}/practice-api/pictures/1"
    named = httpx.post(call, json={"data": [{"path": own, "meta": {"_type": "gradio.FileData"}}]})
    assert (named.status_code, "fetches no URLs" in named.text) == (400, True)
    assert "fetches no URLs" in httpx.get(f"{app.url}/gradio_api/file={own}").text
    for body in (b" " * (MAX_JSON_BYTES + 1), (b" " * 2**20 for _ in range(33))):
        assert httpx.post(call, content=body, timeout=60).status_code == 413
