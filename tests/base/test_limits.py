"""Small files that unpack to a great deal are refused, with the cause, before they are held."""

import json
import tracemalloc

import pytest

from benchmarks.hostile_files import FILES, LONG_NUMBER, repeated, row, workbook
from gnbias.base import sheets
from gnbias.base.errors import InputError
from gnbias.base.files import read_bytes
from gnbias.base.label_sheet import read_label_sheet
from gnbias.coco.caption_set import read_caption_set


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "file"

    return write


@pytest.mark.parametrize(
    ("name", "cause", "megabytes"),
    [
        ("empty_lists.json.gz", "too many entries", 20),
        ("empty_objects.json.gz", "too many entries", 20),
        ("empty_objects.jsonl.gz", "too many entries", 20),
        ("26_million_rows.csv.gz", "more than 1,000,000 rows", 350),
        ("a_gigabyte_of_rows.csv.gz", "the file holds more than 100 MB", 150),
        ("one_wide_row.csv.gz", "a row has more than 1,000,000 cells", 350),
    ],
)
def test_packed_files(write, name, cause, megabytes):
    path = write(FILES[name]())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"file: {cause}"):
            read_caption_set(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


def test_far_rows_and_columns_are_read_up_to_a_limit(write, monkeypatch):
    far = [row(2, 7, '<c r="XFD2"/>'), row(1_048_576, 8)]
    assert read_caption_set(write(workbook(far))).captions == {7: ["a man"], 8: ["a man"]}
    monkeypatch.setattr(sheets, "MAX_ROWS_WITH_EMPTY", 10_000)
    monkeypatch.setattr(sheets, "MAX_FAR_EMPTY_CELLS", 100_000)
    wide_json = "\n".join(json.dumps({"id": n, "text": "a", f"key{n}": 1}) for n in range(1000))
    for content, cause in [
        (FILES["row_2_billion.xlsx"](), "rows, or .* with the empty ones"),
        ('"image_id",caption' + "\n" * 20_000, "rows, or .* with the empty ones"),
        (FILES["column_xfd.xlsx"](), "delete the unused columns"),
        (wide_json, "delete the unused columns"),
    ]:
        with pytest.raises(InputError, match=cause):
            sheets.read_sheet(write(content), sheets.has_columns(["imageid", "id"]))


def test_the_smallest_real_entries_are_not_taken_for_empty_ones(write):
    entry = b'{"id":1,"text":[""]},'
    assert read_bytes(write(repeated(b"[", entry, 1))) == b"[" + entry * 10**6


@pytest.mark.parametrize(
    "content",
    [
        f'[{{"image_id": {LONG_NUMBER}, "caption": "a"}}]',
        f'[{{"image_id": "{LONG_NUMBER}", "caption": "a"}}]',
        f'{{"image_id": 1, "caption": "a"}}\n{{"image_id": {LONG_NUMBER}, "caption": "a"}}',
        f'{{"images": [{{"cocoid": "{LONG_NUMBER}", "sentences": []}}]}}',
        f"image_id,caption\n{LONG_NUMBER},a",
        workbook([row(2, LONG_NUMBER)]),
    ],
    ids=["json", "json text", "json lines", "karpathy", "csv", "xlsx"],
)
def test_an_id_of_5000_digits_in_captions(write, content):
    with pytest.raises(InputError, match=r"file: .*too long for an id"):
        read_caption_set(write(content))


@pytest.mark.parametrize("form", ['{"id": %s, "label": "m"}', "id,label\n%s,m"])
def test_an_id_of_5000_digits_in_labels(write, form):
    with pytest.raises(InputError, match=r"row \d: .*(too long for an id|not an image id)"):
        read_label_sheet(write(form % LONG_NUMBER), any_ids=True)


def test_a_limit_on_captions_counts_each_caption(write):
    path = write('[{"image_id": 1, "caption": ["a", "b", "c"]}]')
    assert read_caption_set(path, limit=3).captions == {1: ["a", "b", "c"]}
    with pytest.raises(InputError, match="more than 2 captions"):
        read_caption_set(path, limit=2)
