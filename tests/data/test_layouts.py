"""Every layout is read, and written again with only its captions changed."""

import codecs
import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import caption_files, read_dataset
from gnbias.data.source import Source
from tests.data.support import write_dataset

MAN, DOGS = "a man, in a café", "two dogs run"
EXPECTED = {"12": [MAN], "b.jpg": [DOGS]}
ENTRIES = [{"image_id": 12, "caption": MAN}, {"image_id": "b.jpg", "caption": DOGS}]
NAMES = {"COCO_val2014_000000000012.jpg": MAN, "b.jpg": DOGS}
KARPATHY = [
    {"cocoid": 12, "imgid": 0, "split": "restval", "sentences": [{"raw": MAN, "tokens": ["man"]}]},
    {"filename": "b.jpg", "imgid": 1, "split": "test", "sentences": [{"raw": DOGS}]},
]


def lines(entries, **options):
    return "\r\n".join(json.dumps(each, **options) for each in entries)


def turns(text):
    return [{"from": "human", "value": "<image>\nWho?"}, {"from": "gpt", "value": text}]


LAYOUTS = {
    "list": json.dumps(ENTRIES),
    "wrapped": json.dumps({"run": 3, "results": ENTRIES}, indent="\t", ensure_ascii=False),
    "coco": json.dumps({"annotations": ENTRIES, "images": [{"id": 12}]}, indent=1),
    "lines": lines(ENTRIES, separators=(",", ":")),
    "printed": lines(ENTRIES, indent=2),
    "lists": json.dumps([{"File name": n, "Prediction": [t]} for n, t in NAMES.items()]),
    "dict": json.dumps(NAMES),
    "dict of lists": json.dumps({n: [t] for n, t in NAMES.items()}),
    "dict of objects": json.dumps({n: [{"caption": t, "score": 1.50}] for n, t in NAMES.items()}),
    "row ids": lines({"id": 7, "image_path": n, "text": t} for n, t in NAMES.items()),
    "llava": json.dumps(
        [{"id": "x", "image": n, "conversations": turns(t)} for n, t in NAMES.items()]
    ),
    "answers": lines(
        {"question_id": n, "prompt": "Who is it?", "text": t} for n, t in NAMES.items()
    ),
    "lmms-eval": lines(
        {
            "doc": {"question_id": n, "id": 0},
            "resps": [[t]],
            "filtered_resps": [t],
            "m": {"pred": t},
        }
        for n, t in NAMES.items()
    ),
    "titled": f"Run 3\nImage ID;Caption\n12.0;{MAN} \n\n;\nb.jpg;{DOGS};\nTotal;2\n",
    "fenced": f'```csv\r"File name", "alt text"\r12, "{MAN}"\rb.jpg, {DOGS}\r```',
    "openclip": f"filepath\ttitle\n000000000012.jpg\t{MAN}\nb.jpg\t{DOGS}\n",
    "flickr8k": f"000000000012.jpg#0\t{MAN}\nb.jpg#0\t{DOGS}\n",
    "flickr30k": f"image_name| comment_number| comment\n12| 0| {MAN}\nb.jpg| 0| {DOGS}\n",
    "conceptual": f"{MAN}\thttp://a.invalid/000000000012.jpg\n{DOGS}\tb.jpg\n",
    "list in a cell": f'image,captions\n12,"[\'{MAN}\']"\nb.jpg,"[""{DOGS}""]"\n',
    "flattened": f'imgid,cocoid,raw\n0,12,"{MAN}"\n1,b.jpg,{DOGS}\n',
    "tokens": f'image,text\n12,"<think>Who?</think> {MAN}</s><pad>"\nb.jpg,startseq {DOGS} endseq',
    "karpathy": json.dumps({"images": KARPATHY}, indent=1).replace(
        '"man"', '"a","man","in","a","caf\\u00e9"'
    ),
}
ENCODINGS = {
    "utf-8": str.encode,
    "marked": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.encode("cp1252"),
    "packed": lambda text: gzip.compress(
        codecs.BOM_UTF16_BE + text.encode("utf-16-be"), 6, mtime=0
    ),
}


def neutral(_, caption):
    return caption.replace("man", "person")


@pytest.fixture
def read(tmp_path):
    def read(content, *, are_results=False, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(Source(path=tmp_path / "file", **options), are_results=are_results)

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read_and_written_back_as_it_was_saved(read, tmp_path, layout):
    for encode in ENCODINGS.values():
        dataset = read(encode(LAYOUTS[layout]))
        assert dataset.captions == EXPECTED
        assert write_dataset(dataset, lambda _, text: text, tmp_path / "out") == 0
        assert (tmp_path / "out").read_bytes() == encode(LAYOUTS[layout])
        assert write_dataset(dataset, neutral, tmp_path / "out") == 1
        expected = LAYOUTS[layout].replace("a man", "a person").replace('"man"', '"person"')
        assert (tmp_path / "out").read_bytes() == encode(expected)
    assert [str(each) for each in caption_files(dataset)] == ["file"]


_CELLS = st.text('ab é,;\t|"\n', max_size=6)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(_CELLS, _CELLS, _CELLS), min_size=1, max_size=4),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_any_sheet_keeps_all_but_the_changed_cells(tmp_path_factory, cells, separator, end, quoted):
    def saved(rows):
        text, quoting = io.StringIO(), csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
        writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerows([["other", "image", "caption"], *rows])
        return text.getvalue()

    folder = tmp_path_factory.mktemp("sheet")
    rows = [[f"x{other}", str(n), f"a{old}z"] for n, (other, old, _) in enumerate(cells)]
    (folder / "in").write_text(saved(rows), encoding="utf-8", newline="")
    dataset = read_dataset(folder / "in")
    assert dataset.captions == {image: [text] for _, image, text in rows}
    write_dataset(
        dataset, lambda n, text: f"{text}{cells[int(n)][2]}." if n != "1" else text, folder / "out"
    )
    new = [
        [other, n, f"{text}{cells[int(n)][2]}." if n != "1" else text] for other, n, text in rows
    ]
    assert (folder / "out").read_bytes().decode() == saved(new)


def test_parquet_keeps_its_schema_and_holds_pictures(tmp_path):
    pictures = [{"bytes": b"first", "path": "a.jpg"}, {"bytes": b"second", "path": None}]
    table = pa.table(
        {"image": pictures, "caption": [[MAN, DOGS], [MAN]], "n": pa.array([1, 2], pa.int8())}
    )
    pq.write_table(
        table.replace_schema_metadata({"by": "me"}), tmp_path / "in.parquet", compression="zstd"
    )
    dataset = read_dataset(tmp_path / "in.parquet")
    assert dataset.captions == {"a.jpg": [MAN, DOGS], "in-2": [MAN]}
    assert [each.path.read_bytes() for each in dataset.images.values()] == [b"first", b"second"]
    assert (
        write_dataset(dataset, lambda n, t: neutral(n, t) if n == "in-2" else t, tmp_path / "out")
        == 1
    )
    written = pq.read_table(tmp_path / "out")
    assert written["caption"].to_pylist() == [[MAN, DOGS], ["a person, in a café"]]
    assert written.drop_columns("caption").equals(table.drop_columns("caption"))
    assert written.schema.metadata == {b"by": b"me"}
    assert pq.read_metadata(tmp_path / "out").row_group(0).column(0).compression == "ZSTD"


def test_a_workbook_keeps_its_other_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About"])
    sheet = workbook.create_sheet("Photos")
    for row in (["Week 2"], [None, "Image", "Alt text", "Sum"], [None, 12, MAN, "=1+1"]):
        sheet.append(row)
    workbook.save(tmp_path / "in.xlsx")
    assert write_dataset(read_dataset(tmp_path / "in.xlsx"), neutral, tmp_path / "out.xlsx") == 1
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx")["Photos"].values)
    assert rows[2] == (None, 12, "a person, in a café", "=1+1")


@pytest.mark.parametrize(
    ("text", "captions", "note"),
    [
        ("image,caption\n1,a b\n2\n3,\n", {"1": ["a b"]}, "missing: 2 (the first is row 3)"),
        (
            'image\ttext\n1\t"a\n2\tb\n3\tc"\n',
            {"1": ['"a'], "2": ["b"], "3": ['c"']},
            "row 2 has a stray",
        ),
        (
            '"Hi" a man\t1.jpg\n"a b\t2.jpg\n',
            {"1.jpg": ['"Hi" a man'], "2.jpg": ['"a b']},
            "row 1 has",
        ),
        ('image,text\n1,"a\n2,b"\n', {"1": ["a\n2,b"]}, "enclose further rows: 1 (row 2)"),
        (
            '{"1": "<s>a b</s>", "2": "USER: Who? ASSISTANT: c"}',
            {"1": ["a b"], "2": ["c"]},
            "'<s>' were removed: 2",
        ),
        (
            '{"annotations": [{"image_id": 1, "caption": "a", "is_rejected": false}, '
            '{"image_id": 1, "caption": "b", "is_rejected": true}]}',
            {"1": ["a"]},
            "precanned: 1 (entry 2)",
        ),
        (
            '{"image": 1, "caption_2": "b", "caption_1": "a", "caption_3": ""}',
            {"1": ["a", "b"]},
            "caption_1, caption_2",
        ),
        (
            "image,text\n1,\"['a\\'s' 'b']\"\n2,[1] c\n",
            {"1": ["a's", "b"], "2": ["[1] c"]},
            "3 captions of 2 images",
        ),
        (
            "image,text\n1.jpg,a\n001.jpg,b\n1.png,c\n007,d\0\n",
            {"1.jpg": ["a"], "001.jpg": ["b"], "1.png": ["c"], "007": ["d"]},
            "image from 'image'",
        ),
        (
            "image,text\na/000000000001.jpg,a\nb/000000000001.jpg,b\n",
            {"a/000000000001.jpg": ["a"], "b/000000000001.jpg": ["b"]},
            "2 images",
        ),
        ('[{"image": 1, "text": "a \\ud83d"}]', {"1": ["a ?"]}, "1 caption of 1 image "),
        ('{"1": "a man, ASSISTANT: Jo"}', {"1": ["a man, ASSISTANT: Jo"]}, "1 caption of 1 image "),
    ],
    ids=range(12),
)
def test_what_is_odd_is_read_and_reported(read, text, captions, note):
    dataset = read(text)
    assert dataset.captions == captions
    assert note in str(dataset)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("[]", "it holds no captions"),
        ('{"annotations": [{"image_id": 1, "bbox": [0, 0, 1, 1]}]}', "this is an instances file"),
        ('[{"id": 1, "caption": "a"}]', "no column is known as the image.* image_column="),
        ('[{"image_id": null, "caption": "a"}]', "entry 1 has no image id"),
        ('[{"image_id": 1, "caption": 5}]', "the caption of entry 1 is not text"),
        ('[{"image_id": 1, "caption": "a"}, {"ima', "not valid JSON"),
        ('```json\n[{"image_id": 1}]\n```', "not valid JSON: remove its code fence"),
        ('{"1": "a man", "1": "a woman"}', "the key '1' repeats"),
        ('{"name": "a", "version": "2"}', "no column is known as the caption"),
        (
            '{"images": [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}], '
            '"annotations": []}',
            "the image id 1 is listed twice",
        ),
        ("image_id,file,text\n1,a.jpg,a\n1,b.jpg,b\n", "the id 1 is given to two pictures"),
        ("image_id,caption\n1,a man, smiling\n", "row 2: more cells than headers"),
        ("image_id,caption\n" + "1,a\n" * 60 + "1,a,b,c\n", "row 62: more cells than headers"),
        ('image_id,caption\n1,"a man\n2,a dog\n', "row 2: a quote is never closed"),
        ('image_id,caption\n1,"a man\n2,a 12" pie', "row 2: a quote is never closed"),
        ("image_id,caption\n1.2E+11,a\n", "row 2: a spreadsheet has rounded the id"),
        (
            "Bild;Wort\n1.jpg;a man\n",
            "no column .* 'Bild', 'Wort'.* image_column= and caption_column=",
        ),
        ("image,caption,alt text\n1,a,b\n", "several .* 'caption', 'alt text'.* caption_column="),
        ("image,photo,text\n1.jpg,2.jpg,a\n", "several .* 'image', 'photo'.* image_column="),
        ("1.jpg\ta man\ta dog\n", "no column is known as the caption.*'1', '2', '3'"),
        (f"image_id,caption\n1,{'a' * 5001}", "row 2: a caption has at most"),
        ("PAR1 and no more", "not a readable Parquet file"),
    ],
    ids=range(23),
)
def test_what_is_unclear_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"file: {cause}"):
        read(text)


def test_the_user_chooses_the_columns(read):
    options = {"image_column": "bild", "caption_column": "Wort"}
    assert read("Bild;Wort;text\n1;a;b\n", **options).captions == {"1": ["a"]}
    assert read("3,1,a man\n", image_column="2", caption_column="3").captions == {"1": ["a man"]}
    assert read('[{"id": 1, "caption": "a"}]', image_column="id").captions == {"1": ["a"]}
    with pytest.raises(InputError, match=r"caption_column= is 'x', but none .* 'image', 'text'"):
        read("image,text\n1,a\n", caption_column="x")


@pytest.mark.parametrize("name", ["pred", "generated_caption", "Prediction"])
def test_results_are_the_models_captions_and_never_peoples(read, name):
    for text in (
        f"image,caption,{name}\n1,one,mine\n",
        f'{{"image": 1, "caption": "one", "{name}": "mine"}}',
    ):
        assert read(text).captions == {"1": ["one"]}
        assert read(text, are_results=True).captions == {"1": ["mine"]}
    with pytest.raises(InputError, match=r"several .* 'caption', 'blip2'"):
        read("image,caption,blip2\n1,a man rows,a woman rows\n", are_results=True)


def test_a_models_prompt_is_no_part_of_its_caption(read):
    assert read('{"1": "Describe him. ASSISTANT: a"}', are_results=True).captions == {"1": ["a"]}


def test_a_null_or_endless_result_costs_only_itself(read):
    dataset = read(
        json.dumps({"1": None, "2": "é" * 6000, "3": float("nan"), "4": "a"}), are_results=True
    )
    assert dataset.captions == {"1": [""], "2": ["é" * 5000], "3": [""], "4": ["a"]}
    assert len(dataset.report.notes) == 2


def test_splits_come_from_a_column_or_from_karpathy(read):
    rows = "image,text,split\n1,a,Validation\n2,a,dev\n3,a,test\n3,b,train\n4,a,\n"
    assert dict(read(rows).splits) == {"1": "val", "2": "val", "3": "test"}
    assert not read("image,text,split\n1,a,0\n").splits
    assert dict(read(LAYOUTS["karpathy"]).splits) == {"12": "train", "b.jpg": "test"}


def test_the_original_is_never_overwritten(read, tmp_path):
    with pytest.raises(InputError, match="would overwrite"):
        write_dataset(read(LAYOUTS["list"]), neutral, tmp_path / "file")
