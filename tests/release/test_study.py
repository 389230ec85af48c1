"""The released study and export, and `gnbias review`."""

import gzip
import hashlib
import json
import shutil

import pytest

from tests.release.support import (
    FIXTURES,
    FREE,
    assert_holds,
    contents,
    read_csv,
    read_json,
    run,
    status_of,
)
from tests.support import gnbias

STATUS = read_json(FIXTURES / "printed/status.json")
EXPORT = FIXTURES / "export"


def exported(db, out, *options):
    run("review", "export", out, *options, "--db", db)
    return out


def picked(path, *columns):
    return [tuple(row[name] for name in columns) for row in read_csv(path)]


def figures_of(db, name):
    [figures] = [each for each in status_of(db)["reviewer_figures"] if each["name"] == name]
    return figures


def assert_is_the_released_study(db, out):
    assert_holds(status_of(db), STATUS)
    exported(db, out)
    for name in ("votes.csv", "rulings.csv", "labels.csv", "wrong_boxes.csv"):
        assert_holds(read_csv(out / name), read_csv(EXPORT / name), where=name)


def test_the_released_files_are_as_they_were_written():
    files = sorted(contents(FIXTURES).items())
    whole = b"".join(name.encode() + data for name, data in files if name != "README.md")
    assert hashlib.sha256(whole).hexdigest() == (
        "8fdde9a7ce62acc6c91bb1063401f5b6bad7e0618ba70c921d39fd615b1e8a92"
    )


def test_the_study_opens_with_every_vote_note_and_ruling(db, tmp_path):
    out = exported(db, tmp_path / "export")
    a, b, lead, c = (f"reviewer-0{n}" for n in (1, 2, 3, 4))
    assert picked(out / "votes.csv", "reviewer", "image_id", "answer", "counts", "note") == [
        (a, "25", "female", "1", ""),
        (a, "28", "male", "0", ""),
        (a, "28", "undone", "0", ""),
        (a, "28", "female", "1", ""),
        (a, "26", "male", "0", ""),  # changed by the next
        (a, "26", "indeterminate", "1", ""),
        (a, "27", "wrong_box", "1", "'=simulated, “off” the bench"),
        (a, "3", "male", "1", ""),
        (a, "3", "indeterminate", "0", ""),  # after the reveal
        (a, "9", "male", "0", ""),
        (a, "9", "undone", "0", ""),
        (b, "25", "female", "1", ""),
        (b, "28", "male", "1", "simulated doubt"),
        (b, "26", "skip", "0", ""),
        (b, "3", "male", "1", ""),
        (a, "2", "indeterminate", "1", ""),  # by the image's sender
        (lead, "25", "male", "0", ""),  # late
        (c, "1", "female", "1", ""),  # imported, as are the rest
        (c, "13", "female", "1", ""),
        (c, "6", "male", "1", ""),
        (c, "12", "indeterminate", "1", ""),
        (c, "2", "indeterminate", "1", ""),
        (c, "31", "female", "1", ""),
        (c, "33", "male", "1", ""),
    ]
    assert picked(out / "rulings.csv", "reviewer", "image_id", "answer", "note") == [
        (lead, "28", "female", "simulated ruling"),
        (lead, "26", "male", "simulated slip"),
        (lead, "26", "", ""),
    ]
    statement = (out / "DATA_STATEMENT.md").read_text("utf-8")
    for guideline in ("First version: red", "Second version: red", "Blue cannot be told."):
        assert guideline in statement


def test_a_fresh_export_has_all_that_the_released_one_has(db, tmp_path):
    assert_is_the_released_study(db, out := tmp_path / "export")
    assert contents(EXPORT).keys() <= contents(out).keys()
    captions, manifest = read_json(out / "captions.json"), read_json(out / "manifest.json")
    assert_holds(captions, read_json(EXPORT / "captions.json"), free={"info", "licenses"})
    assert_holds(manifest, read_json(EXPORT / "manifest.json"), free=FREE | {"created", "sha256"})
    for name in read_json(EXPORT / "manifest.json")["sha256"]:
        assert manifest["sha256"][name] == hashlib.sha256((out / name).read_bytes()).hexdigest()
    run("review", "export", out, "--db", db, status=1)


def test_loading_the_same_folder_again_changes_nothing(db, released, tmp_path):
    run("review", "load", released / "coco", "--db", db)
    assert_is_the_released_study(db, tmp_path / "export")


@pytest.mark.parametrize("over_a_study", [False, True])
def test_a_kept_copy_is_a_gzipped_backup(released, tmp_path, over_a_study):
    [packed], db = (FIXTURES / "store").iterdir(), tmp_path / "other.sqlite"
    (tmp_path / "backup").write_bytes(gzip.decompress(packed.read_bytes()))
    if over_a_study:
        run("review", "load", released / "coco", "--db", db)
    run("review", "restore", tmp_path / "backup", "--db", db)
    assert_is_the_released_study(db, tmp_path / "export")


def test_imported_votes_join_the_study_and_a_backup_takes_it_back(db, tmp_path):
    run("review", "backup", tmp_path / "backup", "--db", db)
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("Image;Gender;ann_id\n000000000004.jpg;F;400\n5.0;can't tell;\n999;m;\n")
    run("review", "import", sheet, "--reviewer", "reviewer-d", "--db", db, status=1)
    assert status_of(db)["votes"] == 16
    sheet.write_text(sheet.read_text().replace("999;m", "7;no person"))
    run("review", "import", sheet, "--reviewer", "reviewer-d", "--db", db)
    votes = picked(exported(db, tmp_path / "more") / "votes.csv", "image_id", "answer", "source")
    assert votes[24:] == [
        ("4", "female", "import"),
        ("5", "indeterminate", "import"),
        ("7", "wrong_box", "import"),
    ]
    run("review", "restore", tmp_path / "backup", "--yes", "--db", db)
    assert_is_the_released_study(db, tmp_path / "export")


def test_the_exports_options(db, tmp_path):
    out = exported(db, tmp_path / "a", "--min-votes", 2, "--consensus", "dawid-skene")
    assert picked(out / "labels.csv", "image_id", "decided_by") == [
        ("2", "dawid-skene"),
        ("3", "dawid-skene"),
        ("25", "dawid-skene"),
        ("28", "ruling"),
    ]
    out = exported(
        db, tmp_path / "b", "--consensus", "majority", "--lexicon", FIXTURES / "lexicon.toml"
    )
    assert_holds(read_csv(out / "labels.csv"), read_csv(EXPORT / "labels.csv"))


def test_load_sets_the_plan_in_the_default_database(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = {"size": 4, "sample": 2, "seed": 3, "votes": 5, "lease_minutes": 1.5}
    plan["consensus"] = "dawid-skene"
    options = [each for key in plan for each in (f"--{key.replace('_', '-')}", plan[key])]
    options += ["--reasons", "conflict,sample", "--lexicon", released / "lexicon.toml"]
    run("review", "load", released / "coco", *options)
    expected = {
        "database": str((tmp_path / "db/gnbias.sqlite").resolve()),
        "plan": {**plan, "reasons": ["conflict", "sample"]},
        "loaded": 37,
        "queued": 4,
        "reasons": {"conflict": 2, "sample": 2},
    }
    assert_holds(run("review", "status", "--json").json(), expected)
    assert "37" in run("review", "status").out


def test_inviting_again_and_revoking_need_no_terminal(db):
    link = gnbias("review", "invite", "lead-a", "--address", "https://a.example", "--db", db).stdout
    assert link.startswith("https://a.example/review#invite=")
    assert read_json(FIXTURES / "printed/invitations.json")["lead-a"] not in link
    assert_holds(figures_of(db, "lead-a"), {"role": "lead", "access": "invited"})
    gnbias("review", "revoke", "reviewer-a", "--db", db)
    assert_holds(figures_of(db, "reviewer-a"), {"access": "revoked", "votes": 6})


def test_an_invitation_sets_the_role(db):
    for options, role in (([], "reviewer"), (["--lead"], "lead"), (["--no-lead"], "reviewer")):
        link = run("review", "invite", "reviewer-d", *options, "--db", db).out
        assert link.startswith("http://127.0.0.1:7860/review#invite=")
        assert figures_of(db, "reviewer-d")["role"] == role


@pytest.mark.parametrize("form", ["folder", "zip", "sheet"])
def test_the_released_export_corrects_captions(released, tmp_path, form):
    labels = {
        "folder": released / "export",
        "zip": shutil.make_archive(tmp_path / "export", "zip", EXPORT),
        "sheet": released / "export/labels.csv",
    }[form]
    cleaned = run("audit", released / "coco", "--labels", labels, "--json").json()["cleaned"]
    assert_holds(cleaned, {"labels": 11, "unknown_labels": 0, "changed_captions": 18})


def test_the_released_labels_import_as_votes(released, tmp_path):
    db = tmp_path / "new.sqlite"
    run("review", "load", released / "coco", "--db", db)
    for name in ("labels.csv", "wrong_boxes.csv"):
        run("review", "import", EXPORT / name, "--reviewer", "reviewer-a", "--db", db)
    out, columns = exported(db, tmp_path / "export"), ("image_id", "annotation_id", "label")
    for name in ("labels.csv", "wrong_boxes.csv"):
        assert picked(out / name, *columns) == picked(EXPORT / name, *columns)


def test_an_export_of_a_newer_format_is_refused(released, tmp_path):
    newer = shutil.copytree(EXPORT, tmp_path / "newer")
    manifest = {**read_json(newer / "manifest.json"), "format": 999}
    (newer / "manifest.json").write_text(json.dumps(manifest))
    assert "999" in run("audit", released / "coco", "--labels", newer, status=1).err
