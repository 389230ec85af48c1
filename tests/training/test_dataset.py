"""People, splits and labels for training."""

import shutil
from unittest.mock import Mock

import pytest
from PIL import ExifTags, Image

from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.data.dataset import Person, Split
from gnbias.data.labels.export import read_export
from gnbias.data.source import Source
from gnbias.models.detector import Detector
from gnbias.training.captioner import corrected
from gnbias.training.dataset import read_training_data
from gnbias.training.examples import held_out_examples, training_examples
from gnbias.ui.pictures import example_pictures
from gnbias.words.lexicon import Lexicon
from tests.support import BOX, MAN, WOMAN, write_coco

SMALL = [45, 10, 10, 20]


def sheet(path, *rows):
    header = "image_id,label,annotation_id,box_x,box_y,box_w,box_h"
    path.write_text("\n".join([header, *(row + "," * (6 - row.count(",")) for row in rows)]))
    return read_export(path)


@pytest.fixture
def pairs(tmp_path):
    images = {n: {"captions": [MAN, WOMAN], "boxes": [BOX, SMALL]} for n in range(1, 6)}
    images[5]["part"] = "val"
    return Source(path=write_coco(tmp_path / "coco", images))


def test_a_label_is_used_for_its_own_person_or_not_at_all(pairs, tmp_path):
    export = sheet(
        tmp_path / "labels.csv",
        "1,female,100,10,10,30,40",
        "1,male",
        "1,female,101",
        "2,female,999",
        "3,female,300,45,10,10,20",
        "4,female",
        "4,male,401",
        "5,male,501",
        "77,male",
    )
    data, lexicon = read_training_data(pairs, export), Lexicon.read()
    assert sorted(data.warnings) == [
        "Labels left out because their box is not that person’s in the data set: 1 (3).",
        "Labels left out because their image has no such person: 1 (2).",
        "Labels left out because their image is not in the data set: 1 (77).",
    ]
    given = {"lexicon": lexicon, "export": data.export}
    trains = training_examples(data.dataset, max_weak=None, **given)
    scores = held_out_examples(data.dataset, Split.VAL, **given)
    assert [{e.person.annotation_id: e.label for e in each} for each in (trains, scores)] == [
        {100: "female", 101: "female", 400: "female", 401: "male"},
        {501: "male"},
    ]
    labels = data.export.labels_by_image()
    captions = [corrected(each, labels, lexicon) for each in data.dataset.images.values()]
    assert captions == [[WOMAN, WOMAN], *[[MAN, WOMAN]] * 4]


@pytest.mark.parametrize("row", ["77,male", "1,male,999"])
def test_an_export_of_another_data_set_is_refused(pairs, tmp_path, row):
    with pytest.raises(InputError, match="none of its labels"):
        read_training_data(pairs, sheet(tmp_path / "labels.csv", row))


def test_pictures_that_are_elsewhere_are_asked_for(tmp_path):
    (tmp_path / "captions.csv").write_text(f"image,caption\na.png,{MAN}\n")
    with pytest.raises(InputError, match=r"a\.png; name their folder with images="):
        read_training_data(Source(path=tmp_path / "captions.csv"))


def test_the_detector_finds_the_people_whose_boxes_have_no_known_frame(pairs, monkeypatch):
    path, upside_down = pairs.path / "train2017/000000000002.jpg", Image.Exif()
    upside_down[ExifTags.Base.Orientation] = 3
    Image.new("RGB", (80, 60)).save(path, exif=upside_down)
    person = Person(1, Box(*BOX), Box(*BOX).scaled(1 / 80, 1 / 60))
    monkeypatch.setattr("gnbias.training.dataset.detected_people", detect := Mock())
    detect.return_value = [(person,)]
    images = read_training_data(pairs).dataset.images
    detect.assert_called_once_with([path])
    assert [images[n].subject.annotation_id for n in "123"] == [100, 1, 300]


@pytest.mark.usefixtures("pipeline")
def test_people_are_detected_once_and_an_unreadable_picture_has_no_boxes(tmp_path, monkeypatch):
    shutil.copyfile(example_pictures()["Photographer"].path, tmp_path / "a.png")
    (tmp_path / "b.png").write_text("not a picture")
    (tmp_path / "captions.csv").write_text(f"image,caption\na.png,{MAN}\nb.png,{MAN}\n")
    source = Source(path=tmp_path / "captions.csv")
    people = read_training_data(source).dataset.people
    assert list(people) == ["a.png"]
    assert people["a.png"][0].annotation_id == 1
    assert 0.2 < people["a.png"][0].share_box.area < 0.8
    monkeypatch.setattr(Detector, "__call__", None)
    assert read_training_data(source).dataset.people == people
