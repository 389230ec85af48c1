import json

import openpyxl
import pytest

from gnbias.base.errors import InputError
from gnbias.data import sheets
from gnbias.data.ids import ImageIndex
from gnbias.data.labels import sheets as label_sheets
from gnbias.data.labels.sheets import read_label_sheet

EXPECTED = [("12", "male"), ("345", "indeterminate")]
INDEX = ImageIndex(["12", "345"], {"12": "000000000012.jpg", "345": "000000000345.jpg"})
URLS = [f"http://a.invalid/val2017/{n:012d}.jpg" for n in (12, 345)]
MTURK = "WorkerId,AssignmentStatus,Input.image_url,Input.label,Answer.category.label,Reject\n"
TASKS = [
    {
        "data": {"image": url},
        "annotations": [{"id": 1, "result": [{"value": {"choices": [label]}}]}],
    }
    for url, label in zip(URLS, ["Male", "Unsure"], strict=True)
]


def read(path):
    rows = read_label_sheet(path)
    assert not any(row.annotation_id for row in rows)
    return [(INDEX.find(row.image_id), row.answer) for row in rows]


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


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            f"{MTURK}A,Approved,{URLS[0]},f,Male\nA,Submitted,{URLS[1]},f,Unsure\nB,Rejected,{URLS[1]},f,Male",
            "rejected: 1 (row 4)",
        ),
        (
            "annotation_id,annotator,choice,id,image,lead_time\n1,1,Male,1,/data/upload/1/ab12cd30-000000000012.jpg,2\n2,1,Unsure,2,345.jpg,3",
            "label from 'choice'",
        ),
        (json.dumps([*TASKS, {"data": {"image": "1.jpg"}, "annotations": []}]), "blank: 1 (row 3)"),
        (
            json.dumps([{"image": 12, "label": "m"}, {"image": 345, "label": "unsure"}], indent=1),
            "2 labels",
        ),
        ("id,gender,bb_gender\n12,[],Male\n345,[],Unsure\n7,[],Both", "several people: 1 (row 4)"),
        (
            "image_id,annotation_id,reason,votes,label\n12,,sample,0,m\n7,9,sample,0,\n345,,sent,1,unsure",
            "blank: 1 (row 3)",
        ),
    ],
    ids=["mturk", "label studio", "its full json", "json list", "bb_gender", "queue"],
)
def test_other_tools_sheets_and_what_is_left_out(tmp_path, caplog, text, note):
    caplog.set_level("INFO", "gnbias")
    (tmp_path / "labels.csv").write_text(text)
    assert read(tmp_path / "labels.csv") == EXPECTED
    assert note in caplog.text


def test_a_person_is_named_as_the_sheet_has_it(tmp_path):
    sheets.write_csv(
        tmp_path / "a", [["image_id", "label", "annotation_id", "size_rank"], ["-1.jpg", "m", 7, 2]]
    )
    [row] = read_label_sheet(tmp_path / "a")
    assert (row.image_id, row.annotation_id, row.size_rank) == ("-1.jpg", 7, 2)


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
        (b"image_id,label\n1\n", "no row has a label"),
        (
            b"worker_id,image,label\nA,1,m\nB,1,f\n",
            "workers disagree about 1: A says male in row 2",
        ),
        (b"image_id,label\n1.2E+05,male\n", r"row 2: '1.2E\+05' is not an image id"),
        (b"image_id;label\n12.000;male\n", "row 2: '12.000' is not an image id"),
        (b"image_id,label\n1/2/2024,male\n", "row 2: '1/2/2024' is not an image id"),
        (b'image_id,label,note\n1,male,"oh\n2,male,\n', "row 2: a quote is never closed"),
        (b'{"image_id": 1, "label": "male"}\n[1]\n', "entry 2 is not an object"),
        (b'[{"image_id": 1, "label": ["male", "female"]}]', "row 1: the label"),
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
    monkeypatch.setattr(label_sheets, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(path)
    with path.open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(InputError, match="more than 100 MB"):
        read(path)
