"""What release 8b3308d wrote opens whole."""

import hashlib
import shutil
from pathlib import Path

import pytest

import gnbias
from tests.release.internals import read_findings
from tests.release.support import (
    FREE,
    as_json,
    assert_holds,
    contents,
    read_csv,
    read_json,
    run,
    status_of,
)

RELEASE = Path(__file__).with_name("8b3308d")
EXPORT = RELEASE / "export"
UPLOAD = "gnbias-data/e340b34a/unpacked/drawings"


@pytest.fixture
def db(tmp_path):
    return shutil.copytree(RELEASE / "db", tmp_path / "db") / "gnbias.sqlite"


def exported(db, out):
    run("review", "export", out, "--db", db)
    return out


def without_version(saved):
    return {key: value for key, value in saved.items() if key != "gnbias_version"}


def test_the_released_files_are_as_they_were_written():
    files = sorted(contents(RELEASE).items())
    whole = b"".join(name.encode() + data for name, data in files if "/" in name)
    assert hashlib.sha256(whole).hexdigest() == (
        "b667a30aa458de5168aec17dfe5929cd459d209488084efb93af7b22afc46984"
    )


def test_the_study_opens_with_its_crowd_checks_and_exclusion(db):
    assert_holds(
        status_of(db), read_json(RELEASE / "printed/status.json"), free=FREE | {"database"}
    )
    for what, name in (("link", "links.csv"), ("known", "known.csv")):
        (printed := db.with_name(name)).write_text(run("review", what, "list", "--db", db).out)
        assert_holds(read_csv(printed), read_csv(RELEASE / "printed" / name), free={"link"})
    code = read_json(RELEASE / "printed/codes.json")["crowd_link"]
    assert f"/review?join={code}" in run("review", "link", "list", "--db", db).out


def test_a_fresh_export_has_all_that_the_released_one_has(db, tmp_path):
    assert "No image is new" in run("review", "load", db.parent / UPLOAD, "--db", db).out
    out = exported(db, tmp_path / "export")
    assert contents(EXPORT).keys() <= contents(out).keys()
    for sheet in EXPORT.glob("*.csv"):  # with the same pseudonyms
        assert_holds(read_csv(out / sheet.name), read_csv(sheet), where=sheet.name)
    assert_holds(read_json(out / "people.json"), read_json(EXPORT / "people.json"))
    captions = {row["image"]: row["caption"] for row in read_csv(out / "corrected/captions.csv")}
    assert captions["café.jpg"] == "A woman on her way to the café."
    assert captions["dog.jpg"] == "A person calls their dog."
    assert captions["bike.jpg"] == "A man in the background looks for his bike."
    assert [(row["image_id"], row["reason"]) for row in read_csv(out / "unchecked.csv")] == [
        ("bike.jpg", "unlabelled_person"),
        ("empty.jpg", "no_person"),
        ("pair.jpg", "unlabelled_person"),
    ]


def test_its_pseudonyms_hold_after_a_merge_of_two_copies_that_were_upgraded_apart(db, tmp_path):
    other = shutil.copyfile(db, tmp_path / "other.sqlite")
    for study, name, label in ((db, "reviewer-c", "male"), (other, "reviewer-d", "female")):
        (tmp_path / "sheet.csv").write_text(f"image,label\nbench.jpg,{label}\n")
        run("review", "import", tmp_path / "sheet.csv", "--reviewer", name, "--db", study)
    ours, theirs = (
        read_csv(exported(each, tmp_path / each.stem) / "votes.csv") for each in (db, other)
    )
    run("review", "merge", other, "--db", db)
    merged = read_csv(exported(db, tmp_path / "merged") / "votes.csv")
    assert merged == [*read_csv(EXPORT / "votes.csv"), ours[-1], theirs[-1]]


def test_including_the_excluded_participant_counts_their_votes_again(db):
    before = status_of(db)["votes"]
    run("review", "include", "participant:sim-0002-bbbb", "--db", db)
    assert (before, status_of(db)["votes"]) == (14, 17)


def test_the_released_export_corrects_captions():
    audit = gnbias.audit_captions(RELEASE / "db" / UPLOAD, labels=EXPORT)
    assert_holds(as_json(audit)["cleaned"], {"labels": 9, "changed_captions": 3})  # not bike.jpg


@pytest.mark.parametrize(
    "name",
    [f"findings/{kind}.json" for kind in ("audit", "evaluation", "retraining")]
    + [f"run/{kind}.json" for kind in ("audit", "evaluation", "classifier")],
)
def test_saved_findings_open_whole(name):
    path = RELEASE / name
    found = read_findings(path)
    saved = without_version(read_json(path))
    assert_holds(as_json(found), saved, free={"format"})


@pytest.mark.usefixtures("models")
def test_the_model_folder_captions_as_it_did(released):
    options = ["--models", RELEASE / "run/models", "--json"]
    now = run("caption", released / "green.png", *options).json()
    then = read_json(RELEASE / "printed/caption.jsonl")
    assert_holds(now, then, free={"file", "box"}, within=0.02)
    assert now["people"][0]["box"] == pytest.approx(then["people"][0]["box"], abs=1)


@pytest.mark.usefixtures("models", "_no_java")
def test_the_run_resumes_without_training(released, tmp_path, monkeypatch):
    monkeypatch.chdir(released)
    out = shutil.copytree(RELEASE / "run", tmp_path / "run")
    (out / "classifier.json").unlink()
    run("reproduce", "--out", out, "--data", "coco", "--recipe", "recipe.toml", "--swap", 2)
    for kept in ("models", "answers"):
        assert contents(RELEASE / "run" / kept).items() <= contents(out / kept).items()
    saved = without_version(read_json(RELEASE / "run/classifier.json"))
    assert_holds(read_json(out / "classifier.json"), saved)
    assert "<table" in (out / "report.html").read_text("utf-8")
