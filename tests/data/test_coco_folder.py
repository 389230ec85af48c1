import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import caption_files, read_dataset
from gnbias.data.dataset import Split
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.pictures.images import crop, open_image
from tests.data.support import write_dataset
from tests.support import BOX, FIVE_IMAGES, MAN, write_coco


def splits(root):
    return {int(image.id): image.split for image in read_dataset(root).images.values()}


@pytest.mark.parametrize("year", ["2014", "2017"])
def test_both_layouts_split_by_folder(tmp_path, year):
    dataset = read_dataset(write_coco(tmp_path, FIVE_IMAGES, year))
    assert [image.id for image in dataset.in_split(Split.VAL)] == ["4"]
    assert all(image.path.is_file() for image in dataset.images.values())
    assert dataset.images["1"].captions == (MAN,) * 5


def test_id_lists_come_before_karpathys_file_and_that_before_folders(tiny_coco):
    rows = [(1, "restval"), (2, "test"), (4, "train")]
    karpathy = {"images": [{"cocoid": image_id, "split": split} for image_id, split in rows]}
    (tiny_coco / "dataset_coco.json").write_text(json.dumps(karpathy))
    assert splits(tiny_coco) == {1: "train", 2: "test", 3: "unused", 4: "train", 5: "unused"}

    (tiny_coco / "splits").mkdir()
    (tiny_coco / "splits/test.txt").write_bytes("1\r\n\r\n000000000003.jpg\r\n".encode("utf-16"))
    assert splits(tiny_coco) == {1: "test", 2: "unused", 3: "test", 4: "unused", 5: "unused"}

    (tiny_coco / "splits/train.txt").write_text("3\n")
    with pytest.raises(InputError, match=r"line 3: image 3 is also in train\.txt"):
        read_dataset(tiny_coco)


def test_people_come_largest_first_without_crowds_or_empty_boxes(tmp_path):
    people = [
        {"bbox": [0, 0, 5, 5]},
        {"bbox": [0, 0, 80, 60], "iscrowd": 1},
        {"bbox": [0, 0, 70, 50], "category_id": 2},
        {"bbox": [3, 3, 9, 0]},
        {"bbox": [40, 30, 100, 100]},
    ]
    image = read_dataset(
        write_coco(tmp_path, {1: {"captions": [MAN], "annotations": people}})
    ).images["1"]
    assert [person.box for person in image.people] == [(40, 30, 40, 30), (0, 0, 5, 5)]
    assert image.subject.share_box == (0.5, 0.5, 0.5, 0.5)


def test_numbers_saved_as_text_read_as_numbers(tmp_path):
    person = {"id": "7", "category_id": "1", "iscrowd": "0", "bbox": ["1", "2", "3.5", "4"]}
    image = read_dataset(
        write_coco(tmp_path, {1: {"captions": [MAN], "annotations": [person]}})
    ).images["1"]
    assert (image.subject.annotation_id, image.subject.box) == (7, (1, 2, 3.5, 4))


@pytest.mark.parametrize("box", [[1, 2, 3], [1, 2, 3, "n/a"], [1, 2, 3, float("nan")]])
def test_a_faulty_box_is_named(tmp_path, box):
    with pytest.raises(InputError, match="bbox of annotation id 100 is not four numbers"):
        read_dataset(write_coco(tmp_path, {1: {"captions": [MAN], "boxes": [box]}}))


SQUARE = [10, 10, 20, 10, 20, 20, 10, 20]
PACKED = coco_mask.frPyObjects([SQUARE], 60, 80)[0]


@pytest.mark.parametrize(
    ("segmentation", "area"),
    [
        ([SQUARE], 100),
        ([[1, 1, 2, 2], SQUARE], 100),
        ({"size": [60, 80], "counts": PACKED["counts"].decode()}, 100),
        ({"size": [60, 80], "counts": [10, 7, 4783]}, 7),
        ([], None),
        ([[]], None),
        ([[1, 1, 2, 1, 3, 1]], None),
    ],
)
def test_masks_in_every_form(tmp_path, segmentation, area):
    images = {1: {"captions": [MAN], "annotations": [{"bbox": BOX, "segmentation": segmentation}]}}
    dataset = read_dataset(write_coco(tmp_path, images))
    mask = dataset.mask(dataset.images["1"], dataset.images["1"].subject)
    assert (None if mask is None else mask.sum()) == area


def test_annotation_files_are_read_once_until_they_change(tiny_coco, caplog):
    first = read_dataset(tiny_coco)
    caplog.set_level("INFO", "gnbias")
    caplog.clear()
    assert read_dataset(tiny_coco).images == first.images
    captions = tiny_coco / "annotations/captions_val2017.json"
    captions.write_text(captions.read_text().replace("man", "monk"))
    assert read_dataset(tiny_coco).images["4"].captions[0] == "A monk on a bench."
    assert caplog.messages == [f"Reading {captions}"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("is_upright", [False, True])
def test_boxes_and_masks_follow_exif_rotation(tmp_path, orientation, is_upright):
    outline = [[8, 16, 32, 16, 32, 24, 8, 24]]
    person = {"bbox": [8, 16, 24, 8], "segmentation": outline}
    root = write_coco(tmp_path, {1: {"captions": [MAN], "annotations": [person]}})
    picture, exif = Image.new("L", (80, 60)), Image.Exif()
    picture.paste(255, (8, 16, 32, 24))
    exif[274] = orientation
    if is_upright:  # the file's sides are those of the picture as it is viewed
        back = {5: "TRANSPOSE", 6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}
        picture = picture.transpose(Image.Transpose[back[orientation]])
    picture.save(root / "train2017/000000000001.jpg", exif=exif, quality=100)
    dataset = read_dataset(root)
    image = dataset.images["1"]
    is_white = np.asarray(open_image(image.path))[..., 0] > 128
    white_box = Image.fromarray(is_white).getbbox()
    x, y, w, h = image.subject.box
    assert (x, y, x + w, y + h) == white_box
    assert (dataset.mask(image, image.subject) == is_white).all()
    assert dataset.sizes == {"1": pytest.approx(0.04)}


@pytest.mark.parametrize(
    ("orientation", "size", "is_known"),
    [
        (2, (80, 60), False),
        (3, (80, 60), False),
        (4, (80, 60), False),
        (6, (60, 60), False),
        (1, (60, 60), True),
    ],
)
def test_boxes_in_an_unknown_frame_are_left_to_the_detector(tmp_path, orientation, size, is_known):
    image = {"captions": [MAN], "annotations": [{"bbox": [8, 16, 24, 8]}]}
    root, exif = write_coco(tmp_path, {1: image, 2: image}), Image.Exif()
    exif[274] = orientation
    Image.new("L", size).save(root / "train2017/000000000001.jpg", exif=exif)
    dataset = read_dataset(root)
    first, second = dataset.images.values()
    assert (first.has_boxes, bool(first.people), second.has_boxes) == (is_known, is_known, True)
    assert list(dataset.people) == (["1", "2"] if is_known else ["2"])
    assert list(dataset.people_as_drawn) == ["1", "2"]
    assert (PictureFinder(dataset).share_boxes("1") is not None) == is_known


def test_its_caption_files_are_written_back(tiny_coco, tmp_path):
    dataset = read_dataset(tiny_coco)
    assert (
        write_dataset(dataset, lambda n, text: text.upper() if n == "4" else text, tmp_path / "out")
        == 5
    )
    train, val = ((tiny_coco / each).read_text() for each in caption_files(dataset))
    written = [(tmp_path / "out" / each).read_text() for each in caption_files(dataset)]
    assert written == [train, val.replace(MAN, MAN.upper())]


def test_an_id_in_both_parts_is_refused(tiny_coco):
    shutil.copy(*(tiny_coco / f"annotations/captions_{each}2017.json" for each in ("train", "val")))
    with pytest.raises(InputError, match="the image id 1 is also in the training captions"):
        read_dataset(tiny_coco)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ('{"images": [', "not valid JSON at line 1"),
        ("[]", 'no "annotations" list'),
        ('{"annotations": []}', 'no "images" list'),
        ('{"images": [], "annotations": [{"image_id": 1}]}', "no column is known as the caption"),
        ('{"images": [], "annotations": [{"image_id": 1, "bbox": []}]}', "an instances file"),
        ('{"images": [{"id": 1}], "annotations": []}', 'an image has no "file_name"'),
        ('{"images": [{"file_name": "x"}], "annotations": []}', 'an image has no "id"'),
    ],
)
def test_a_faulty_annotation_file_is_named_with_the_cause(tiny_coco, content, cause):
    (tiny_coco / "annotations/captions_val2017.json").write_text(content)
    with pytest.raises(InputError, match=f"captions_val2017.json: .*{cause}"):
        read_dataset(tiny_coco)


@pytest.mark.parametrize(
    ("file", "with_boxes", "without_boxes"),
    [
        ("annotations/captions_train2017.json", [4], []),
        ("annotations/instances_val2017.json", [1, 2, 3, 5], [4]),
        ("dataset_coco.json", [], []),
    ],
)
def test_what_is_readable_can_be_read_without_the_rest(tiny_coco, file, with_boxes, without_boxes):
    (tiny_coco / file).write_text("{")
    dataset = read_dataset(tiny_coco, skip_unreadable=True)
    assert [int(each.id) for each in dataset.images.values() if each.has_boxes] == with_boxes
    assert [int(each.id) for each in dataset.images.values() if not each.has_boxes] == without_boxes
    [problem] = dataset.report.problems
    assert f"{file}: not valid JSON" in problem


def test_a_folder_that_is_not_coco(tiny_coco):
    shutil.rmtree(tiny_coco / "annotations")
    with pytest.raises(InputError, match="not a COCO folder"):
        read_dataset(tiny_coco)


def test_a_file_name_cannot_leave_the_image_folder(tiny_coco):
    captions = tiny_coco / "annotations/captions_val2017.json"
    captions.write_text(captions.read_text().replace('"file_name": "', '"file_name": "../../'))
    assert read_dataset(tiny_coco).images["4"].path.parent == tiny_coco / "val2017"


def test_real_masks_lie_in_their_boxes(coco_sample):
    assert len(coco_sample.images) == 648
    people = [(each, each.subject) for each in coco_sample.in_split(Split.TEST) if each.subject]
    masks = [(i, p, m) for i, p in people[:30] if (m := coco_sample.mask(i, p)) is not None]
    assert len(masks) > 20
    for _, person, mask in masks:
        x, y, w, h = map(int, person.box)
        assert mask[y : y + h + 2, x : x + w + 2].sum() > 0.98 * mask.sum()
    image, person, mask = masks[0]
    picture = open_image(image.path)
    assert crop(picture, person.box, mask).tobytes() != crop(picture, person.box).tobytes()
