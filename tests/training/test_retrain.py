import filecmp
import json
from unittest.mock import Mock

import pytest
from PIL import Image

from gnbias import retrain
from gnbias.base.labels import Box
from gnbias.data.dataset import Person
from gnbias.data.download import download
from gnbias.data.labels.export import Additions, read_export
from gnbias.models.folder import ModelFolder, Part
from gnbias.training import dataset as training_data
from gnbias.training.recipe import read_recipe
from tests.data.support import CocoServer
from tests.support import BOX, MAN, training_images
from tests.training.support import (
    KINDS,
    coloured_coco,
    train_captioners_into,
    train_classifier_into,
)

pytestmark = pytest.mark.usefixtures("small_encoder")
SMOKE = read_recipe("smoke")


def true_labels(path, image_ids):
    path.write_text("image_id,label\n" + "".join(f"{n},{KINDS[n % 3][2]}\n" for n in image_ids))
    return path


@pytest.fixture(scope="module")
def base(tmp_path_factory, small_encoder):
    folder = tmp_path_factory.mktemp("base")
    coco = coloured_coco(folder / "coco", range(1, 25), held_out=range(31, 37))
    captioners = train_captioners_into(folder / "a", coco, SMOKE)
    return train_classifier_into(folder / "models", coco, SMOKE, models=captioners.path)


def is_reused(out, base, part):
    return filecmp.cmp(*(each / part / "weights.safetensors" for each in (out, base.path)), False)


def test_cleaned_labels_mend_both_models_and_held_out_ones_only_score(base, tmp_path):
    labels = true_labels(tmp_path / "labels.csv", [*range(1, 25), 31, 32])
    found = retrain(
        labels, data=base.path.with_name("coco"), out=tmp_path / "out", models=base.path
    )
    right = found.classifier["all"]["right"]
    assert (right.people, right.after, found.seeds) == (4, 1, 3)
    assert right.before <= 0.5
    assert found.classifier["reviewed"]["accuracy"].people == 2
    assert found.baseline_cider.people == 6
    folder = ModelFolder(tmp_path / "out")
    assert [is_reused(folder.path, base, part) for part in Part] == [False, True, False]
    assert training_images(folder) == set(map(str, range(1, 25)))
    assert folder.run(Part.BASELINE)["export"] == read_export(labels).sha256
    assert not folder.run(Part.CLASSIFIER)["refined"]
    assert folder.threshold() == base.threshold() == SMOKE.classifier.threshold
    assert "Women called men" in (folder.path / "report.html").read_text(encoding="utf-8")


def test_labels_that_change_no_caption_reuse_the_baseline_and_a_wrong_box_leaves(base, tmp_path):
    (tmp_path / "labels.csv").write_text("image_id,label\n3,male\n6,wrong box\n")
    retrain(
        tmp_path / "labels.csv",
        data=base.path.with_name("coco"),
        out=tmp_path / "out",
        models=base.path,
    )
    assert is_reused(tmp_path / "out", base, Part.BASELINE)
    assert ModelFolder(tmp_path / "out").trained_on(Part.CLASSIFIER) == set(
        map(str, range(1, 25))
    ) - {"6"}


def test_on_other_pictures_fetched_on_demand_the_models_are_refined(base, tmp_path, monkeypatch):
    with CocoServer(coloured_coco(tmp_path / "served", [49, 51], held_out=[61, 63])) as server:
        monkeypatch.setenv("GNBIAS_COCO_URL", server.url)
        download(tmp_path / "coco", [], lambda *step: None)
        retrain(
            true_labels(tmp_path / "labels.csv", [49]),
            data=tmp_path / "coco",
            out=tmp_path / "out",
            models=base.path,
        )
    folder = ModelFolder(tmp_path / "out")
    for part in (Part.BASELINE, Part.CLASSIFIER):
        assert folder.run(part)["refined"]
        assert folder.trained_on(part) == base.trained_on(part) | {"49", "51"}


def test_a_sheet_with_one_caption_a_photo_gets_a_before_and_after(base, tmp_path, monkeypatch):
    photos, export, out = tmp_path / "photos", tmp_path / "export", tmp_path / "out"
    photos.mkdir()
    export.mkdir()
    names = [f"{letter} photo.png" for letter in "abcde"]
    for number, name in enumerate(names):
        Image.new("RGB", (80, 60), (50 * number, 20, 99)).save(photos / name)
    data = tmp_path / "alt text.csv"
    data.write_text("image,caption\n" + "".join(f"{name},{MAN}\n" for name in names))
    rows = "".join(f"{name},female,1\n" for name in names[1:])
    (export / "labels.csv").write_text("image_id,label,annotation_id\n" + rows)
    person = Person(1, Box(*BOX), Box(*BOX).scaled(1 / 80, 1 / 60))
    splits = dict(zip(names, ["train"] * 3 + ["test"] * 2, strict=True))
    study = Additions(people=dict.fromkeys(names[:-1], (person,)), splits=splits)
    (export / "people.json").write_text(study.model_dump_json())
    detect = Mock(return_value=[(person,)])
    monkeypatch.setattr(training_data, "detected_people", detect)

    found = retrain(export, data=data, images=photos, out=out, models=base.path)
    detect.assert_called_once_with([photos / names[-1]])
    assert found.classifier["reviewed"]["accuracy"].people == 2
    assert found.baseline["reviewed"]["accuracy"].people == 2
    said = " ".join([*found.steps, *found.warnings])
    for part in (
        "5 captions of 5 images",
        "“before” is the one that you started from",
        "correct the captions of 2 training images",
        "reviewed: 0 male, 2 female",
        "by at least 50 points",
    ):
        assert part in said
    assert json.loads((out / "splits.json").read_text()) == {"train": names[:3], "test": names[3:]}
    assert json.loads((out / "classifier/trained_on.json").read_text())[-2:] == names[1:3]
