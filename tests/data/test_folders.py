"""Folders other than COCO's, and where pictures are found."""

import os

import pandas as pd
import pytest

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import caption_files, check_readable, read_dataset
from gnbias.data.source import Source
from tests.data.support import write_dataset


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def pictures(source, root, **options):
    images = read_dataset(source, **options).images.values()
    return {each.id: each.path.relative_to(root).as_posix() for each in images}


def written(dataset, out):
    write_dataset(dataset, lambda image_id, text: f"{text} of {image_id}", out)
    files = {path.relative_to(out): path for path in out.rglob("*.*")}
    assert sorted(files) == sorted(caption_files(dataset))
    return {name.as_posix(): path.read_bytes().decode() for name, path in files.items()}


def test_a_sheet_and_a_folder_of_photos(tmp_path, monkeypatch):
    sheet = "File name,alt text\r\na.jpg,one\r\nphotos\\b.png,two\r\n42,three\r\ngone.jpg,four\r\n"
    photos = dict.fromkeys(["photos/a.jpg", "photos/b.png", "photos/000000000042.jpg"], "")
    others = {"labels.csv": "image_id,label\na.jpg,male\n", "notes.txt": 'so, "far'}
    root = make(tmp_path / "set", {"alt text.csv": sheet, **photos, **others})
    expected = dict(
        zip(["a.jpg", "photos\\b.png", "42", "gone.jpg"], [*photos, "gone.jpg"], strict=True)
    )
    assert pictures(root, root) == pictures(root / "alt text.csv", root) == expected
    assert written(read_dataset(root), tmp_path / "out")["alt text.csv"].startswith(
        "File name,alt text\r\na.jpg,one of a.jpg\r\n"
    )
    moved = (root / "photos").rename(tmp_path / "elsewhere")
    assert pictures(Source(path=root, images=moved), moved)["photos\\b.png"] == "b.png"
    monkeypatch.setattr(os, "walk", None)
    assert len(read_dataset(root).captions) == 4


def test_a_picture_in_two_folders_is_not_guessed(tmp_path):
    make(tmp_path, {"a.csv": "image,text\n1.jpg,a\n", "large/1.jpg": "", "small/1.jpg": ""})
    with pytest.raises(InputError, match=r"'large/1\.jpg' or 'small/1\.jpg'"):
        pictures(tmp_path, tmp_path)


def test_a_name_leads_outside_only_as_an_absolute_path_in_the_users_own_file(tmp_path):
    outside = make(tmp_path, {"x.jpg": ""}) / "x.jpg"
    names = [
        str(outside),
        "../x.jpg",
        "a/../../x.jpg",
        "..\\x.jpg",
        f"file://{outside}",
        "C:/x.jpg",
        "..",
    ]
    rows = "".join(
        f"{name},a,{'train' if n else '..'}\n" for n, name in enumerate(["x.jpg", *names])
    )
    root = make(tmp_path / "set", {"a.csv": f"image,text,split\n{rows}"})
    for found in (pictures(root, tmp_path), pictures(root / "a.csv", tmp_path, limit=99)):
        assert set(found.values()) == {"set/x.jpg", "set/_"}
    found = pictures(root / "a.csv", tmp_path)
    assert [name for name, path in found.items() if path == "x.jpg"] == [str(outside)]


def test_an_imagefolder_keeps_ids_that_repeat_apart(tmp_path):
    root = make(
        tmp_path / "set",
        {
            "train/metadata.csv": "file_name,text\n1.jpg,one\n2.jpg,two\n",
            "validation/metadata.jsonl": '{"file_name": "1.jpg", "text": "three"}',
            **dict.fromkeys(["train/2.jpg", "validation/1.jpg"], ""),
        },
    )
    dataset = read_dataset(root)
    assert dict(dataset.splits) == {
        "train/1.jpg": "train",
        "2.jpg": "train",
        "validation/1.jpg": "val",
    }
    assert list(pictures(root, root).values()) == ["train/1.jpg", "train/2.jpg", "validation/1.jpg"]
    assert written(dataset, tmp_path / "out") == {
        "train/metadata.csv": "file_name,text\n1.jpg,one of train/1.jpg\n2.jpg,two of 2.jpg\n",
        "validation/metadata.jsonl": '{"file_name": "1.jpg", "text": "three of validation/1.jpg"}',
    }
    make(root, {"validation/metadata.jsonl": "{"})
    assert len(read_dataset(root, skip_unreadable=True).report.problems) == 1


def test_parquet_shards_of_one_split_share_their_images(tmp_path):
    (tmp_path / "data").mkdir()
    for name, ids in {"train-0-of-2": [1, 2], "train-1-of-2": [1], "test-0-of-1": [2]}.items():
        pd.DataFrame({"image_id": ids, "caption": name}).to_parquet(
            tmp_path / f"data/{name}.parquet"
        )
    assert read_dataset(tmp_path).captions == {
        "test/2": ["test-0-of-1"],
        "1": ["train-0-of-2", "train-1-of-2"],
        "train/2": ["train-0-of-2"],
    }


def test_text_files_beside_pictures(tmp_path):
    files = {"a.txt": "\ufeffone\r\n two \r\n", "test/b.txt": "three", "classes.txt": "cat"}
    root = make(tmp_path / "set", {**files, "a.JPG": "", "test/b.png": ""})
    dataset = read_dataset(root)
    assert dataset.captions == {"a.JPG": ["one", "two"], "test/b.png": ["three"]}
    assert (dict(dataset.splits), dataset.images["a.JPG"].path) == (
        {"test/b.png": "test"},
        root / "a.JPG",
    )
    assert "no picture has its name: 1 (classes.txt)" in str(dataset)
    assert written(dataset, tmp_path / "out") == {
        "a.txt": "\ufeffone of a.JPG\r\n two of a.JPG \r\n",
        "test/b.txt": "three of test/b.png",
    }
    assert list(pictures(Source(path=tmp_path / "out", images=root), root).values()) == [
        "a.JPG",
        "test/b.png",
    ]


@pytest.mark.parametrize(
    ("files", "cause", "is_known_at_once"),
    [
        ({"a.jpg": ""}, "not a data set", True),
        ({"train/_annotations.coco.json": "{}"}, "only boxes; give it with instances=", True),
        ({"a.csv": "image,text\n1,a", "b.csv": "image,text\n1,b"}, "'a.csv', 'b.csv'", False),
        ({"a.csv": "Bild,Wort\n1,a"}, "image_column=", False),
        ({"a.txt": "0 0.5 0.5 0.1 0.1", "a.jpg": ""}, "hold no words", False),
        ({"a.txt": "one", "a.jpg": "", "a.png": ""}, "about a.jpg or a.png", False),
    ],
)
def test_a_folder_that_is_no_data_set(tmp_path, files, cause, is_known_at_once):
    make(tmp_path, files)
    with pytest.raises(InputError, match=cause):
        (check_readable if is_known_at_once else read_dataset)(tmp_path)
    if not is_known_at_once:
        check_readable(tmp_path)
