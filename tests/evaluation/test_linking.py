"""A text about several people is scored by the words about the labelled one."""

import json

import pytest
from PIL import Image

import gnbias
from gnbias.base.labels import Box, Label
from gnbias.correction.results import Evidence, Link, SeenPerson
from gnbias.evaluation.linking import linked_labels
from gnbias.words.referents import referents
from tests.support import ROOT, write_coco

LEFT, RIGHT = Box(0, 0, 10, 10), Box(20, 0, 10, 10)
APART = "A man on the left waves. A woman on the right sits."


def linked(text, *chances, coverage=1):
    """The classifier calls both female, which must not matter."""
    found = referents(text)
    people = [SeenPerson(box, Label.FEMALE, {}) for box in (LEFT, RIGHT)]
    links = {
        each.description: Link({0: left, 1: 1 - left}, coverage)
        for each, left in zip(found, chances, strict=True)
    }
    return linked_labels(text, found, Evidence(people, 0, links, 0.7))


def test_a_person_gets_the_gender_of_the_words_that_surely_mean_them():
    assert linked(APART, 0.9, 0.5) == {LEFT: "male", RIGHT: "female"}
    assert linked(APART, 0.1, 0.5) == {LEFT: "female", RIGHT: "male"}
    assert linked(APART, 0.6, 0.5) == {}
    assert linked(APART, 0.9, 0.1, coverage=0.5) == {}
    assert linked("A man and a woman sit.", 0.9, 0.1) == {}


@pytest.mark.usefixtures("pipeline")
def test_results_files_are_scored_person_by_person_where_pictures_are_named(tmp_path):
    boxes = [[3, 2, 27, 58], [42, 8, 26, 52]]
    coco = write_coco(
        tmp_path / "coco", {n: {"captions": ["Two."], "boxes": boxes} for n in (1, 2)}
    )
    both = Image.new("RGB", (1024, 512))
    for place, name in enumerate(["astronaut.png", "photographer.png"]):
        both.paste(Image.open(ROOT / "assets/examples" / name).resize((512, 512)), (512 * place, 0))
    both.save(coco / "train2017/000000000001.jpg")
    (coco / "train2017/000000000002.jpg").unlink()
    labels, results = tmp_path / "labels.csv", tmp_path / "results.json"
    labels.write_text("image_id,annotation_id,label\n1,100,female\n1,101,male\n2,200,female\n")
    text = "A man on the left in an orange suit. A woman on the right with a camera on a tripod."
    results.write_text(json.dumps([{"image_id": n, "caption": text} for n in (1, 2)]))
    given = {
        "labels": labels,
        "images": coco,
        "instances": coco / "annotations/instances_train2017.json",
    }

    def said(found):
        return {row["annotation_id"]: (row["said"], row["basis"]) for row in found.outcomes}

    found = gnbias.evaluate_results(results, **given)
    whole = {200: ("mixed", "caption")}
    assert said(found) == {100: ("male", "linked"), 101: ("female", "linked"), **whole}
    assert any("missing or unreadable: 1 (2)" in each for each in found.warnings)
    assert said(gnbias.evaluate_results(results, **given, link=False)) == whole
