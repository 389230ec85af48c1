"""A study knows its data set."""

import json
import shutil

import pytest
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import read_dataset
from gnbias.review.exporting import export_study
from gnbias.review.loading import default_source, load_for_review
from tests.review.support import sql, vote
from tests.support import CROWD, FIVE_IMAGES, write_coco


def test_a_moved_folder_works_also_with_smaller_pictures(database, tiny_coco, tmp_path):
    vote(database, "a", 2, "female")
    moved = tiny_coco.rename(tmp_path / "moved")
    [warning] = export_study(database, tmp_path / "without").warnings
    assert "Your own caption files are not in the export" in warning
    for path in moved.glob("*/*.jpg"):
        Image.open(path).resize((40, 30)).save(path, quality=40)
    assert load_for_review(database, read_dataset(moved)).already_loaded == 4
    assert default_source(database.path).path == moved.resolve()
    assert export_study(database, tmp_path / "with").counts["corrected"] == 1


def test_other_pictures_under_the_same_ids_are_refused(database, tiny_coco, tmp_path):
    other = shutil.copytree(tiny_coco, tmp_path / "other")
    Image.new("RGB", (80, 60), "white").save(other / "train2017/000000000003.jpg")
    before = sql(database.path, "SELECT * FROM study")
    with pytest.raises(InputError, match="not the study's data set: image '3' showed something"):
        load_for_review(database, read_dataset(other))
    assert sql(database.path, "SELECT * FROM study") == before


def test_a_study_without_thumbnails_goes_by_the_boxes(database, tiny_coco, tmp_path):
    sql(database.path, "UPDATE images SET thumbnail = NULL")  # as in a released study
    other = {n: {**image, "boxes": CROWD} for n, image in FIVE_IMAGES.items()}
    with pytest.raises(InputError, match="and 3 more showed something else"):
        load_for_review(database, read_dataset(write_coco(tmp_path / "other", other)))
    load_for_review(database, read_dataset(tiny_coco))
    assert sql(database.path, "SELECT count(thumbnail) FROM images") == [(4,)]


def test_a_changed_caption_is_no_other_data_set(database, tiny_coco):
    path = tiny_coco / "annotations/captions_train2017.json"
    path.write_text(json.dumps(json.loads(path.read_text().replace("bench", "wall"))))
    assert load_for_review(database, read_dataset(tiny_coco)).already_loaded == 4
