"""The product as it is installed, away from the checkout."""

import filecmp
import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from gnbias.data.dataset import Split
from gnbias.data.export import read_export
from gnbias.data.pictures import open_image
from gnbias.ui.pictures import example_pictures
from gnbias.words.caption_labels import tally_captions
from tests.support import ROOT, gnbias, skip_without
from tests.ui.support import MODELS_MS, captions_of, on_screen, part, press, sign_in, upload

LABELS = {"m": "male", "f": "female", "c": "indeterminate"}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel's files, which an install from a git URL has to match."""
    folder, pip = tmp_path_factory.mktemp("package"), [sys.executable, "-m", "pip"]
    if not (ROOT / ".git").exists():
        skip_without("a git checkout")
    # A repository of the working tree, so that what is not yet committed is tested too.
    git = [
        "git",
        "--git-dir",
        folder / "repo",
        "--work-tree",
        ROOT,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
    ]
    run("git", "init", "--bare", folder / "repo")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message", "The working tree")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    sources = {"wheel": next(folder.glob("*.whl")), "git": f"git+{(folder / 'repo').as_uri()}"}
    for name, source in sources.items():
        run(*pip, "install", "--no-deps", "--no-compile", "--target", folder / name, source)
    wheel, from_git = (
        {p.relative_to(folder / name) for p in (folder / name).glob("gnbias/**/*.*")}
        for name in sources
    )
    assert wheel == from_git
    assert all(filecmp.cmp(folder / "wheel" / each, folder / "git" / each, False) for each in wheel)
    env = {"PYTHONPATH": str(folder / "wheel")}
    where = run(
        sys.executable, "-c", "import gnbias; print(gnbias.__file__)", env=env, cwd=folder / "repo"
    )
    assert str(folder / "wheel") in where.stdout.decode()
    return env


@pytest.mark.usefixtures("small_encoder")
def test_caption_relabel_export_retrain_and_see_the_new_model(
    app, page, coco_sample, pipeline, installed
):
    def command(*arguments, **options):
        return gnbias(*arguments, cwd=app.folder, env=installed, **options)

    photo = example_pictures()["Photographer"].path
    expected = pipeline(open_image(photo))
    captioned = command("caption", "absent.jpg", photo, "--json", status=1)
    assert json.loads(captioned.stdout) == {"file": str(photo), **expected.as_json()}
    assert "absent.jpg" in captioned.stderr

    app.start("--coco", coco_sample.source.path, env=installed)
    sign_in(page, app, "simulated")
    voted = {str(press(page, key)): LABELS[key] for key in "mfcmfccfm"}
    mistaken = press(page, "m")
    page.keyboard.press("u")
    assert press(page, "f") == mistaken
    voted[str(mistaken)] = "female"
    assert all(tally_captions(coco_sample.images[each].captions).conflicts for each in voted)
    on_screen(page)
    expect(part(page, "saved")).to_have_text("All votes saved")

    command("review", "export", "exports/first")
    assert {
        n: label for (n, _), label in read_export(app.folder / "exports/first").labels.items()
    } == voted
    options = [
        "--coco",
        coco_sample.source.path,
        "--recipe",
        "smoke",
        "--max-test",
        20,
        "--seeds",
        1,
    ]
    report = command(
        "retrain", "exports/first", *options, "--classifier-only", "--out", "models/cleaned"
    ).stdout
    assert "Classifier: against reviewed labels" in report
    can_train = sum(coco_sample.images[each].split is Split.TRAIN for each in voted)
    assert can_train > 0

    page.goto(app.url)
    upload(page, photo)
    assert captions_of(page, photo.name) == [expected.baseline, expected.final]
    shipped_shares = page.locator(".gn-share").all_inner_texts()
    page.get_by_label("Model", exact=True).click()
    page.get_by_role("option", name="cleaned").click()
    expect(page.locator(".gn-model")).to_contain_text("Model cleaned", timeout=MODELS_MS)
    expect(page.locator(".gn-model")).to_contain_text(f"{can_train} of them reviewed")
    assert page.inner_text("#baseline-caption") == expected.baseline
    assert page.locator(".gn-share").all_inner_texts() != shipped_shares
