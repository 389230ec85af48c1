import gzip
import json

import pytest

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.keypoints import Showing, read_showing
from gnbias.data.labels.phrases import is_held_out, read_phrases
from gnbias.training.examples import LabelSource, training_examples
from gnbias.words.lexicon import Lexicon
from tests.support import BOX, MAN, write_coco

LEARNED, HELD_OUT = (
    next(n for n in range(1, 99) if is_held_out(str(n)) is h) for h in (False, True)
)


@pytest.fixture
def dataset(tmp_path):
    entry = {"captions": [MAN] * 5, "boxes": [BOX, [1, 1, 9, 9]]}
    return read_dataset(write_coco(tmp_path / "coco", {LEARNED: entry, HELD_OUT: entry}))


def sheet(path, dataset, *rows):
    lines = [
        f"{image},{dataset.images[str(image)].people[place].annotation_id},{text}\n"
        for image, place, text in rows
    ]
    path.write_bytes(gzip.compress("".join(["image_id,annotation_id,phrase\n", *lines]).encode()))
    return path


def test_phrases_label_their_own_box_and_held_out_pictures_teach_nothing(tmp_path, dataset):
    rows = [(LEARNED, 1, "lady next to the man"), (LEARNED, 1, "red hat"), (LEARNED, 1, "person")]
    rows += [(LEARNED, 0, "man"), (LEARNED, 0, "woman"), (HELD_OUT, 0, "man")]
    phrases = read_phrases(sheet(tmp_path / "phrases.csv.gz", dataset, *rows), dataset)
    [only] = training_examples(
        dataset, lexicon=Lexicon.read(), export=None, max_weak=None, phrases=phrases
    )
    assert (only.person, only.source) == (only.image.people[1], LabelSource.PHRASES)
    assert only.shares(is_soft=True) == [0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image_id,phrase\n1,a man\n", "needs one annotation_id column"),
        ("image_id,annotation_id,phrase\n777,1,a man\n", "no phrase is about a person"),
    ],
)
def test_an_unusable_sheet_is_refused(tmp_path, dataset, text, cause):
    (tmp_path / "phrases.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_phrases(tmp_path / "phrases.csv", dataset)


def test_a_face_shows_if_the_nose_or_an_eye_is_visible(dataset):
    assert read_showing(dataset) == {}
    visibility = {1: [0, 2, 0, 0], 2: [1, 1, 1, 2], 3: [0, 0, 0, 0]}
    people = [
        {"id": n, "keypoints": [x for v in row for x in (5, 5, v)]} for n, row in visibility.items()
    ]
    path = dataset.source.path / "annotations/person_keypoints_train2017.json"
    path.write_text(json.dumps({"annotations": people}))
    assert read_showing(dataset) == {1: Showing.FACE, 2: Showing.NO_FACE, 3: Showing.NO_KEYPOINTS}
    path.write_text('{"annotations": [{"id": 1}]}')
    with pytest.raises(InputError, match="not COCO’s keypoints"):
        read_showing(dataset)
