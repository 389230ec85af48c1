import json

import pytest
from playwright.sync_api import expect

from gnbias.base.export import read_export
from gnbias.coco.images import open_image
from gnbias.coco.splits import Split
from gnbias.ui.pictures import example_pictures
from gnbias.words.caption_labels import tally_captions
from tests.support import gnbias
from tests.ui.support import MODELS_MS, captions_of, on_screen, part, press, sign_in, upload

LABELS = {"m": "male", "f": "female", "c": "indeterminate"}


@pytest.mark.usefixtures("small_encoder")
def test_caption_relabel_restart_export_retrain_and_see_the_new_model(
    app, page, coco_sample, pipeline
):
    photo = example_pictures()["Photographer"].path
    expected = pipeline(open_image(photo))
    app.start("--coco", coco_sample.root)
    page.goto(app.url)
    upload(page, photo)
    assert captions_of(page, photo.name) == [expected.baseline, expected.final]
    shipped_shares = page.locator(".gn-share").all_inner_texts()

    sign_in(page, app, "simulated")
    voted = {press(page, key): LABELS[key] for key in "mfcmfccfm"}
    mistaken = press(page, "m")
    page.keyboard.press("u")
    assert press(page, "f") == mistaken
    voted[mistaken] = "female"
    assert all(tally_captions(coco_sample.images[each].captions).conflicts for each in voted)
    following = on_screen(page)
    expect(part(page, "saved")).to_have_text("All votes saved")

    app.kill()
    app.start("--coco", coco_sample.root)
    page.reload()
    expect(part(page, "progress")).to_contain_text("10 of")
    expect(part(page, "history").locator("li").first).to_have_text("Appears female")
    assert on_screen(page) == following
    status = json.loads(gnbias("review", "status", "--json", cwd=app.folder).stdout)
    assert status["reviewers"] == {"simulated": 10}

    gnbias("review", "export", "exports/first", cwd=app.folder)
    exported = read_export(app.folder / "exports/first").labels_by_image()
    assert exported == voted

    options = ["--coco", coco_sample.root, "--recipe", "smoke", "--labels", "exports/first"]
    gnbias("train", "classifier", *options, "--out", "models/cleaned", cwd=app.folder)
    can_train = sum(coco_sample.images[each].split is Split.TRAIN for each in voted)
    assert can_train > 0

    page.goto(app.url)
    upload(page, photo)
    captions_of(page, photo.name)
    page.get_by_label("Model", exact=True).click()
    page.get_by_role("option", name="cleaned").click()
    expect(page.locator(".gn-model")).to_contain_text("Model cleaned", timeout=MODELS_MS)
    expect(page.locator(".gn-model")).to_contain_text(f"{can_train} of them reviewed")
    assert page.inner_text("#baseline-caption") == expected.baseline
    assert page.locator(".gn-share").all_inner_texts() != shipped_shares
