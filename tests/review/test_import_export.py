import hashlib
import json
import re
from contextlib import closing

import pytest
from markdown_it import MarkdownIt
from pycocotools.coco import COCO

from gnbias.base.errors import InputError, NewerFormatError
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.export import read_export
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.importing import ImportReport, import_labels
from gnbias.review.loading import load_for_review
from gnbias.review.plan import set_guidelines
from gnbias.review.status import review_status
from tests.review.support import read_csv, sql, vote
from tests.support import PERSON, write_coco


@pytest.fixture
def take(database, tmp_path):
    def take(reviewer, rows):
        (tmp_path / "sheet.csv").write_text(f"image_id,label\n{rows}")
        return import_labels(database, tmp_path / "sheet.csv", reviewer=reviewer)

    return take


def test_any_loaded_image_imports_and_importing_again_adds_nothing(take):
    assert take("a", "1,female\n2,male\n2,male") == ImportReport(added=2, replaced=0, unchanged=0)
    assert take("a", "1,female\n2,female") == ImportReport(added=0, replaced=1, unchanged=1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,male\n99,male", "row 3: image 99 is not loaded"),
        ("1,male\n5,male", "row 3: image 5 is not loaded, or shows no person"),
        ("1,male\n1,female", "row 3: image 1 is female here, but male in row 2"),
        ("1,male\n2,male?", r"row 3: the label 'male\?'"),
    ],
)
def test_a_failed_import_changes_nothing(database, take, rows, cause):
    before = review_status(database)
    with pytest.raises(InputError, match=cause):
        take("a", rows)
    assert review_status(database) == before


def test_an_import_keeps_notes_and_seconds_also_when_they_come_later(
    database, take, tmp_path, caplog
):
    take("a", "1,male")
    sheet = tmp_path / "full.csv"
    sheet.write_text(
        "image_id;label;Notes;seconds\n1;m;a hat;2,5\n2;f;'=1+1;1.25\n3;m;;1,500\n4;m;;"
    )
    reports = [import_labels(database, sheet, reviewer="a") for _ in range(2)]
    assert reports == [ImportReport(3, 1, 0), ImportReport(0, 0, 4)]
    stored = sql(database.path, "SELECT note, seconds FROM votes")
    assert stored[1:] == [("a hat", 2.5), ("=1+1", 1.25), ("", None), ("", None)]
    assert "row 4: '1,500' is not clearly a number of seconds" in caplog.text


@pytest.mark.parametrize(
    ("info", "credit"),
    [
        (None, "no record of who wrote the original captions"),
        ({"description": "Our archive"}, "gives its description “Our archive”"),
        ({"contributor": "COCO Consortium"}, "under CC BY 4.0"),
    ],
)
def test_an_export_states_only_what_the_study_knows(tiny_coco, tmp_path, info, credit):
    for path in tiny_coco.glob("annotations/captions*"):
        path.write_text(json.dumps({**json.loads(path.read_text()), "info": info}))
    (tmp_path / "sheet.csv").write_text("image_id,label\n1,unsure\n3,unsure\n4,unsure")
    with closing(Database(tmp_path / "db")) as database:
        load_for_review(database, read_dataset(tiny_coco))
        import_labels(database, tmp_path / "sheet.csv", reviewer="a")
        export_study(database, out := tmp_path / "out")
    statement = (out / "DATA_STATEMENT.md").read_text(encoding="utf-8")
    for text in (statement, json.loads((out / "captions.json").read_text())["info"]["description"]):
        assert credit in text
        assert ("CC BY" in text) == ("COCO Consortium" in text) == ("CC BY" in credit)
    assert "| female | 1 | 1 | 100.0% (20.7% to 100.0%) | – |" in statement
    assert "Guidelines, version" not in statement


def test_users_text_stays_text_in_the_data_statement(database, tiny_coco, tmp_path):
    typed = "<img src=x onerror=y> &amp; ![a](b) **c** `d` \\*\n\n# e\r| f |\n```\n<script>"
    for path in tiny_coco.glob("annotations/captions*"):
        path.write_text(
            json.dumps({**json.loads(path.read_text()), "info": {"description": typed}})
        )
    load_for_review(database, read_dataset(tiny_coco))
    set_guidelines(database, typed)
    vote(database, "a", 2, "male")
    export_study(database, tmp_path / "out")
    statement = (tmp_path / "out/DATA_STATEMENT.md").read_text("utf-8")
    _, credit, _, _, _, _, guidelines = MarkdownIt().parse(statement.split("## Credit")[1])
    [text] = credit.children
    assert text.type == "text"
    assert f"“{' '.join(typed.split())}”" in text.content
    assert (guidelines.type, guidelines.content.split()) == ("code_block", typed.split())


def test_the_export_holds_the_majority_and_a_tie_is_indeterminate(database, take, tmp_path):
    take("a", "1,female\n2,male\n4,male\n3,Wrong box")
    take("b", "1,female\n2,female")
    take("c", "1,male")
    counts = export_study(database, tmp_path / "out").counts
    assert (counts["can_train"], counts["can_only_score"], counts["wrong_box"]) == (2, 1, 1)
    first, second, third = read_csv(tmp_path / "out/labels.csv")
    assert (first["label"], first["votes"], first["share_female"]) == ("female", "3", "0.6667")
    assert (first["original_label"], first["reason"], first["box_w"]) == ("male", "", "30.0")
    assert (second["label"], second["reason"]) == ("indeterminate", "conflict")
    assert (third["image_id"], third["split"]) == ("4", "val")
    assert read_export(tmp_path / "out").answer_for("3", 300, is_subject=True) == "wrong_box"
    stricter = export_study(database, tmp_path / "b", min_votes=2)
    assert [row.image_id for row in stricter.labels] == ["1", "2"]
    assert import_labels(database, tmp_path / "out/labels.csv", reviewer="d").added == 3


def test_voting_a_b_a_exports_a(database, take, tmp_path):
    vote(database, "a", 2, "male", "female", "male")
    for label in ("male", "female", "male"):
        take("a", f"3,{label}")
    assert [row.label for row in export_study(database, tmp_path / "out").labels] == ["male"] * 2
    assert "".join(row["counts"] for row in read_csv(tmp_path / "out/votes.csv")) == "001001"


def test_the_export_is_hashed_pseudonymous_and_safe_in_a_spreadsheet(database, tmp_path):
    notes = ["=1+1", " @SUM(A1)", "<img onerror=x> ${1+1} é"]
    for image, note in zip((2, 3, 4), notes, strict=True):
        vote(database, "=Secret Name", image, "male", note=note)
    export_study(database, out := tmp_path / "out")
    files = {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}
    hashes = json.loads(files.pop("manifest.json"))["sha256"]
    hashes = {name: each for name, each in hashes.items() if not name.startswith("corrected/")}
    assert hashes == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert not any(b"Secret" in content for content in files.values())
    votes = read_csv(out / "votes.csv")
    assert [row["note"] for row in votes] == ["'=1+1", "' @SUM(A1)", notes[2]]
    [pseudonym] = {row["reviewer"] for row in votes}
    assert re.fullmatch("reviewer-[0-9a-f]{10}", pseudonym)
    assert "3 labels. 2 can train; 1 can only score" in files["DATA_STATEMENT.md"].decode()


def test_corrected_captions_load_in_pycocotools(database, take, tmp_path):
    captions = ["A man and his dog.", "A man and a boy.", PERSON, "A woman waves."]
    more = write_coco(tmp_path / "more", {n: {"captions": captions} for n in (7, 8)})
    load_for_review(database, read_dataset(more))
    take("a", "7,female\n8,indeterminate")
    counts = export_study(database, tmp_path / "out").counts["captions"]
    coco = COCO(str(tmp_path / "out/captions.json"))
    assert [[each["caption"] for each in coco.imgToAnns[n]] for n in (7, 8)] == [
        ["A woman and her dog.", "A person and a young person.", *captions[2:]],
        ["A person and their dog.", "A person and a young person.", PERSON, "A person waves."],
    ]
    assert counts == {
        "regendered": 1,
        "made_neutral": 4,
        "several_people": 0,
        "unlabelled_person": 0,
        "unchanged": 3,
    }
    assert coco.loadRes([{"image_id": 7, "caption": "a dog"}]).getImgIds() == [7]


def test_an_export_is_never_empty_and_never_overwritten(database, take, tmp_path):
    with pytest.raises(InputError, match="no votes yet"):
        export_study(database, tmp_path / "out")
    take("a", "1,male")
    with pytest.raises(InputError, match="nobody has 2 votes"):
        export_study(database, tmp_path / "out", min_votes=2)
    export_study(database, tmp_path / "out")
    with pytest.raises(InputError, match="already exists"):
        export_study(database, tmp_path / "out")


def test_an_edited_export_is_noted_and_a_newer_one_refused(database, take, tmp_path, caplog):
    take("a", "1,male")
    export_study(database, tmp_path / "out")
    read_export(tmp_path / "out")
    assert "changed" not in caplog.text
    (tmp_path / "out/labels.csv").write_text("image_id;label\n1;female")
    assert read_export(tmp_path / "out").answer_for("1", 100, is_subject=True) == "female"
    assert "was changed after it was exported" in caplog.text
    (tmp_path / "out/manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(NewerFormatError):
        read_export(tmp_path / "out")
