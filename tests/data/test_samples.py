"""A data set as a stream of samples, and back."""

import json
import pickle
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.paths import cache_folder
from gnbias.data import data_file
from gnbias.data.captions.reading import read_dataset
from gnbias.data.captions.samples import samples, write_dataset
from gnbias.data.joining import joined
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.sample import Sample
from gnbias.data.source import Source


def shouted(sample):
    return replace(sample, captions=tuple(map(str.upper, sample.captions)))


def found(path, **options):
    pictures = PictureFinder.read(Source(path=path, **options))
    return list(samples(pictures.captions, pictures, with_boxes=True))


def parquet(path, rows):
    path.parent.mkdir(exist_ok=True)
    pictures = [{"bytes": content, "path": name} for name, content in rows]
    captions = [f"row {n}" for n in range(1, len(rows) + 1)]
    pq.write_table(pa.table({"image": pictures, "caption": captions}), path)
    return path


def test_a_sample_has_the_texts_that_the_writer_replaces(tmp_path):
    long = "a man " * 1000
    texts = [
        "<s>a man</s>",
        "USER: <image> Who is he? ASSISTANT: a boy",
        long,
        "",
        "a girl [/INST]",
    ]
    rows = [
        {"image_id": n, "caption": text} for n, text in zip([1, 2, 1, 3, 4], texts, strict=True)
    ]
    (tmp_path / "in").write_text(json.dumps(rows))
    dataset = read_dataset(tmp_path / "in", for_writing=True)
    assert list(samples(dataset)) == [
        Sample("1", None, ("a man", long)),
        Sample("2", None, ("a boy",), prompts=("USER: <image> Who is he? ",)),
        Sample("3", None, ()),
        Sample("4", None, (), prompts=("a girl ",)),
    ]
    new = [shouted(each) for each in samples(dataset)]
    new[3] = replace(new[3], prompts=("a child ",))
    assert write_dataset(dataset, new, tmp_path / "out") == 4
    assert [each["caption"] for each in json.loads((tmp_path / "out").read_text())] == [
        "<s>A MAN</s>",
        "USER: <image> Who is he? ASSISTANT: A BOY",
        long.upper(),
        "",
        "a child [/INST]",
    ]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda all: all[::-1],
        lambda all: all[:1],
        lambda all: all + all[:1],
        lambda all: [replace(each, captions=()) for each in all],
    ],
)
def test_a_stream_that_is_not_the_data_sets_writes_nothing(tmp_path, spoil):
    (tmp_path / "in").write_text("image,text\n1,a\n2,b\n")
    dataset = read_dataset(tmp_path / "in")
    with pytest.raises(ValueError, match="the stream"):
        write_dataset(dataset, spoil(list(samples(dataset))), tmp_path / "out")
    assert [each.name for each in tmp_path.iterdir()] == ["in"]


def test_each_file_is_read_once(tiny_coco, tmp_path, monkeypatch):
    read, real = [], data_file.read_bytes
    monkeypatch.setattr(
        data_file, "read_bytes", lambda path, **limits: read.append(path) or real(path, **limits)
    )
    (sheet := tmp_path / "set/a.csv").parent.mkdir()
    sheet.write_text("image,text\n1,a\n2,b\n")
    for number, path in enumerate([sheet, sheet.parent, tiny_coco]):
        read.clear()
        pictures = PictureFinder.read(Source(path=path))
        stream = map(shouted, samples(pictures.captions, pictures))
        assert write_dataset(pictures.captions, stream, tmp_path / f"out{number}")
        assert len(read) == len(set(read)) > 0


def test_data_sets_and_samples_pickle(tiny_coco, tmp_path):
    held = parquet(tmp_path / "in.parquet", [("a.jpg", b"first")])
    datasets = [read_dataset(each, for_writing=True) for each in (tiny_coco, held)]
    for dataset in [*datasets, joined(datasets)]:
        assert pickle.loads(pickle.dumps(dataset)).images == dataset.images
    for dataset in datasets:
        pictures = PictureFinder(dataset)
        expected = list(samples(dataset, pictures, with_boxes=True))
        pictures, copies = pickle.loads(pickle.dumps((pictures, expected)))
        assert list(samples(pictures.captions, pictures, with_boxes=True)) == copies == expected


def test_samples_have_their_pictures_and_known_people(tiny_coco):
    images = read_dataset(tiny_coco).images
    everyone = found(tiny_coco)
    assert len(everyone) == len(images)
    for sample in everyone:
        image = images[sample.id]
        assert sample.picture == image.path
        assert sample.share_boxes == tuple(each.share_box for each in image.people)
        assert sample.open().image().size == Image.open(image.path).size


def test_a_picture_that_cannot_be_had_says_why(tmp_path):
    (tmp_path / "a.csv").write_text("image,text\n1.jpg,a\n2.jpg,b\n")
    for folder in ("large", "small"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.jpg").touch()
    for sample, cause in zip(found(tmp_path), ["could mean", "no such file"], strict=True):
        with pytest.raises(InputError, match=cause):
            sample.open()


def test_rows_with_one_path_and_different_pictures_are_different_images(tmp_path):
    rows = [("image.jpg", b"a"), ("image.jpg", b"b"), ("x.jpg", b"c"), ("image.jpg", b"a")]
    path = parquet(tmp_path / "in.parquet", [*rows, ("x.jpg", b"c"), ("disk.jpg", None)])
    before = set(cache_folder("pictures").glob("*"))
    assert [(each.id, each.picture, each.captions) for each in found(path)] == [
        ("in-1", b"a", ("row 1", "row 4")),
        ("in-2", b"b", ("row 2",)),
        ("x.jpg", b"c", ("row 3", "row 5")),
        ("disk.jpg", tmp_path / "disk.jpg", ("row 6",)),
    ]
    assert set(cache_folder("pictures").glob("*")) == before
    (tmp_path / "disk.jpg").write_bytes(b"d")
    dataset = read_dataset(path)
    assert b"".join(each.path.read_bytes() for each in dataset.images.values()) == b"abcd"
    assert "another picture has the same name: 3 (the first is row 1)" in str(dataset)


def test_shards_with_one_path_and_different_pictures_hold_different_images(tmp_path):
    parquet(tmp_path / "data/train-0.parquet", [("0.jpg", b"a"), ("x.jpg", b"c")])
    parquet(tmp_path / "data/train-1.parquet", [("0.jpg", b"b"), ("x.jpg", b"c")])
    expected = {"data/train-0/0.jpg": b"a", "x.jpg": b"c", "data/train-1/0.jpg": b"b"}
    assert {each.id: each.picture for each in found(tmp_path)} == expected
    images = read_dataset(tmp_path).images
    assert {name: each.path.read_bytes() for name, each in images.items()} == expected
