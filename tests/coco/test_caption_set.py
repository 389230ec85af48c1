import gzip
import json

import pytest

from gnbias.base.errors import InputError
from gnbias.coco.caption_set import read_caption_set

EXPECTED = {12: ["a café,\nopen"], "shot-b": ["two dogs"]}
ENTRIES = [{"image_id": key, "caption": text} for key, [text] in EXPECTED.items()]
KARPATHY = [
    {"cocoid": 12, "split": "restval", "sentences": [{"raw": EXPECTED[12][0]}]},
    {"filename": "shot-b", "split": "test", "sentences": [{"raw": "two dogs"}]},
]


@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ENTRIES),
        "\ufeff" + json.dumps({"annotations": ENTRIES}, indent=1),
        json.dumps([{**ENTRIES[0], "image_id": "COCO_val2014_000000000012.jpg"}, ENTRIES[1]]),
        json.dumps(
            [{"File name": str(key), "Prediction": texts} for key, texts in EXPECTED.items()]
        ),
        "\r\n".join(map(json.dumps, ENTRIES)),
        "\n".join(json.dumps({"id": key, "captions": texts}) for key, texts in EXPECTED.items()),
        'Run 3\nImage ID;Caption\n12.0;"a café,\nopen"\n\nshot-b;two dogs\n',
        json.dumps({"images": KARPATHY}),
    ],
)
def test_captions_as_people_save_them(tmp_path, text, encode):
    (tmp_path / "file").write_bytes(
        encode(text.removeprefix("\ufeff") if encode is not str.encode else text)
    )
    assert read_caption_set(tmp_path / "file").captions == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("[]", "it holds no captions"),
        ('{"annotations": [{"image_id": 1, "bbox": [0, 0, 1, 1]}]}', "this is an instances file"),
        ('[{"id": 1, "caption": "a"}]', 'entry 1 has no "image_id"'),
        ('[{"image_id": null, "caption": "a"}]', "entry 1 has no image id"),
        ('[{"image_id": 1, "caption": 5}]', "the caption of entry 1 is not text"),
        ('[{"image_id": 1, "caption": "a"}, {"ima', "not valid JSON"),
        ('{"images": [{"id": 1}]}', "no captions"),
        ("image_id,caption\n1,a man, smiling\n", "row 2: more cells than headers"),
        ("a,b\n1,2\n", "neither JSON nor a sheet"),
        (f"image_id,caption\n1,{'a' * 5001}", "row 2: a caption has at most"),
    ],
    ids=range(11),
)
def test_what_is_no_caption_file_says_so(tmp_path, text, cause):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=f"file: {cause}"):
        read_caption_set(tmp_path / "file")


def test_splits_and_sizes(tmp_path, tiny_coco):
    (tmp_path / "karpathy.json").write_text(json.dumps({"images": KARPATHY}))
    assert list(read_caption_set(tmp_path / "karpathy.json").require_split("train").captions) == [
        12
    ]
    files = [tiny_coco / f"annotations/{kind}_train2017.json" for kind in ("captions", "instances")]
    for found in (read_caption_set(tiny_coco), read_caption_set(files[0], instances=files[1])):
        assert (found.sizes[1], found.sizes[5]) == (pytest.approx(0.25), 0)


def test_folders_keep_images_apart_and_every_caption_column_is_read(tmp_path):
    rows = "image,caption,caption_2,prediction\na/1.jpg,one,two,mine\nb/1.jpg,three,,yours\n"
    (tmp_path / "sheet").write_text(rows)
    (tmp_path / "list").write_text('[{"image_id": 1, "caption": "one", "prediction": "mine"}]')
    assert read_caption_set(tmp_path / "sheet").captions == {
        "a/1.jpg": ["one", "two"],
        "b/1.jpg": ["three"],
    }
    for name, first in (("sheet", "a/1.jpg"), ("list", 1)):
        assert read_caption_set(tmp_path / name, are_results=True).captions[first] == ["mine"]
