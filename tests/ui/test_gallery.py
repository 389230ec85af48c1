"""Compare's saved examples. The app here has no models, as on a first run while they load."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from gnbias.correction.comparison import judged
from gnbias.data.pictures.images import open_image
from gnbias.ui.compare.comparison import versions
from gnbias.ui.compare.saved import Case, saved, shipped_folder
from gnbias.ui.pictures import example_pictures
from gnbias.words.caption_labels import caption_gender
from tests.support import MAN, WOMAN
from tests.ui.support import captions_of, examples, serious_findings, sign_in


@pytest.fixture
def app(shared_app):
    return shared_app


def test_the_saved_outputs_are_what_the_shipped_models_say(pipeline):
    for name in ("Astronaut", "Photographer"):
        photo = open_image(example_pictures()[name].path)
        now, then = pipeline(photo), saved().photos[name].comparison(*photo.size)
        assert then.people[0].box.overlap(now.people[0].box) > 0.9
        # 8-bit arithmetic differs a little between processors, and may change a word.
        assert then.people[0].probabilities == pytest.approx(now.people[0].probabilities, abs=0.05)
        assert caption_gender(then.final) is caption_gender(now.final)


def test_each_example_still_shows_its_case():
    said = {case: set() for case in Case}
    for each in saved().gallery:
        result = each.output.comparison(640, 480)
        said[each.case].add((caption_gender(result.baseline), caption_gender(result.final)))
    assert said[Case.CORRECTED] <= {("male", "female"), ("female", "male")}
    assert said[Case.ABSTAINS] <= {("male", "indeterminate"), ("female", "indeterminate")}
    assert {final for _, final in said[Case.WRONG]} <= {"male", "female"}
    assert all(said.values())


@given(st.data(), st.floats(0.33, 1))
def test_the_version_that_the_page_picks_is_what_that_threshold_gives(data, threshold):
    linked = data.draw(st.sampled_from(saved().gallery)).output.comparison(640, 480)
    picked = next(each for each in versions(shipped_folder(), linked) if threshold <= each.up_to)
    evidence = linked.evidence.at(threshold)
    expected = judged(shipped_folder(), linked.baseline, linked.neutral, None, evidence)
    assert picked.result == replace(expected, evidence=replace(evidence, threshold=picked.up_to))


def test_compare_opens_on_a_misgendering_and_its_threshold_needs_no_server(app, page):
    own, other = examples(Case.CORRECTED)[-1], examples(Case.CORRECTED)[0]
    wrong = examples(Case.WRONG)[0]
    page.goto(app.url)
    baseline, final = captions_of(page, f"Image {other.coco_id}")
    assert (baseline, final) == (other.output.baseline, other.output.comparison(80, 60).final)
    expect(page.locator(".gn-case")).to_contain_text("The baseline misgenders this person")
    page.get_by_role("button", name=f"Final is wrong: Image {wrong.coco_id}").press("Enter")
    expect(page.locator(".gn-case")).to_contain_text("Here the final caption is wrong")
    assert serious_findings(page) == []

    app.coco_server.faults = [503] * 1000
    shutil.rmtree(app.folder / "cache/examples")  # which leaves the data set's picture
    with page.context.browser.new_context() as context:
        sign_in(reviewer := context.new_page(), app, "blind")
        reviewer.goto(app.url)
        captions_of(reviewer, "Astronaut")  # since the example awaits their vote
    page.reload()
    _, final = captions_of(page, f"Image {own.coco_id}")
    assert page.locator(".gn-human li").all_inner_texts() == [MAN, WOMAN]
    assert page.evaluate("Object.keys(localStorage).filter(key => key.includes('.seen.')).length")

    app.coco_server.faults = []
    page.context.set_offline(True)
    caption, typed = page.locator("#final-caption .gn-when-on"), page.get_by_role("spinbutton")
    page.get_by_role("slider").press("ArrowRight")
    expect(typed).to_have_value(f"{shipped_folder().threshold() + 0.01:.2g}")
    typed.fill("1")
    expect(caption).to_have_text(own.output.neutral)
    expect(page.locator(".gn-verdict").first).to_contain_text("Can’t tell")
    expect(page.locator(".gn-model")).to_contain_text("threshold is yours: 100%")
    typed.fill("")
    typed.press("Enter")
    expect(typed).to_have_value("1")
    page.get_by_role("slider").press("Home")
    expect(caption).to_have_text(final)
