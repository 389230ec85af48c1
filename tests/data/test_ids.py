import json

import pytest

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import matched_ids, read_dataset
from gnbias.data.ids import ImageIndex
from gnbias.data.source import Source

COCO, SHIFTED = {"42": "000000000042.jpg"}, {"1": "0.jpg", "2": "1.jpg"}


@pytest.mark.parametrize(
    ("images", "name", "found"),
    [
        *[
            (COCO, name, "42")
            for name in (
                "42", "42.0", "042", "'42", "42.jpg", "val2014/COCO_val2014_000000000042.jpg",
                "https://a.invalid/x/000000000042.jpg?key=1", "C:\\coco\\000000000042.png",
                "/data/upload/1/ab12cd30-000000000042.jpg",
            )
        ],
        (COCO, "42.000", None),
        (COCO, "1/42", None),
        (SHIFTED, "1.jpg", "2"),
        (SHIFTED, "1", "1"),
        (SHIFTED, "2.jpg", None),
        (SHIFTED, "0", None),
        ({"coco_42": "val/000000000042.jpg"}, "42", "coco_42"),
        (["42"], "42.jpg", "42"),
        (["42.jpg"], "42", "42.jpg"),
        (["007"], "7", "007"),
        (["1.jpg"], "001.jpg", None),
        (["1.jpg"], "1.png", None),
        (["a/1.jpg"], "b/1.jpg", None),
        (["a/1.jpg", "b/1.jpg"], "/home/me/b/1.jpg", "b/1.jpg"),
        (["a/1.jpg", "b/1.jpg"], "http://a.invalid/b/1.jpg", "b/1.jpg"),
        (["http://a.invalid/1.jpg"], "http://b.invalid/1.jpg", None),
        (["photos/my café.jpg"], "http://a.invalid/x/my%20cafe%CC%81.jpg", "photos/my café.jpg"),
        (["p/my cat (2).jpg"], "/data/upload/3/0123abcd-my_cat_2.jpg", "p/my cat (2).jpg"),
        (["photos/a.jpg"], "/data/local-files/?d=set/photos/a.jpg", "photos/a.jpg"),
        (["pond.jpg"], "pond", "pond.jpg"),
    ],
)  # fmt: skip
def test_a_name_finds_its_image_or_none(images, name, found):
    assert ImageIndex(images, images if isinstance(images, dict) else {}).find(name) == found


@pytest.mark.parametrize(
    ("ids", "name"), [(["a/1.jpg", "b/1.jpg"], "1.jpg"), (["1.jpg", "1.png"], "1")]
)
def test_a_name_that_fits_two_images_is_refused(ids, name):
    with pytest.raises(InputError, match=f"could mean the image '{ids[0]}' or '{ids[1]}'"):
        ImageIndex(ids, {}).find(name)


def coco(names, **annotation):
    images = [
        {"id": int(n), "file_name": name, "width": 10, "height": 10} for n, name in names.items()
    ]
    annotations = [
        {"image_id": int(n), "caption": "a", "bbox": [0, 0, int(n), 1], **annotation} for n in names
    ]
    return {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person"}],
    }


def entries(*images):
    return [{**each, "caption": "a"} for each in images]


BLIP = entries({"image_id": "coco_42", "image": "val2014/COCO_val2014_000000000042.jpg"})


@pytest.mark.parametrize(
    ("results", "references", "matched"),
    [
        (
            entries({"file": "0.jpg"}, {"file": "1.jpg"}, {"file": "2.jpg"}),
            coco(SHIFTED),
            {"0.jpg": "1", "1.jpg": "2"},
        ),
        (
            entries({"image_id": 1, "file": "1.jpg"}, {"image_id": 2, "file": "x.jpg"}),
            coco(SHIFTED),
            {"1": "2"},
        ),
        (
            entries({"image_id": 1, "file": "2.jpg"}),
            entries({"image_id": 1}, {"image_id": 2}),
            {"1": "1"},
        ),
        (entries({"image_id": 42}), BLIP, {"42": "coco_42"}),
        (BLIP, coco(COCO), {"coco_42": "42"}),
        (BLIP, entries({"image_id": 42}), {"coco_42": "42"}),
        (entries({"image": "42.jpg"}, {"image": 42}), coco(COCO), {"42.jpg": "42", "42": "42"}),
    ],
)
def test_results_are_joined_by_file_name_before_id(tmp_path, results, references, matched):
    for name, content in (("a", results), ("b", references)):
        (tmp_path / name).write_text(json.dumps(content))
    assert matched_ids(read_dataset(tmp_path / "a"), read_dataset(tmp_path / "b")) == matched


def test_boxes_are_joined_by_file_name_before_id(tmp_path):
    source = Source(path=tmp_path / "a", instances=tmp_path / "b")
    source.path.write_text(json.dumps(coco({"1": "pond.jpg", "2": "kite.jpg"})))
    source.instances.write_text(json.dumps(coco({"1": "kite.jpg", "2": "pond.jpg"}, category_id=1)))
    assert read_dataset(source).sizes == pytest.approx({"1": 0.02, "2": 0.01})
    source.instances.write_text(json.dumps(coco({"1": "goat.jpg"}, category_id=1)))
    with pytest.raises(InputError, match="none of the images"):
        read_dataset(source)
