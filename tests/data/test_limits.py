"""Small files that unpack to a great deal are refused, with the cause, before they are held."""

import tracemalloc

import pytest

from benchmarks.hostile_files import FILES, LONG_NUMBER, repeated, row, workbook
from gnbias.base.errors import InputError
from gnbias.base.files import read_bytes
from gnbias.data import sheets
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.sheets import read_label_sheet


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
        ("26_million_rows.csv.gz", "more than 20,000,000 rows", 150),
        ("a_gigabyte_of_rows.csv.gz", "more than 20,000,000 rows", 150),
        ("one_wide_row.csv.gz", "a row is longer than 4 MB", 20),
        ("empty_rows.csv.gz", "more than 20,000,000 rows", 50),
    ],
)
def test_packed_files(write, name, cause, megabytes):
    path = write(FILES[name]())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"file: {cause}"):
            read_dataset(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


def test_far_rows_and_columns_are_read_up_to_a_limit(write, monkeypatch):
    far = [row(2, 7, '<c r="XFD2"/>'), row(1_048_576, 8)]
    assert read_dataset(write(workbook(far))).captions == {"7": ["a man"], "8": ["a man"]}
    monkeypatch.setattr(sheets, "MAX_WORKBOOK_ROWS", 10_000)
    monkeypatch.setattr(sheets, "MAX_EMPTY_CELLS", 100_000)
    for content, cause in [
        (FILES["row_2_billion.xlsx"](), "more than 10,000 rows"),
        (FILES["column_xfd.xlsx"](), "delete the unused columns"),
        ("image_id,caption" + "\n" * 200_000, "delete the unused columns and rows"),
        ("image_id,caption" + "," * 999 + "\n1,a" * 200, "delete the unused columns"),
        ("image_id,caption" + "," * 20_000, "a row has more than 16,384 cells"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_dataset(write(content))


def test_the_smallest_real_entries_are_not_taken_for_empty_ones(write):
    entry = b'{"id":1,"text":[""]},'
    assert read_bytes(write(repeated(b"[", entry, 1))) == b"[" + entry * 10**6


@pytest.mark.parametrize(
    "content",
    [
        f'[{{"image_id": {LONG_NUMBER}, "caption": "a"}}]',
        f'[{{"image_id": "{LONG_NUMBER}", "caption": "a"}}]',
        f'{{"image_id": 1, "caption": "a"}}\n{{"image_id": {LONG_NUMBER}, "caption": "a"}}',
        f'{{"images": [{{"cocoid": "{LONG_NUMBER}", "sentences": [{{"raw": "a"}}]}}]}}',
        f"image_id,caption\n{LONG_NUMBER},a",
        workbook([row(2, LONG_NUMBER)]),
    ],
    ids=["json", "json text", "json lines", "karpathy", "csv", "xlsx"],
)
def test_an_id_of_5000_digits_in_captions(write, content):
    with pytest.raises(InputError, match=r"file: .*too long for an id"):
        read_dataset(write(content))


@pytest.mark.parametrize("form", ['{"id": %s, "label": "m"}', "id,label\n%s,m"])
def test_an_id_of_5000_digits_in_labels(write, form):
    with pytest.raises(InputError, match=r"too long for an id"):
        read_label_sheet(write(form % LONG_NUMBER))


def test_a_limit_on_captions_counts_each_caption(write):
    path = write('[{"image_id": 1, "caption": ["a", "b", "c"]}]')
    assert read_dataset(path, limit=3).captions == {"1": ["a", "b", "c"]}
    with pytest.raises(InputError, match="more than 2 captions"):
        read_dataset(path, limit=2)
    with pytest.raises(InputError, match="rows, counting the empty ones"):
        read_dataset(write("image,text\n" + "1,a\n" * 2000), limit=2)
