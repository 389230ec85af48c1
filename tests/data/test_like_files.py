"""Many like files as one data set, nested columns, and the copies of a caption."""

import gzip
import io
import json
import random
import tarfile
from pathlib import Path

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest

from gnbias.base.errors import InputError
from gnbias.data import tars
from gnbias.data.captions.reading import read_dataset
from gnbias.data.captions.samples import samples
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.source import Source
from tests.data.support import tar_members, write_dataset, write_img2dataset, write_tar

MAN, PERSON, GATE = "A man mends a net.", "A person mends a net.", "A blue gate."
CAPTIONS = [[(b"net", MAN), (b"gate", GATE)], [(b"pier", MAN)]]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def neutral(path, out="out", **options):
    dataset = read_dataset(Source(path=Path(path), **options), for_writing=True)
    write_dataset(dataset, lambda _, text: text.replace("man", "person"), Path(out))
    return dataset


def pictures(path):
    finder = PictureFinder.read(Source(path=Path(path)))
    found = (each.picture for each in samples(finder.captions, finder))
    return [each.read_bytes() if isinstance(each, Path) else each for each in found]


def neutral_json(entries, **options):
    """The data set, and what is written of it."""
    Path("in.json").write_text(json.dumps(entries))
    return neutral("in.json", **options), json.loads(Path("out").read_text())


@pytest.mark.parametrize("form", ["webdataset", "files", "parquet"])
def test_img2datasets_forms_are_written_as_if_the_captions_had_been_neutral(form):
    write_img2dataset(Path("data"), CAPTIONS, form)
    wanted = [[(n, text.replace("man", "person")) for n, text in each] for each in CAPTIONS]
    write_img2dataset(Path("wanted"), wanted, form)
    assert len(neutral("data").table) == 3
    assert pictures("data") == [b"net", b"gate", b"pier"]
    names = sorted(path.relative_to("wanted") for path in Path("wanted").rglob("*.*"))
    assert names == sorted(path.relative_to("out") for path in Path("out").rglob("*.*"))
    for name in names:
        read = pq.read_table if name.suffix == ".parquet" else Path.read_bytes
        assert read("out" / name) == read("wanted" / name)


def test_a_glob_or_a_range_chooses_shards_and_one_file_names_its_twin():
    write_img2dataset(Path("data"), CAPTIONS)
    for out, pattern in enumerate(["data/*1.tar", "data/{00001..00001}.tar", "d*/00001*"]):
        assert list(neutral(pattern, str(out)).captions.values()) == [[MAN]]
        assert len(list(Path(str(out)).rglob("00001*"))) == 3
    with pytest.raises(InputError, match=r"00002\.tar: no such"):
        read_dataset(Path("data/{00000..00002}.tar"))
    assert "Not read: 00001.parquet" in str(neutral("data/00001.tar", "one.tar"))
    assert tar_members("one.tar")["000010000.txt"] == PERSON.encode()


def test_save_to_disk_opens_again_with_its_pictures():
    features = datasets.Features(
        {"image": datasets.Image(decode=False), "text": datasets.Value("string")}
    )

    def split(rows):
        columns = {"image": [{"bytes": n} for n, _ in rows], "text": [text for _, text in rows]}
        return datasets.Dataset.from_dict(columns, features)

    datasets.DatasetDict(train=split(CAPTIONS[0]), test=split(CAPTIONS[1])).save_to_disk("data")
    datasets.load_from_disk("data").map(lambda row: row)  # which leaves its cache there
    assert sorted(neutral("data").splits.values()) == ["test", "train", "train"]
    assert pictures("data") == [b"pier", b"net", b"gate"]
    copy = datasets.load_from_disk("out")["train"]
    assert (copy.features, list(copy["text"])) == (features, [PERSON, GATE])
    assert copy[1]["image"]["bytes"] == b"gate"


def test_numbered_json_lines_are_shards_but_two_versions_are_not():
    for folder, names in {"a": ["part-0", "part-1"], "b": ["model_v1", "model_v2"]}.items():
        Path(folder).mkdir()
        for n, name in enumerate(names):
            Path(folder, f"{name}.jsonl").write_text(json.dumps({"image": n, "text": MAN}))
    Path("a/extra.csv").write_text(f"image,caption\n9.jpg,{MAN}\n")
    dataset = neutral("a")
    assert (len(dataset.table), len(list(Path("out").iterdir()))) == (2, 2)
    assert "may hold captions: 'extra.csv'" in str(dataset)
    with pytest.raises(InputError, match="several files hold captions"):
        read_dataset(Path("b"))


def test_an_archive_beside_pictures_and_their_captions_is_no_shard():
    Path("data/photos").mkdir(parents=True)
    Path("data/photos/a.jpg").touch(), Path("data/photos/a.txt").write_text(MAN)
    write_tar("data/backup.tar", {"b.txt": GATE.encode()})
    dataset = read_dataset(Path("data"))
    assert dataset.captions == {"photos/a.jpg": [MAN]}
    assert "may hold captions: 'backup.tar'" in str(dataset)


@pytest.mark.parametrize("style", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_changed_tar_has_the_bytes_that_tarfile_would_write(style):
    chance = random.Random(style)
    names = [
        f"{'é' * chance.randrange(70)}x/{'n' * chance.randrange(90)}{n}.bin" for n in range(40)
    ]
    old, new = ({n: chance.randbytes(chance.choice([0, 7, 512, 900])) for n in names} for _ in "ab")
    new = {name: chance.choice([old[name], content]) for name, content in new.items()}
    write_tar("old.tar", old, style), write_tar("wanted.tar", new, style)
    with tars.open_tar(Path("old.tar")) as tar:
        changes = {n: new[n.name] for n in tars.members(tar) if new[n.name] != old[n.name]}
    tars.write_tar(Path("old.tar"), changes, Path("new.tar"))
    made, wanted = (Path(each).read_bytes().rstrip(b"\0") for each in ("new.tar", "wanted.tar"))
    assert made == wanted


def test_a_packed_tar_with_captions_in_json_and_paths_that_lead_outside(tmp_path):
    members = {"../../a.json": json.dumps({"meta": {"text": MAN}}).encode(), "../../a.png": b"a"}
    write_tar("plain", members)
    Path("in.tar.gz").write_bytes(gzip.compress(Path("plain").read_bytes()))
    neutral("in.tar.gz")
    assert tar_members("out") == {n: each.replace(b"man", b"person") for n, each in members.items()}
    assert pictures("in.tar.gz") == [b"a"]
    assert not (tmp_path / "../../a.png").exists()


def huge(name, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = 2**40, kind
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda tar: tar[:1024], "cut short"),
        (lambda tar: tar[:520], "cut short"),
        (lambda tar: tar[:1024] + b"x" + tar[1025:], "at byte 1,024 is damaged"),
        (lambda tar: tar[:1024] + bytes(512) + tar[1536:], "goes on after its end"),
        (lambda tar: tar[:1024] + tar, "two members named 1.txt"),
        (lambda tar: tar.replace(b"{}", b"{,"), r"2\.json: not valid JSON"),
        (lambda tar: huge("3.txt") + tar, r"3\.txt: the file holds more than 16 MB"),
        (lambda tar: huge("3.jpg") + tar, r"3\.jpg: the file holds more than 100 MB"),
        (lambda tar: huge("pax", tarfile.XHDTYPE) + tar, "states a size of"),
    ],
)
def test_a_damaged_tar_is_refused_with_the_cause(damage, cause):
    write_tar(whole := io.BytesIO(), {"1.txt": MAN.encode(), "2.json": b"{}"})
    Path("in.tar").write_bytes(damage(whole.getvalue()))
    with pytest.raises(InputError, match=cause):
        read_dataset(Path("in.tar"))


def said(text, role="assistant"):
    return {"role": role, "content": text}


def parts(text):
    return [{"type": "image", "image": "net.jpg"}, {"type": "text", "text": text}]


ASKED = said("Is it a man?", "user")
NESTED = {
    "messages": lambda text: {"messages": [ASKED, said(text)], "images": ["net.jpg"]},
    "typed": lambda text: {"image": "net.jpg", "chat": [ASKED, said(text, " Assistant:")]},
    "parts": lambda text: {"id": 7, "messages": [said(parts("A man?"), "user"), said(text)]},
    "openai": lambda text: {
        "id": "request 1",
        "custom_id": "net.jpg",
        "response": {"body": {"id": "x", "choices": [{"message": said(text)}]}},
    },
    "anthropic": lambda text: {
        "custom_id": "net.jpg",
        "result": {"message": said(parts(text)[1:])},
    },
    "gemini": lambda text: {
        "key": "net.jpg",
        "request": {"contents": [{"role": "user", "parts": [{"text": "A man?"}]}]},
        "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]},
    },
    "known names": lambda text: {"photo": {"path": "net.jpg"}, "captions": [{"text": text}]},
}


@pytest.mark.parametrize("entry", NESTED.values(), ids=list(NESTED))
def test_nested_captions_are_known_without_being_named(entry):
    dataset, written = neutral_json([entry(MAN)])
    assert (dataset.captions, written) == ({"net.jpg": [MAN]}, [entry(PERSON)])


def test_a_dotted_path_goes_through_lists_in_json_and_parquet():
    def entries(text):
        regions = [{"of": "a.jpg", "phrase": text}, {"of": "b.jpg", "phrase": GATE}]
        return [{"id": 1, "regions": regions}]

    options = {"caption_column": "regions.phrase", "image_column": "regions.of"}
    dataset, written = neutral_json(entries(MAN), **options)
    assert (dataset.captions, written) == ({"a.jpg": [MAN], "b.jpg": [GATE]}, entries(PERSON))
    pd.DataFrame(entries(MAN)).to_parquet("in.parquet")
    assert neutral("in.parquet", "new", caption_column="regions.phrase").captions == {
        "1": [MAN, GATE]
    }
    assert pq.read_table("new").to_pylist() == entries(PERSON)
    with pytest.raises(InputError, match=r"none of its columns.*'regions\.phrase'"):
        neutral("in.json", caption_column="regions.gone")


def test_a_caption_of_two_pictures_is_not_tied_to_one_of_them():
    dataset, _ = neutral_json([{"messages": [said(MAN)], "images": ["a.jpg", "b.jpg"]}])
    assert list(dataset.captions) == ["a.jpg + b.jpg"]


def test_copies_follow_in_their_own_style_and_other_texts_stay():
    def entries(noun):
        first, second = f"A {noun}'s tin, marked Oats.", f"One {noun} waves."
        shared = {"image_id": 1, "reference_strs": [first, second], "title": "One man waves."}
        words = ["<s>", "a", noun, "'s", "tin", "marked", "oats", "</s>"]
        return [
            {**shared, "caption_str": first, "tokens": words},
            {**shared, "caption_str": second, "tokens": ["One", noun, "waves", "."]},
            {"image_id": 2, "caption_str": GATE, "reference_strs": ["One man waves."]},
        ]

    assert neutral_json(entries("man"))[1] == entries("person")


def test_timed_words_follow_and_keep_their_times():
    def entry(noun):
        words = ["A", f"{noun} mends", "a net."]
        timed = [{"utterance": each, "start": n} for n, each in enumerate(words)]
        return {"image_id": 1, "caption": " ".join(words), "timed_caption": timed}

    assert neutral_json([entry("man")])[1] == [entry("person")]


def test_a_chats_picture_may_be_the_one_of_a_list():
    held = [{"bytes": each, "path": None} for each in (b"a", b"b")]
    rows = [{"images": each, "messages": [ASKED, said(MAN)]} for each in (held[:1], held)]
    pd.DataFrame(rows).to_parquet("in.parquet")
    assert neutral("in.parquet").captions == {"in-1": [MAN], "in-2": [MAN]}
    assert list(read_dataset(Path("in.parquet")).shards[0].embedded) == [b"a", None]
    assert pq.read_table("out")["messages"].to_pylist() == [[ASKED, said(PERSON)]] * 2


def test_a_reference_is_no_copy_of_a_models_caption():
    def entry(text):
        return {"image_id": 1, "pred": text, "caption": MAN, "gt": [MAN], "log": {"full": text}}

    assert neutral_json([entry(MAN)], caption_column="pred")[1] == [entry(PERSON)]


def test_alt_text_is_read_before_a_products_title():
    sheet = "Description,Title,Image Src,Image Alt Text\nFor men,Coat for a man,https://a.example/1,{}\n"
    Path("in.csv").write_text(sheet.format("Coat for a man"))
    neutral("in.csv")
    assert Path("out").read_text() == sheet.format("Coat for a person")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("A man sits.\nA man on a pier\ntwo nets and a man", 3),
        ("A man sits.\nThe water is calm.\nThe sky is pale.", 1),
        ("A man sits.\n\nA dog lies nearby.", 1),
        ("A man sits on a pier with\na net.", 1),
        ("A man sits.\nA dog lies nearby.\nHis tail is curled.", 1),
    ],
)
def test_a_text_file_is_one_caption_unless_its_lines_begin_anew(text, count):
    Path("data").mkdir()
    for name, content in {"a.jpg": "", "a.txt": text, "a.caption": MAN}.items():
        Path("data", name).write_text(content)
    assert len(neutral("data").table) == count + 1
    assert Path("out/a.txt").read_text() == text.replace("man", "person")
    assert Path("out/a.caption").read_text() == PERSON


def test_an_images_label_is_that_of_its_largest_box():
    Path("boxes.csv").write_text(
        "ImageID,LabelName,XMin,XMax,YMin,YMax,GenderPresentation\n"
        "a,/m/01g317,0.8,0.9,0.4,0.6,Unknown\n"
        "a,/m/01g317,0.1,0.7,0.1,0.9,Predominantly Masculine\n"
        "b,/m/01g317,0.2,0.3,0.1,0.2,Predominantly Feminine\n"
    )
    labels = read_label_sheet(Path("boxes.csv"))
    assert [(each.image_id, each.answer) for each in labels] == [("a", "male"), ("b", "female")]
