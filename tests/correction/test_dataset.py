"""`gnbias correct`. No test rests on a close call: the astronaut is no man, and the cat nobody."""

import csv
import json
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import gnbias
from gnbias.base.labels import Box, Reason
from gnbias.cli.main import main
from gnbias.correction import dataset as correcting
from gnbias.correction import decide
from gnbias.correction.findings import MOST_SHOWN
from gnbias.data.captions.reading import read_dataset
from gnbias.data.pictures.picture import Picture
from gnbias.models.detector import Detector
from gnbias.review.database import Database
from gnbias.review.loading import default_source, load_for_review, needed_by_plan
from gnbias.review.queue import queue_rows
from gnbias.words.rewrite import Rewritten
from tests.support import MAN, PERSON, ROOT, command, new_cache, write_coco
from tests.support import gnbias as run_command

ASTRONAUT, CAT = (ROOT / "assets/examples" / name for name in ("astronaut.png", "cat.png"))
RIGHT, WRONG, NEUTRAL = (f"A {noun} in an orange suit." for noun in ("woman", "man", "person"))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pictures").mkdir()
    for number, picture in ((42, ASTRONAUT), (7, CAT), (8, CAT)):
        shutil.copy(picture, f"pictures/{number:012d}.png")


@pytest.fixture
def correct(capsys):
    """Runs the command, and gives its JSON with what it wrote to standard error."""

    def run(line, *, fails=False):
        with pytest.raises(SystemExit) as ended:
            main(["correct", *line.split(), "--json"])
        printed = capsys.readouterr()
        if fails:
            assert "could not be checked" in ended.value.code
        elif ended.value.code:
            raise gnbias.InputError(ended.value.code)
        return {**json.loads(printed.out), "stderr": printed.err}

    return run


@pytest.fixture
def opened(monkeypatch):
    counts, real = Counter(), Picture.of

    def counting(given, *arguments):
        counts[Path(str(given)).name] += 1
        return real(given, *arguments)

    monkeypatch.setattr(Picture, "of", counting)
    return counts


def write_results(*pairs):
    Path("in.json").write_text(json.dumps([{"image_id": n, "caption": text} for n, text in pairs]))


def written():
    return [each["caption"] for each in json.loads(Path("out.json").read_text())]


def changes():
    with Path("changes.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.usefixtures("pipeline")
def test_each_caption_is_checked_against_its_picture_which_is_opened_once(correct, opened):
    Path("pictures/9.jpg").write_text("not a picture")
    nobody = "A  cat <b>on</b> a mat \n"
    write_results(
        (42, WRONG), (8, nobody), (7, MAN), (42, RIGHT), (8, PERSON), (9, MAN), (10, MAN), (11, "")
    )
    line = "in.json --images pictures --out out.json --changes changes.csv"
    done = correct(line, fails=True)
    assert written() == [NEUTRAL, nobody, PERSON, RIGHT, PERSON, MAN, MAN, ""]
    assert opened == {"000000000042.png": 1, "000000000007.png": 1, "9.jpg": 1, "10": 1}
    assert (done["captions"], done["changed"], done["pictures_opened"]) == (8, 2, 2)
    assert done["unchecked"] == done["missing"]
    assert [each["image_id"] for each in done["missing"]] == [9, 10]
    assert re.search(r"and stay as they were: 2\. .*9\.jpg: not a picture.*; 10 ", done["stderr"])
    wrong, *others = changes()
    assert (wrong["image_id"], wrong["words"], wrong["before"]) == ("42", "man", WRONG)
    assert float(wrong["probability"]) < 0.5
    assert float(wrong["box_w"]) > 200
    assert [row["reason"] for row in others] == ["no person found", "no picture", "no picture"]
    assert correct(f"{line} --html r.html --unchecked neutral")["changed"] == 4
    assert written() == [NEUTRAL, nobody, PERSON, RIGHT, PERSON, PERSON, PERSON, ""]
    page = Path("r.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/jpeg') == 2
    assert page.count('class="gn-box"') == 1
    assert "<del>man</del><ins>person</ins>" in page


@pytest.mark.usefixtures("pipeline")
def test_thesis_adds_a_gender_unless_the_threshold_forbids_it(correct):
    write_results((42, NEUTRAL))
    correct("in.json --images pictures --out out.json --policy thesis")
    assert written() == [RIGHT]
    correct("in.json --images pictures --out out.json --policy thesis --threshold 1")
    assert written() == [NEUTRAL]


def test_a_models_column_is_corrected_and_all_else_stays(correct, opened):
    sheet = "\ufeffimage;caption;prediction\r\n1.jpg;A man é;{}\r\n2.jpg;A boy; A  cat \r\n"
    Path("in.csv").write_bytes(sheet.format("=1+1 <i>a woman</i> </s>").encode())
    correct("in.csv --out out.csv --policy neutral --changes changes.csv --html r.html")
    assert Path("out.csv").read_bytes() == sheet.format("=1+1 <i>a person</i> </s>").encode()
    assert changes()[0]["after"] == "'=1+1 <i>a person</i>"
    assert "<i>" not in Path("r.html").read_text(encoding="utf-8")
    assert not opened


def test_a_folder_is_written_as_a_folder_and_the_report_is_short(correct, tmp_path):
    write_coco(tmp_path / "coco", {n: {"captions": [" A  man.\n", "A cat."]} for n in range(30)})
    done = correct("coco --out fixed --policy neutral --html r.html")
    copy = json.loads(Path("fixed/annotations/captions_train2017.json").read_text())
    assert [each["caption"] for each in copy["annotations"]] == [" A  person.\n", "A cat."] * 30
    assert done["changed"] == 30
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"shows {MOST_SHOWN} of the 30 captions" in page
    assert page.count("<del>") == MOST_SHOWN


def test_what_cannot_be_rewritten_is_left_and_flagged(correct, monkeypatch):
    # Which sentences those are is the business of the rules, and of their tests.
    monkeypatch.setattr(
        decide, "rewrite", lambda parse, *_, **__: Rewritten(parse.text, {0: "unsafe"})
    )
    long = "A man. " * 1000
    write_results((1, MAN), (2, long))
    done = correct("in.json --out out.json --policy neutral --changes changes.csv", fails=True)
    assert written() == [MAN, long]
    assert (done["not_rewritten"], done["too_long"]) == ([1], [2])
    assert done["stderr"].count("Warning: ") == 2
    assert [(row["reason"], row["label"]) for row in changes()] == [("cannot rewrite", "male")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in.json --images empty --out o.json", "none of its pictures, such as 42, is in empty"),
        ("in.json --out o.json --images gone", "gone: no such folder"),
        ("in.json --out in.json", "would overwrite an input"),
        ("in.json --out o.json --changes in.json", "would overwrite an input"),
        ("in.json --out o.json --html o.json", "their own name"),
        ("in.json --out o.json --html in.json/r.html", "cannot be created"),
        ("in.json --out pictures", "this is a folder"),
        ("in.json --out o.json --boxes", "no boxes of people"),
        ("in.json --out o.json --threshold 70", "threshold must be at most 1"),
        ("in.json --out o.json --db s.sqlite", "for --review"),
        ("in.json --out o.json --review --policy neutral", "nothing to send"),
        ("two.csv --out o.json", "several columns could be the caption"),
    ],
)
def test_it_refuses_before_the_work(correct, opened, line, cause):
    Path("empty").mkdir()
    Path("two.csv").write_text(f"image_id,caption,blip\n42,{MAN},{MAN}\n")
    write_results((42, MAN))
    with pytest.raises(gnbias.InputError, match=cause):
        correct(line)
    assert not opened
    assert not Path("o.json").exists()


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize("place", ["pictures", "pictures/set.csv"])
def test_a_data_set_says_which_picture_an_id_means(correct, place):
    Path("pictures/set.csv").write_text("image_id,file_name,caption\n7,000000000042.png,A suit.\n")
    write_results((7, RIGHT), (42, RIGHT))
    done = correct(f"in.json --images {place} --out out.json", fails=True)
    assert (written(), done["reasons"]) == ([RIGHT, RIGHT], {"supported": 1, "no picture": 1})
    assert [each["image_id"] for each in done["missing"]] == [42]


@pytest.mark.usefixtures("pipeline")
def test_a_data_sets_boxes_are_used_only_on_request(correct, tiny_coco):
    write_results((1, MAN))
    done = correct("in.json --images coco --out out.json")
    assert done["reasons"] == {"no person found": 1}
    assert "captions_train2017" in done["stderr"]
    assert "instances" not in done["stderr"]  # all of COCO's take a minute to read
    correct("in.json --images coco --out out.json --boxes --threshold 1 --changes changes.csv")
    assert [changes()[0][f"box_{side}"] for side in "xywh"] == ["10.0", "10.0", "30.0", "40.0"]


@pytest.mark.usefixtures("pipeline")
def test_doubts_start_a_study_of_their_own(correct):
    rows = [f"42,A suit.,{WRONG}", f"7,A cat.,{MAN}", f"8,A cat.,{PERSON}"]
    Path("in.csv").write_text("\n".join(["image_id,caption,prediction", *rows]))
    for _ in range(2):
        done = correct("in.csv --images pictures --out out.csv --review --db s.sqlite")
        assert done["review"] == {"queued": 1, "complete": 0, "unknown": 0}
    dataset = read_dataset(default_source(Path("s.sqlite")))
    with closing(Database(Path("s.sqlite"))) as database:
        [row] = queue_rows(database)
        [served] = needed_by_plan(database, dataset).images.values()
    assert (row.image_id, row.reason, row.votes, row.label) == (42, "sent", 0, None)
    assert served.captions == (WRONG,)
    assert served.path.is_file()


@pytest.mark.usefixtures("pipeline")
def test_doubts_join_a_study_of_the_same_pictures_and_no_other(correct, tmp_path):
    found = gnbias.correct(ASTRONAUT, WRONG).referents[0].box.scaled(80 / 512, 60 / 512)
    boxes = [[0, 0, 80, 3], list(found)]
    coco = write_coco(tmp_path / "coco", {42: {"captions": [PERSON], "boxes": boxes}})
    Image.open(ASTRONAUT).convert("RGB").save(coco / "train2017/000000000042.jpg", quality=95)
    with closing(Database(Path("s.sqlite"))) as database:
        load_for_review(database, read_dataset(coco), {"reasons": ["conflict"]})
        write_results((42, WRONG))
        correct("in.json --images pictures --out out.json --review --db s.sqlite")
        assert [row.annotation_id for row in queue_rows(database)] == [4201]
    assert default_source(Path("s.sqlite")).path == coco
    write_results((7, MAN))
    with pytest.raises(gnbias.InputError, match="this study has none of the images"):
        correct("in.json --images pictures --out out.json --review --db s.sqlite")


def test_a_gender_before_a_chat_marker_is_not_passed_over(correct):
    asked, hidden = (f"{start} ASSISTANT: A cat." for start in ("USER: What is this?", MAN))
    write_results((1, asked), (2, hidden))
    done = correct("in.json --out out.json --policy neutral", fails=True)
    assert (written(), [each["image_id"] for each in done["unchecked"]]) == ([asked, hidden], [2])
    correct("in.json --out out.json --policy neutral --unchecked neutral")
    assert written() == [asked, f"{PERSON} ASSISTANT: A cat."]


@pytest.mark.usefixtures("pipeline")
def test_rows_whose_embedded_pictures_have_one_name_are_each_judged_by_their_own():
    pictures = [{"bytes": each.read_bytes(), "path": "image.jpg"} for each in (ASTRONAUT, CAT)]
    pd.DataFrame({"image": pictures, "caption": [RIGHT] * 2}).to_parquet("in.parquet")
    result = gnbias.correct_dataset("in.parquet", out="out.parquet")
    assert pd.read_parquet("out.parquet")["caption"].tolist() == [RIGHT, NEUTRAL]
    assert (result.changed, result.unchecked) == (1, [])


@pytest.mark.usefixtures("pipeline")
def test_several_processes_write_what_one_does_and_a_known_picture_needs_no_torch(monkeypatch):
    write_results((42, WRONG), (7, MAN), (9, MAN), (8, PERSON), (42, RIGHT))
    alone = gnbias.correct_dataset("in.json", images="pictures", out="alone.json")
    Path("blocked").mkdir()
    Path("blocked/torch.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend("blocked")
    monkeypatch.setattr(correcting, "processes_a_gpu", lambda: 2)
    monkeypatch.setattr(correcting, "_SAMPLES_A_PROCESS", 1)
    monkeypatch.setattr(correcting, "_SAMPLES_AT_ONCE", 1)
    spread = gnbias.correct_dataset("in.json", images="pictures", out="out.json")
    assert written() == [NEUTRAL, PERSON, MAN, PERSON, RIGHT]
    assert spread.as_json() == alone.as_json()


def test_under_a_launcher_only_the_first_process_works():
    write_results((1, MAN))
    for rank in (1, 0):
        assert not Path("out.json").exists()
        line = ["correct", "in.json", "--out", "out.json", "--policy", "neutral"]
        run_command(*line, env={"RANK": str(rank), "WORLD_SIZE": "2", "PYTHONPATH": str(ROOT)})
    assert written() == [PERSON]


def test_a_killed_run_goes_on_where_it_stopped(correct, pipeline, tmp_path, monkeypatch):
    count, photo = 5, Image.open(CAT).convert("RGB")
    for number in range(count):
        photo.crop((number, 0, 400, 300)).save(f"pictures/{number}.png")
    write_results(*((number, MAN) for number in range(count)))
    monkeypatch.setenv("GNBIAS_CACHE", new_cache(tmp_path / "cache"))
    line = "in.json --images pictures --out out.json"

    def saved():
        indexes = (tmp_path / "cache/outputs").glob("*/" + "?" * 21)
        return len(list(indexes))

    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command("correct", *line.split()), env=env) as process:
        while saved() < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    before, searched = saved(), []
    assert 2 <= before < count
    assert not Path("out.json").exists()
    search = Detector.__call__
    monkeypatch.setattr(Detector, "__call__", lambda *a: searched.append(1) or search(*a))
    correct(line)
    assert len(searched) == count - before
    assert written() == [PERSON] * count


@pytest.mark.usefixtures("pipeline")
def test_the_function_gives_each_referent_its_box_and_reason():
    kept = gnbias.correct(Image.open(ASTRONAUT), "A woman in her suit.")
    [referent] = kept.referents
    assert (kept.caption, referent.words) == ("A woman in her suit.", ("woman", "her"))
    assert (referent.label, referent.reason) == ("female", Reason.SUPPORTED)
    assert referent.box.overlap(Box(20, 15, 345, 497)) > 0.5
    assert gnbias.correct(CAT, MAN).referents[0].reason is Reason.NOBODY


def test_the_function_reads_a_picture_only_on_need_and_names_bad_input():
    assert gnbias.correct("gone.jpg", PERSON).caption == PERSON
    assert gnbias.correct("gone.jpg", MAN, policy="neutral").caption == PERSON
    unchecked = gnbias.correct(None, MAN)
    assert (unchecked.caption, unchecked.referents[0].reason) == (MAN, Reason.NO_PICTURE)
    for image, caption, policy, cause in [
        ("gone.jpg", MAN, "verify", "gone.jpg: cannot read"),
        (b"bytes", MAN, "verify", "not a picture"),
        (CAT, None, "verify", "must be text"),
        (CAT, MAN * 1000, "verify", "at most"),
        (CAT, MAN, "strict", "'verify', 'thesis' or 'neutral'"),
    ]:
        with pytest.raises(gnbias.InputError, match=cause):
            gnbias.correct(image, caption, policy=policy)
