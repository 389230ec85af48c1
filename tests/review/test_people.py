"""Any person in a picture, and not only its largest."""

import json
from contextlib import closing

import pytest

from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.export import read_export
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.importing import import_labels
from gnbias.review.leases import hand_out
from gnbias.review.loading import load_for_review
from gnbias.review.queue import build_queue, queue_rows, send_to_review
from gnbias.review.reviewers import by_name
from gnbias.review.status import review_status
from tests.release.support import run
from tests.review.support import read_csv, show_captions, sql, take, vote
from tests.support import CROWD, MAN, WOMAN, write_coco


@pytest.fixture
def coco(tmp_path):
    images = {n: {"captions": [MAN, WOMAN], "boxes": CROWD} for n in (1, 2)}
    return write_coco(tmp_path / "coco", {**images, 3: {"captions": [MAN] * 2, "boxes": CROWD}})


@pytest.fixture
def database(tmp_path, coco):
    with closing(Database(tmp_path / "db")) as database:
        load_for_review(database, read_dataset(coco), {"reasons": ["conflict"]})
        yield database


def queued(database):
    return sorted(row.annotation_id for row in queue_rows(database))


def test_the_plan_says_whom_of_an_image_to_queue_and_they_come_together(database):
    assert queued(database) == [100, 200]
    build_queue(database, {"people": "everyone"})
    assert queued(database) == [100, 101, 200, 201]
    assert take(database, "a") in ([1, 1, 2, 2], [2, 2, 1, 1])
    build_queue(database, {"min_size": 0, "reasons": ["all"]})
    status = review_status(database)
    assert (status.queued, status.people, status.loaded) == (9, 9, 3)


def test_only_the_largest_is_in_the_sample_that_captions_are_held_against(database):
    build_queue(database, {"people": "everyone", "reasons": ["sample"]})
    vote(database, "a", 3, "male")
    vote(database, "a", 3, "indeterminate", person=301)
    men = review_status(database).guesses.by_label["male"]
    assert (queued(database), men.sampled, men.guessed.value) == ([300, 301], 1, 0)


def test_any_box_can_be_sent_whatever_the_plan(database):
    send_to_review(database, [("3", 302)], by_name(database, "a"))
    build_queue(database, {"votes": 2})
    [first] = hand_out(database, by_name(database, "b"), count=1).items
    assert (first.image_id, first.share_box.w, queued(database)) == ("3", 0.05, [100, 200, 302])


def test_a_caption_that_may_be_about_another_labelled_person_is_left_alone(database, tmp_path):
    build_queue(database, {"people": "everyone"})
    for image, person, answer in [(1, 100, "male"), (2, 200, "male"), (2, 201, "female")]:
        vote(database, "a", image, answer, person=person)
    (tmp_path / "sheet.csv").write_text("image_id,annotation_id,label\n3,301,female\n")
    import_labels(database, tmp_path / "sheet.csv", reviewer="b")
    export_study(database, out := tmp_path / "out")
    rows = read_csv(out / "labels.csv")
    assert [row["annotation_id"] + ":" + row["size_rank"] for row in rows] == [
        "100:1", "200:1", "201:2", "301:2",
    ]  # fmt: skip
    own = json.loads((out / "corrected/annotations/captions_train2017.json").read_text())
    assert [each["caption"] for each in own["annotations"]] == [MAN, MAN, MAN, WOMAN, MAN, MAN]
    assert read_export(out).labels_by_image().keys() == {"1", "2"}


def test_people_whom_a_later_load_adds_are_not_blind_to_those_who_saw_the_captions(database, coco):
    sql(database.path, "DELETE FROM items WHERE size_rank > 1")  # as in a released study
    show_captions(database, "a", 1)
    report = load_for_review(database, read_dataset(coco), {"people": "everyone"})
    assert (report.added, report.queued, take(database, "a")) == (0, 4, [2, 2])


def test_the_list_is_a_sheet_that_can_be_filled_in_and_imported(database, tmp_path):
    build_queue(database, {"people": "everyone"})
    vote(database, "a", 2, "female", person=201)
    lines = run("review", "list", "--json", "--db", database.path).lines()
    expected = {"image_id": 2, "annotation_id": 201, "reason": "conflict", "votes": 1}
    [labelled] = [each for each in lines if each["label"] == "female"]
    assert (len(lines), expected.items() <= labelled.items()) == (4, True)
    sheet = run("review", "list", "--blank", "--db", database.path).out
    assert "female" not in sheet
    (tmp_path / "sheet.csv").write_text(sheet.replace("1,101,conflict,0,", "1,101,conflict,0,male"))
    assert import_labels(database, tmp_path / "sheet.csv", reviewer="b").added == 1
    assert {row.annotation_id: row.label for row in queue_rows(database) if row.votes} == {
        101: "male",
        201: "female",
    }
