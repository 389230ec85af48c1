import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import MAN, WOMAN, write_coco
from tests.ui.support import App, on_screen, part, press, sign_in

QUEUED = 40


@pytest.fixture(scope="module")
def app(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("review")
    images = {image_id: {"captions": [MAN, WOMAN]} for image_id in range(1, QUEUED + 1)}
    write_coco(folder / "my coco", images)
    (folder / "my coco/annotations/captions_val2017.json").write_text("{ cut off")
    # Subsets of COCO are often folders of links, and COCO has PNG data named .jpg.
    linked = folder / "my coco/train2017/000000000001.jpg"
    Image.open(linked).save(folder / "elsewhere.png")
    linked.unlink()
    linked.symlink_to(folder / "elsewhere.png")
    app = App(folder)
    app.start("--coco", "my coco", with_hub=False)
    yield app
    app.kill()


def votes_of(app, reviewer):
    return [(image_id, answer) for image_id, answer, name in app.votes() if name == reviewer]


def test_quick_keys_on_a_slow_network_land_on_the_picture_that_was_shown(app, page):
    sign_in(page, app, "quick")
    on_screen(page)
    network = page.context.new_cdp_session(page)
    slow = {"offline": False, "latency": 100, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", slow)
    pressed = [(press(page, key), {"m": "male", "2": "female"}[key]) for key in "m2" * 20]
    expect(part(page, "empty")).to_contain_text("You have voted on every queued image")
    expect(part(page, "progress")).to_have_text(f"{QUEUED} of {QUEUED}")
    assert votes_of(app, "quick") == pressed
    assert len(dict(pressed)) == QUEUED


def test_a_held_key_a_shortcut_and_a_key_before_the_picture_do_not_vote(app, page):
    sign_in(page, app, "mfc typed in the name box")
    first = on_screen(page)
    page.evaluate("""() => {
        const send = (options) => document.body.dispatchEvent(
            new KeyboardEvent("keydown", {bubbles: true, ...options}));
        [{key: "m", repeat: true}, {key: "f", ctrlKey: true}, {key: "c"}, {key: "m"}].forEach(send);
    }""")
    expect(part(page, "notice")).to_contain_text("not counted")
    expect(part(page, "saved")).to_have_text("All votes saved")
    assert votes_of(app, "mfc typed in the name box") == [(first, "indeterminate")]


def test_votes_cast_while_the_server_is_down_survive_a_reload(app, page):
    sign_in(page, app, "patient")
    on_screen(page)
    page.wait_for_function(
        "performance.getEntries().filter(each => each.name.includes('pictures/')).length > 4"
    )
    app.kill()
    pressed = [(press(page, "f"), "female") for _ in range(3)]
    expect(part(page, "saved")).to_contain_text("3 votes not saved yet")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    app.start("--coco", "my coco", with_hub=False)
    page.goto(f"{app.url}/review")
    expect(part(page, "progress")).to_have_text(f"3 of {QUEUED}")
    assert votes_of(app, "patient") == pressed

    page.keyboard.press("Backspace")
    expect(part(page, "progress")).to_have_text(f"2 of {QUEUED}")
    assert on_screen(page) == pressed[-1][0]


def test_a_name_stays_text_and_no_caption_reaches_the_browser(app, page):
    name, replies = "<img src=x onerror=alert(1)> ${1+1}", []
    page.on("response", lambda reply: "component_server" in reply.url and replies.append(reply))
    sign_in(page, app, name)
    on_screen(page)
    expect(part(page, "reviewer")).to_have_text(name)
    assert replies
    assert not any("bench" in reply.text() or "conflict" in reply.text() for reply in replies)


def test_an_unreadable_picture_is_named_and_passed_over(app, page):
    sign_in(page, app, "unlucky")
    first = on_screen(page)
    path = app.folder / f"my coco/train2017/{first:012d}.jpg"
    whole = path.read_bytes()
    path.write_text("corrupt")
    try:
        page.context.new_cdp_session(page).send("Network.clearBrowserCache")
        page.reload()
        expect(part(page, "notice")).to_contain_text(f"Image {first} is missing or unreadable")
        assert on_screen(page) != first
    finally:
        path.write_bytes(whole)


@pytest.mark.parametrize("route", ["/", "/review"])
def test_an_unreadable_annotation_file_is_named_and_the_app_goes_on(app, page, route):
    page.goto(app.url + route)
    expect(page.locator(".gn-problem")).to_contain_text("captions_val2017.json: not valid JSON")


def test_the_database_is_not_served(app, page):
    assert (
        page.request.get(f"{app.url}/gradio_api/file={app.folder}/db/gnbias.sqlite").status == 403
    )


def test_without_the_hub_compare_says_so_and_shows_no_caption(app, page):
    page.goto(app.url)
    page.get_by_role("button", name="Cat").click()
    expect(page.locator("#result [role=alert]")).to_contain_text(
        "Hugging Face hub", timeout=120_000
    )
    expect(page.locator(".gn-caption")).to_have_count(0)
