import openpyxl
import pytest

from gnbias.base import sheets
from gnbias.base.errors import InputError
from gnbias.base.label_sheet import read_label_sheet

EXPECTED = [(12, "male"), (345, "indeterminate")]


def read(path):
    return [(row.image_id, row.answer) for row in read_label_sheet(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "image_id,label\n12,male\n345,indeterminate",
        "Label;Image ID\r\nM;12.0\r\n;\r\nCan’t tell;345.0\r\n",
        'Zoë, week 2\n\nfile name\tgender\tnote\n000000000012.jpg\tMan\t"a,\nb"\n345\tunknown\n',
        'sep=,\r"image_id", "label"\r"COCO_val2014_000000000012.jpg", "male"\r345, unsure\r',
        '{"image_id": 12, "label": "male"}\n\n{"label": "indeterminate", "image_id": "345"}\n',
        "id,image_id,label\n1,12,male\nid,image_id,label\n2,345,indeterminate\n",
    ],
)
def test_sheets_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "labels.csv") == EXPECTED


def test_a_workbook_with_a_cover_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this study"])
    sheet = workbook.create_sheet()
    for row in (["Week 2"], [], [None, "Image_ID", "Label"], [None, 12, "male"]):
        sheet.append(row)
    sheet.append([None, 345.0, "cannot tell"])
    workbook.save(tmp_path / "labels.xlsx")
    assert read(tmp_path / "labels.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"a,b\n1,2\n", "no header row"),
        (b"image_id,label\n", "no rows under the header"),
        (b"image_id,label,label\n1,male,female\n", "two columns are named 'label'"),
        (b"image_id,label\n1,male\n2,robot\n", "row 3: the label 'robot'"),
        (b"image_id,label\n1\n", "row 2: the label ''"),
        (b"image_id,label\n1.2E+05,male\n", r"row 2: '1.2E\+05' is not an image id"),
        (b"image_id;label\n12.000;male\n", "row 2: '12.000' is not an image id"),
        (b"image_id,label\n1/2/2024,male\n", "row 2: '1/2/2024' is not an image id"),
        (b'image_id,label,note\n1,male,"oh\n2,male,\n', "row 2: a quote is never closed"),
        (b'{"image_id": 1, "label": "male"}\n[1]\n', "row 2: not one JSON object"),
        (b'[{"image_id": 1, "label": "male"}]', "row 1: not one JSON object"),
        (
            b'id\tlabel\tnote\n1\tm\t"oh\n2\tm\ta 12" pie\n3\tm\t\n',
            "row 2: a quote is never closed",
        ),
        (b"id,gender,answer\n1,male,female\n", "'gender' or 'answer' could be the label"),
        (b"PK\x03\x04 not really", "not a readable .xlsx"),
    ],
)
def test_what_is_ambiguous_is_refused_with_row_and_cause(tmp_path, content, cause):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"labels.csv: {cause}"):
        read(tmp_path / "labels.csv")


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "labels.csv"
    path.write_text("image_id,label\n" + "1,male\n" * 3)
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(path)
    with path.open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(InputError, match="more than 100 MB"):
        read(path)
