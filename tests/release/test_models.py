"""The released model and run folders, and the commands and functions that run or train models."""

import json
import shutil

import pytest
from PIL import Image

import gnbias
from tests.release.support import (
    FIXTURES,
    FREE,
    FROM_JAVA,
    as_json,
    assert_captions_as_released,
    assert_has_keys,
    assert_holds,
    assert_is_report,
    contents,
    corrected,
    read_json,
    run,
    status_of,
)

PARTS = ("baseline", "neutral", "classifier")
RETRAINING = read_json(FIXTURES / "findings/retraining.json")

pytestmark = pytest.mark.usefixtures("_no_java")


@pytest.fixture(autouse=True)
def _in_the_copy(released, monkeypatch):
    monkeypatch.chdir(released)


@pytest.fixture
def brief(tmp_path):
    """Options for training that only has to run."""
    recipe = (FIXTURES / "recipe.toml").read_text().replace("seed = 0", "seed = 4")
    (tmp_path / "brief.toml").write_text(recipe.replace("5, batch_size = 4", "1, batch_size = 64"))
    return ["--data", "coco", "--recipe", tmp_path / "brief.toml", "--out", tmp_path / "out"]


def trained_parts(out, base):
    """Of a folder that has to be complete."""
    now, then = contents(out), contents(base)
    assert then.keys() <= now.keys()
    return [p for p in PARTS if now[f"{p}/weights.safetensors"] != then[f"{p}/weights.safetensors"]]


def test_the_caption_command_captions_as_it_did_and_names_what_it_cannot_read(models):
    printed = run("caption", "absent.png", "green.png", "--models", models, "--json", status=1)
    [line] = printed.lines()
    assert_captions_as_released(line, "green.png")
    assert line["file"] == "green.png"
    assert "absent.png" in printed.err
    assert "a man riding a skateboard" in run("caption", "red.png", "--models", models).out


def test_the_caption_function_captions_as_it_did(models):
    with Image.open("green.png") as green:
        for image, name in (("red.png", "red.png"), (green, "green.png")):
            result = gnbias.caption_image(image=image, models=models)
            assert_captions_as_released(as_json(result), name)
    assert result.people[0].label is gnbias.Label.FEMALE


@pytest.mark.usefixtures("pipeline")
def test_the_shipped_models_are_the_default():
    result = gnbias.caption_image("red.png")
    assert all([result.baseline, result.neutral, result.final])
    assert (len(result.people), result.unseen) == (1, 0)


def test_a_model_folder_of_a_newer_format_is_refused(tmp_path):
    newer = shutil.copytree("run/models", tmp_path / "newer")
    manifest = {**read_json(newer / "manifest.json"), "format": 999}
    (newer / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(gnbias.InputError, match="999"):
        gnbias.caption_image("red.png", models=newer)


def test_the_run_resumes_to_the_same_figures_without_training(models, tmp_path):
    out = shutil.copytree("run", tmp_path / "run")
    findings = ["classifier.json", "evaluation.json", "audit.json"]
    for name in (*findings, "report.html"):
        (out / name).unlink()
    run("reproduce", "--out", out, "--data", "coco", "--recipe", "recipe.toml", "--swap", 2)
    assert trained_parts(out / "models", models) == []
    assert contents(out / "answers") == contents(FIXTURES / "run/answers")
    for name in findings:
        released = corrected(f"run/{name}")
        assert_holds(read_json(out / name), released, free=FREE | FROM_JAVA)
    assert_is_report(out / "report.html", out / "tables")


def test_evaluate_runs_a_model_folder(models):
    options = ["--models", models, "--swap", 2, "--json"]
    lines = run("evaluate", "--references", "coco", *options).lines()
    systems = corrected("run/evaluation.json")["systems"]
    expected = [{key: each[key] for key in ("name", "scores", "swap")} for each in systems]
    assert_holds(lines, expected, free=FROM_JAVA)


def test_a_new_run_leaves_out_what_is_skipped(models, brief, tmp_path):
    steps = ("captioners", "whole", "mask", "evaluation", "audit")
    run("reproduce", *brief, *(each for step in steps for each in ("--skip", step)))
    out = tmp_path / "out"
    written = {path.name for path in out.iterdir()}
    assert {"plan.json", "models", "answers", "classifier.json", "report.html", "tables"} <= written
    assert not {"evaluation.json", "audit.json"} & written
    assert read_json(out / "classifier.json")["controls"] == {}
    assert_has_keys(read_json(out / "plan.json"), read_json(FIXTURES / "run/plan.json"))


@pytest.mark.parametrize(("what", "parts"), [("captioner", PARTS[:2]), ("classifier", PARTS[2:])])
def test_train_takes_the_rest_from_the_released_folder(models, brief, tmp_path, what, parts):
    given = ["--labels", "export", "--models", models, "--lexicon", "lexicon.toml"]
    run("train", what, *brief, *given)
    out = tmp_path / "out"
    assert trained_parts(out, models) == list(parts)
    for part in parts:
        record = read_json(out / part / "run.json")
        assert read_json(models / part / "run.json").keys() <= record.keys()
        assert (record["seed"], record["export"]) == (4, RETRAINING["export_sha256"])
    if what == "captioner":
        assert "chap" in (out / "lexicon.json").read_text("utf-8")
        assert len(gnbias.caption_image("red.png", models=out).people) == 1


def test_the_retrain_command(models, brief, tmp_path):
    options = ["--models", models, "--seeds", 2, "--json", "--tables", tmp_path / "tables"]
    found = run("retrain", "export", *brief, *options).json()
    assert_has_keys(found, RETRAINING)
    assert_holds(found, {key: RETRAINING[key] for key in ("export_sha256", "test_split", "seeds")})
    assert_holds(found, read_json(tmp_path / "out/report.json"))
    assert trained_parts(tmp_path / "out", models) == ["baseline", "classifier"]
    assert_is_report(tmp_path / "out/report.html", tmp_path / "tables")


def test_the_retrain_command_for_the_classifier_alone(models, brief, tmp_path):
    options = ["--models", models, "--classifier-only", "--seeds", 1, "--max-test", 3]
    run("retrain", "export", *brief, *options)
    assert read_json(tmp_path / "out/report.json")["classifier"]["all"]["accuracy"]["people"] == 3
    assert trained_parts(tmp_path / "out", models) == ["classifier"]


def test_the_retrain_function_follows_the_released_folders_recipe(models, tmp_path):
    out = tmp_path / "out"
    found = gnbias.retrain(
        export="export", data="coco", out=out, models=models, classifier_only=True
    )
    assert_has_keys(as_json(found), {**RETRAINING, "baseline": None, "baseline_cider": None})
    assert found.classifier["reviewed"]["accuracy"].people == 2
    assert trained_parts(out, models) == ["classifier"]
    now, then = (read_json(each / "classifier/run.json") for each in (out, models))
    assert_holds(now["recipe"], then["recipe"])
    # Image 27's box was voted wrong.
    assert 27 not in read_json(out / "classifier/trained_on.json")


@pytest.mark.usefixtures("models")
def test_review_load_scores_with_a_classifier(db):
    run("review", "load", "coco", "--score", "--recipe", "recipe.toml", "--db", db)
    status = status_of(db)
    assert "classifier" in status["plan"]["reasons"]
    assert status["votes"] == 16
