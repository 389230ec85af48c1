"""A label belongs to the person whom it names."""

import json

import pytest
from PIL import Image

from gnbias.base.errors import InputError, ModelUnavailableError
from gnbias.base.labels import Box, Label
from gnbias.data.dataset import Person
from gnbias.data.labels.export import LABELS_FILE, PEOPLE_FILE, Additions
from gnbias.evaluation.files import evaluate_results
from gnbias.evaluation.report import evaluation_report
from tests.release.support import FIXTURES
from tests.support import MAN, skip_without, write_coco

pytestmark = pytest.mark.usefixtures("no_java")
MALE, FEMALE, NEUTRAL = Label
LARGE, SMALL = "over 30%", "2 to 10%"


@pytest.fixture
def evaluate(tmp_path):
    """Images 1 to 5 are captioned "a man". In image 1, person 100 is large and 101 is small."""
    image = {"captions": [MAN] * 3, "boxes": [[0, 0, 40, 60], [50, 0, 10, 20]], "part": "val"}
    coco = write_coco(tmp_path / "coco", dict.fromkeys(range(1, 6), image))
    results = tmp_path / "mine.json"
    results.write_text(json.dumps([{"image_id": n, "caption": MAN} for n in range(1, 6)]))

    def sheet(name, rows):
        (tmp_path / name).write_text("\n".join(["image_id,annotation_id,label", *rows.split()]))
        return tmp_path / name

    def evaluate(labels, classifier=None, *, boxes=True):
        return evaluate_results(
            results,
            references=coco if boxes else results,
            labels=sheet("labels.csv", labels),
            classifier=classifier and sheet("theirs.csv", classifier),
        )

    return evaluate


def warning(found, words):
    [text] = [each for each in found.warnings if words in each]
    return text


def test_a_caption_is_scored_only_where_its_person_is_clear(evaluate):
    found = evaluate(
        "1,100,male 1,101,male  2,200,female 2,201,indeterminate  3,300,female 3,301,male "
        "4,401,female  5,500,indeterminate 5,501,male"
    )
    gender = found.systems[0].gender
    assert (gender.rates.right, gender.rates.wrong, list(gender.by_size)) == (0.5, 0.5, [LARGE])
    assert found.labels == {MALE: 1, FEMALE: 1, NEUTRAL: 0}
    assert found.labelled_people == {MALE: 4, FEMALE: 3, NEUTRAL: 2}
    assert warning(found, "different labels").endswith("2 (3, 5).")
    assert warning(found, "largest person has no label").endswith("1 (4).")
    assert found.systems[0].scores["gendered"]["all"].images == 5


def test_a_classifier_is_scored_on_each_person_at_their_own_size(evaluate):
    found = evaluate(
        "1,100,male 1,101,female  2,201,female  3,,female  4,400,male",
        "1,101,male 1,100,male  2,,female  3,300,female 3,301,male  4,,male",
    )
    sizes = found.classifiers["theirs"].by_size
    assert {size: (r.labelled(*Label), r.right) for size, r in sizes.items()} == {
        LARGE: (3, 1),
        SMALL: (1, 0),
    }
    assert warning(found, "no answer").endswith("1 (annotation 201 of image 2).")


def test_a_classifier_is_reported_when_no_caption_can_be_scored(evaluate):
    report = evaluation_report(evaluate("1,101,female", "1,101,female"))
    [table] = [each for each in report.tables if each.key == "gender_by_size"]
    [row] = table.written()
    assert row[:4] == ["theirs", SMALL, "1", "100.0% (20.7% to 100.0%)"]
    assert "each labelled person: 0 male, 1 female" in " ".join(report.facts)


def test_a_label_for_an_absent_person_is_given_to_nobody(evaluate):
    found = evaluate("1,200,female 2,200,male 9,,male")
    assert found.labelled_people == found.labels == {MALE: 1, FEMALE: 0, NEUTRAL: 0}
    assert warning(found, "does not have").endswith("1 (annotation 200 of image 1).")
    assert warning(found, "not in the references").endswith("1 (9).")


def test_the_largest_person_named_in_two_ways_is_one_person(evaluate):
    assert evaluate("1,,male 1,100,male").labelled_people[MALE] == 1
    with pytest.raises(InputError, match="image 1 has two different labels"):
        evaluate("1,,male 1,100,female")


def test_without_boxes_people_are_told_apart_by_their_ids(evaluate):
    found = evaluate(
        "1,100,male  2,200,male 2,201,male  3,300,male 3,301,female",
        "1,101,female  2,,female  3,301,female 3,300,female",
        boxes=False,
    )
    assert found.labels == {MALE: 2, FEMALE: 0, NEUTRAL: 0}
    assert warning(found, "no boxes say").endswith("1 (3).")
    assert "1 (annotation 100 of image 1)" in warning(found, "labels.csv: people with no box")
    rates = found.classifiers["theirs"].rates
    assert (rates.labelled(*Label), rates.right) == (2, 0.5)


@pytest.mark.slow
def test_models_run_on_anyones_pictures_and_see_each_detected_person(tmp_path):
    """The released test models take red for male and green for female."""
    pictures, export, sheet = tmp_path / "photos", tmp_path / "export", tmp_path / "text/alt.csv"
    for folder in (pictures, export, sheet.parent):
        folder.mkdir()
    picture = Image.new("RGB", (100, 50))
    people = [
        Person(n, box, box.scaled(1 / 100, 1 / 50))
        for n, box in enumerate([Box(0, 0, 40, 50), Box(60, 0, 15, 20)], start=1)
    ]
    for person, colour in zip(people, ("red.png", "green.png"), strict=True):
        with Image.open(FIXTURES / colour) as patch:
            picture.paste(patch.resize(person.box[2:]), person.box[:2])
    picture.save(pictures / "1.png")
    sheet.write_text("file_name,caption\n1.png,Two people.\n")
    (export / LABELS_FILE).write_text("image_id,annotation_id,label\n1.png,1,male\n1.png,2,female")
    (export / PEOPLE_FILE).write_text(Additions(people={"1.png": people}).model_dump_json())
    options = {"labels": export, "models": FIXTURES / "run/models"}
    with pytest.raises(InputError, match="images="):
        evaluate_results(references=sheet, **options)
    try:
        found = evaluate_results(references=sheet, images=pictures, **options)
    except ModelUnavailableError as error:
        skip_without(f"the hub's models: {error}")
    sizes = found.classifiers["classifier"].by_size
    assert {size: rates.right for size, rates in sizes.items()} == {LARGE: 1, SMALL: 1}
    # They were trained on another image 1.
    assert [each.coverage.trained_on for each in found.systems] == [[]] * 3
    alone = evaluate_results(images=pictures, **options)
    assert alone.classifiers == found.classifiers
