import json
import os
import re
import subprocess
import sys

import pytest
from pycocotools.coco import COCO
from typer.main import get_command

import gnbias as package
from gnbias.cli.main import app
from tests.release.support import run
from tests.support import ROOT, gnbias


def leaves(command, name="gnbias"):
    children = getattr(command, "commands", None)
    if children is None:
        return [(name, command)]
    return [leaf for key, child in children.items() for leaf in leaves(child, f"{name} {key}")]


def test_every_command_and_option_is_documented():
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name, command in leaves(get_command(app)):
        assert name in manual
        options = [text for each in command.params for text in each.opts if text.startswith("--")]
        assert [option for option in options if option not in manual] == []


def test_no_flag_seems_to_take_a_value_in_the_help():
    for name, _ in leaves(get_command(app)):
        shown = run(*name.split()[1:], "--help").out
        assert re.search(r"--help +Show this message", shown)
        assert "<bool>" not in shown


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [
        name for name in package.__all__ if not (getattr(package, name) and name in manual)
    ] == []


def test_commands_that_need_no_model_start_without_torch(tiny_coco, tmp_path):
    code = """if True:
        import sys
        from gnbias.cli.main import app
        val = "coco/annotations/captions_val2017.json"
        for line in ["--help", "review load coco", "review status", "audit coco", "space",
                     "review list", f"neutralize --captions {val} --out neutral.json",
                     f"correct {val} --images coco --out corrected.json --policy neutral "
                     "--changes changes.csv --html changes.html",
                     f"evaluate {val} --references coco"]:
            app(line.split(), standalone_mode=False)
        assert not {"torch", "gradio"} & set(sys.modules)"""
    env = {**os.environ, "PATH": ""}  # without Java, which would take long to start
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, check=False).returncode
        == 0
    )


def test_neutralize_keeps_lines_apart():
    typed = "A man and his café\r\n\r\nA guy\u2028waves\r\n".encode("utf-16")
    assert gnbias("neutralize", stdin=typed).stdout == (
        "A person and their café\n\nA person\u2028waves\n"
    )
    assert gnbias("neutralize", "--style", "thesis", stdin=b"a guy").stdout == "a youngster\n"


def test_output_is_utf8_whatever_the_console_says():
    result = gnbias("neutralize", stdin="a man 😀".encode(), env={"PYTHONIOENCODING": "cp1252"})
    assert result.stdout == "a person 😀\n"


def test_neutralize_writes_a_coco_file(tiny_coco, tmp_path):
    original = tiny_coco / "annotations/captions_val2017.json"
    content = json.loads(original.read_text())
    del content["categories"]
    content["annotations"] = [{**each, "id": n} for n, each in enumerate(content["annotations"])]
    original.write_text(json.dumps(content))
    gnbias("neutralize", "--captions", original, "--out", tmp_path / "neutral.json")
    captions = [each["caption"] for each in COCO(str(tmp_path / "neutral.json")).anns.values()]
    assert captions == ["A person on a bench."] * 5


def test_neutralize_writes_any_layout_and_says_what_it_read(tmp_path, capsys):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.csv").write_text("Bild;Wort\n1.jpg;A man waves</s>\n2.jpg;A dog\n")
    columns = ["--image-column", "Bild", "--caption-column", "Wort"]
    places = ["--captions", str(tmp_path / "set"), "--out", str(tmp_path / "out")]
    app(["neutralize", *places, *columns], standalone_mode=False)
    written = (tmp_path / "out/a.csv").read_text()
    assert written == "Bild;Wort\n1.jpg;A person waves</s>\n2.jpg;A dog\n"
    printed = capsys.readouterr()
    assert printed.out.startswith("Changed 1 of 2 captions")
    assert "image from 'Bild', caption from 'Wort'" in printed.err


def test_review_from_load_to_export_in_the_default_database(tiny_coco, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loaded = run("review", "load", tiny_coco, "--sample", 0)
    assert str(tmp_path / "db/gnbias.sqlite") in loaded.err
    (tmp_path / "mine.csv").write_text("image_id,label\n2,female\n4,male\n")
    run("review", "import", "mine.csv", "--reviewer", "a")
    status = json.loads(run("review", "status", "--json").out)
    assert (status["queued"], status["waiting"], status["votes"]) == (3, 1, 2)
    assert status["labels"] == {"male": 1, "female": 1, "indeterminate": 0}
    run("review", "backup", "copy")
    assert "2 votes" in run("review", "restore", "copy", "--db", "new").out
    assert "/review#invite=" in run("review", "invite", "b").out
    assert "of which 1 can train" in run("review", "export", "out").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("serve --data nowhere", "nowhere: no such folder"),
        ("caption a.jpg --models .", "not a model folder"),
        ("review load .", "not a COCO folder"),
        ("review status --db .", "unable to open database"),
        ("review load . --reasons whim", "plan: reasons"),
        ("space --keep-in hf://a/b", "or hf://datasets/USER/NAME"),
        ("audit none.json", "none.json: cannot read it"),
        ("evaluate --references . --swap 5", "name a results file"),
        ("retrain . --data . --out o", "not an export"),
        ("neutralize --captions a.json", "--captions and --out go together"),
        ("neutralize --captions a.json --out a.json", "would overwrite"),
        ("train classifier --data . --out o --recipe mine", "mine: no such recipe"),
    ],
)
def test_bad_input_is_one_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = run(*arguments.split(), status=1)
    [line] = result.err.splitlines()
    assert cause in line
    assert result.out == ""


def test_bad_input_ends_the_process_with_status_1(tmp_path):
    result = gnbias("serve", "--data", "nowhere", cwd=tmp_path, status=1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
