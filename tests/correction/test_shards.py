"""`gnbias correct` on shards, through datatrove's real executors."""

import csv
import json
import os
import subprocess
import time
from contextlib import closing
from pathlib import Path

import datasets
import psutil
import pytest

import gnbias
from gnbias.correction.settings import DatasetSettings, slurm_options
from gnbias.correction.shard_estimate import estimate
from gnbias.data.source import Source
from gnbias.review.database import Database
from gnbias.review.queue import queue_rows
from tests.data.support import tar_members, write_img2dataset
from tests.support import MAN, PERSON, ROOT, command

ASTRONAUT, CAT = ((ROOT / "assets/examples" / n).read_bytes() for n in ("astronaut.png", "cat.png"))
RIGHT, WRONG, NEUTRAL = (f"A {noun} in an orange suit." for noun in ("woman", "man", "person"))
GATE, GERMAN = "A blue gate.", "Ein Hund läuft über eine grüne Wiese, wo man spielt"
ENV = {"PYTHONPATH": str(ROOT)}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def neutral(**options):
    return gnbias.correct_dataset(
        "data", **{"out": "out", "policy": "neutral", "workers": 1} | options
    )


def captions(folder="out"):
    tars = (tar_members(each) for each in sorted(Path(folder).glob("*.tar")))
    return [text.decode() for each in tars for name, text in each.items() if name.endswith(".txt")]


def files(folder):
    return {each.name: each.read_bytes() for each in Path(folder).glob("[!.]*")}


@pytest.mark.usefixtures("pipeline")
def test_pictures_are_judged_from_their_shard_and_doubts_reach_a_study():
    shards = [[(ASTRONAUT, WRONG), (CAT, GATE)], [(ASTRONAUT, RIGHT), (CAT, MAN)]]
    write_img2dataset(Path("data"), shards)
    done = gnbias.correct_dataset("data", out="out", workers=1, review=True, db="study.sqlite")
    assert captions() == [NEUTRAL, GATE, RIGHT, PERSON]
    assert (done.captions, done.changed, done.opened, done.is_complete) == (4, 2, 3, True)
    with done.settings.changes.open(newline="") as table:
        rows = [(row["shard"], row["image_id"]) for row in csv.DictReader(table)]
    assert rows == [("00000.tar", "000000000"), ("00001.tar", "000010001")]
    assert done.settings.html.read_text(encoding="utf-8").count('src="data:image/jpeg') == 2
    with closing(Database(Path("study.sqlite"))) as study:
        assert len(list(queue_rows(study))) == done.review["queued"] == 1


def test_a_damaged_shard_stops_no_other_and_only_it_is_done_again():
    write_img2dataset(Path("data"), [[(b"a", MAN)], [(b"b", MAN)], [(b"c", GATE), (b"d", GERMAN)]])
    whole = Path("data/00001.tar").read_bytes()
    Path("data/00001.tar").write_bytes(whole[:1500])
    line = ["correct", "data", "--out", "out", "--policy", "neutral", "--workers", "2", "--json"]
    ended = subprocess.run(
        command(*line), env=os.environ | ENV, capture_output=True, text=True, check=False
    )
    found = json.loads(ended.stdout)
    assert (ended.returncode, [n["shard"] for n in found["failed_shards"]]) == (1, ["00001.tar"])
    assert "00001.tar: not a readable tar file: it is cut short" in ended.stderr
    assert found["other_language"] == {"captions": 1, "first": ["000020001"]}
    assert captions() == [PERSON, GATE, GERMAN]
    assert not list(Path("out").glob("00001*"))

    Path("data/00001.tar").write_bytes(whole)
    first = Path("out/00000.tar").stat()
    done = neutral()
    assert (done.captions, done.changed, done.is_complete) == (4, 2, True)
    assert Path("out/00000.tar").stat().st_ino == first.st_ino
    assert files("out")["00002.tar"] == files("data")["00002.tar"]

    with pytest.raises(gnbias.InputError, match="began with another unchecked"):
        neutral(unchecked="neutral")
    Path("data/00001.tar").write_bytes(whole + bytes(512))
    with pytest.raises(gnbias.InputError, match=r"00001\.tar has changed"):
        neutral()
    Path("data/00003.tar").write_bytes(whole)
    with pytest.raises(gnbias.InputError, match="another list of shards"):
        neutral()
    with pytest.raises(gnbias.InputError, match="already exists"):
        neutral(out=".")


@pytest.mark.parametrize("victim", ["the command", "a worker"])
def test_a_kill_leaves_no_process_and_no_half_shard(victim):
    write_img2dataset(Path("data"), [[(b"a", f"{MAN} {n}") for n in range(150)]] * 12)
    line = command("correct", "data", "--out", "out", "--policy", "neutral", "--workers", "2")
    with psutil.Popen(line, env=os.environ | ENV, stderr=subprocess.PIPE, text=True) as run:
        while not list(Path("out").glob("*.tar")) and run.poll() is None:
            time.sleep(0.005)
        family = run.children(recursive=True)
        workers = [each for each in family if "spawn_main" in " ".join(each.cmdline())]
        (run if victim == "the command" else workers[0]).kill()
        assert ("a worker was killed" in run.stderr.read()) == (victim == "a worker")
    _, left = psutil.wait_procs(family, timeout=1)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
    before = files("out")
    assert neutral().changed == 12 * 150
    assert before.items() <= files("out").items()
    assert files("out").keys() == files("data").keys()
    assert captions() == [f"{PERSON} {n}" for n in range(150)] * 12


def test_slurm_is_given_a_job_script_that_corrects_each_shard(tmp_path, monkeypatch):
    """Stand-ins for Slurm's three programs run the real script, once for each task of its array."""
    programs = {
        "sbatch": "for last; do :; done; for n in 0 1; do SLURM_ARRAY_TASK_ID=$n SLURM_NODELIST=a "
        'bash "$last" >&2 || exit; done; echo Submitted batch job 7',
        "srun": 'shift 3; exec "$@"',
        "scontrol": "echo a",
    }
    for name, text in programs.items():
        Path(name).write_text(f"#!/bin/sh\n{text}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    write_img2dataset(Path("data"), [[(b"a", MAN)], [(b"b", MAN)]], "files")
    assert neutral(slurm="partition=a,b,time=4:00:00,gpus=1", workers=5).changed == 2
    assert files("out/00001")["000010000.txt"] == PERSON.encode()
    assert files("out/00001").keys() == files("data/00001").keys()
    script = Path("out/.gnbias-run/datatrove/launch_script.slurm").read_text().splitlines()
    for line in ("partition=a,b", "time=4:00:00", "gpus=1", "array=0-1%5", "wait"):
        assert f"#SBATCH --{line}" in script
    assert slurm_options("--time=1 exclusive") == {"time": "1", "exclusive": ""}
    with pytest.raises(gnbias.InputError, match="needs at least partition"):
        neutral(slurm="gpus=1")


@pytest.mark.usefixtures("pipeline")
def test_an_estimate_counts_the_pictures_that_need_a_look():
    write_img2dataset(Path("data"), [[(CAT, MAN), *[(CAT, GATE)] * 3]] * 10)
    found = estimate(Source(path=Path("data")), DatasetSettings(workers=2))
    assert (found.pictures, found.sampled, found.share_needing_look) == (40, 20, 0.25)
    assert (found.timed, found.workers, found.hours > 0) == (5, 2, True)
    assert list(Path().iterdir()) == [Path("data")]


@pytest.mark.usefixtures("pipeline")
def test_the_manuals_use_of_datasets_map():
    text = (ROOT / "docs/scale.md").read_text(encoding="utf-8")
    [code] = (n.partition("```")[0] for n in text.split("```python\n") if "datasets" in n[:40])
    columns = {"image": [{"bytes": n} for n in (ASTRONAUT, CAT)], "text": [RIGHT, MAN]}
    datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image()).save_to_disk(
        "photos"
    )
    exec(code, names := {})
    assert list(names["corrected"]["text"]) == [RIGHT, PERSON]


@pytest.mark.parametrize("unchecked", ["keep", "neutral"])
def test_another_language_stays_is_listed_and_fails_nothing(unchecked):
    Path("in.csv").write_text(f'image,text\n1,"{GERMAN}"\n2,{MAN}\n', encoding="utf-8")
    done = gnbias.correct_dataset("in.csv", out="out.csv", policy="neutral", unchecked=unchecked)
    assert (done.changed, done.foreign_images, done.unchecked, done.is_complete) == (
        1,
        ["1"],
        [],
        True,
    )
    left = gnbias.correct(CAT, GERMAN)
    assert (left.caption, left.unchecked) == (GERMAN, "it is not in English")
