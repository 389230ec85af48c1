import csv
import json

import pytest

from gnbias.base.errors import InputError, NewerFormatError
from gnbias.base.export import read_export
from gnbias.review.exporting import export_labels
from gnbias.review.importing import ImportReport, import_labels
from gnbias.review.status import review_status


@pytest.fixture
def take(database, tmp_path):
    def take(reviewer, rows):
        (tmp_path / "sheet.csv").write_text(f"image_id,label\n{rows}")
        return import_labels(database, tmp_path / "sheet.csv", reviewer=reviewer)

    return take


def test_any_loaded_image_imports_and_importing_again_adds_nothing(take):
    assert take("a", "1,female\n2,male\n2,male") == ImportReport(added=2, unchanged=0)
    assert take("a", "1,female\n2,female") == ImportReport(added=1, unchanged=1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,male\n99,male", "row 3: image 99 is not loaded"),
        ("1,male\n5,male", "row 3: image 5 is not loaded, or shows no person"),
        ("1,male\n1,female", "row 3: image 1 is female here, but male in row 2"),
    ],
)
def test_a_failed_import_changes_nothing(database, take, rows, cause):
    with pytest.raises(InputError, match=cause):
        take("a", rows)
    assert review_status(database).votes == 0


def test_the_export_holds_the_majority_and_a_tie_is_indeterminate(database, take, tmp_path):
    take("a", "1,female\n2,male\n4,male")
    take("b", "1,female\n2,female")
    take("c", "1,male")
    export_labels(database, tmp_path / "out")
    with (tmp_path / "out/labels.csv").open(newline="") as file:
        first, second, third = csv.DictReader(file)
    assert (first["label"], first["votes"], first["share_female"]) == ("female", "3", "0.6667")
    assert (first["original_label"], first["reason"], first["box_w"]) == ("male", "", "30.0")
    assert (second["label"], second["reason"]) == ("indeterminate", "conflict")
    assert (third["image_id"], third["split"]) == ("4", "val")
    assert read_export(tmp_path / "out").labels[1, 100] == "female"
    assert [row.image_id for row in export_labels(database, tmp_path / "b", min_votes=2)] == [1, 2]
    assert import_labels(database, tmp_path / "out/labels.csv", reviewer="d").added == 3


def test_an_export_is_never_empty_and_never_overwritten(database, take, tmp_path):
    with pytest.raises(InputError, match="no votes yet"):
        export_labels(database, tmp_path / "out")
    take("a", "1,male")
    with pytest.raises(InputError, match="no person has 2 votes"):
        export_labels(database, tmp_path / "out", min_votes=2)
    export_labels(database, tmp_path / "out")
    with pytest.raises(InputError, match="already exists"):
        export_labels(database, tmp_path / "out")


def test_an_edited_export_is_noted_and_a_newer_one_refused(database, take, tmp_path, caplog):
    take("a", "1,male")
    export_labels(database, tmp_path / "out")
    read_export(tmp_path / "out")
    assert "changed" not in caplog.text
    (tmp_path / "out/labels.csv").write_text("image_id;label\n1;female")
    assert read_export(tmp_path / "out").label_of(1, 100, is_subject=True) == "female"
    assert "was changed after it was exported" in caplog.text
    (tmp_path / "out/manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(NewerFormatError):
        read_export(tmp_path / "out")
