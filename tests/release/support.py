"""Run the command in this process, and hold what it gives against what the release gave."""

import csv
import io
import json
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from tests.release.internals import main

FIXTURES = Path(__file__).with_name("fixtures")
# Sentences may be reworded, and newly written files may have a newer format.
FREE = frozenset({"warnings", "steps", "assumptions", "summary", "format"})
FROM_JAVA = frozenset({"meteor", "tokenizer"})


class Printed(NamedTuple):
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def run(*arguments, stdin="", status=0):
    out, err = io.StringIO(), io.StringIO()
    assert run_into(out, err, arguments, stdin) == status, err.getvalue()
    return Printed(out.getvalue(), err.getvalue())


def run_into(out, err, arguments, stdin):
    """Gives the exit status."""
    log = logging.getLogger("gnbias")
    level, code = log.level, 0
    with (
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8")),
        patch.object(log, "handlers", []),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main([str(each) for each in arguments])
        except SystemExit as stop:
            code = stop.code or 0
        finally:
            log.setLevel(level)
    if isinstance(code, str):  # as the interpreter ends
        err.write(f"{code}\n")
        return 1
    return code


def status_of(db):
    return run("review", "status", "--json", "--db", db).json()


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def as_json(findings):
    return json.loads(json.dumps(asdict(findings)))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def corrected(name):
    """A fixture's findings, with the value in corrected.csv for each figure that was wrong.

    The first release gave 0 of 63 the interval 0 to 0, gave each system of a pair its own word
    weights for CIDEr, stopped LIC's solver before it had converged, and neutralised "a man and a
    woman" to "a person and a person".
    """
    findings = (read_lines if name.endswith(".jsonl") else read_json)(FIXTURES / name)
    for row in read_csv(FIXTURES.with_name("corrected.csv")):
        if row["file"] == name:
            *path, last = (int(key) if key.isdigit() else key for key in row["figure"].split("/"))
            figure = {key: float(row[key]) for key in ("value", "low", "high") if row[key]}
            reduce(getitem, path, findings)[last] = figure if row["low"] else figure["value"]
    return findings


def assert_holds(now, released, *, free=FREE, within=1e-9, where="$"):
    """Every released key is there, with its value unless the key is `free`. More may have come."""
    if isinstance(released, dict):
        assert released.keys() <= now.keys(), f"{where} lacks {released.keys() - now.keys()}"
        for key in released.keys() - free:
            assert_holds(now[key], released[key], free=free, within=within, where=f"{where}.{key}")
    elif isinstance(released, list):
        assert len(now) == len(released), where
        for n, pair in enumerate(zip(now, released, strict=True)):
            assert_holds(*pair, free=free, within=within, where=f"{where}[{n}]")
    elif isinstance(released, float):  # saved findings keep six digits
        assert now == pytest.approx(released, rel=1e-5, abs=within), where
    else:
        assert now == released, where


def assert_has_keys(now, released, where="$"):
    """For what training gives, whose figures differ between machines."""
    assert released.keys() <= now.keys(), f"{where} lacks {released.keys() - now.keys()}"
    for key, value in released.items():
        if isinstance(value, dict):
            assert_has_keys(now[key], value, f"{where}.{key}")


def assert_captions_as_released(now, picture):
    lines = read_lines(FIXTURES / "printed/caption.jsonl")
    [released] = [line for line in lines if line.pop("file") == picture]
    assert_holds(now, released, free={"box"}, within=0.02)
    for person, then in zip(now["people"], released["people"], strict=True):
        assert person["box"] == pytest.approx(then["box"], abs=1)


def assert_is_report(html=None, tables=None):
    if html:
        assert "<table" in html.read_text("utf-8")
    if tables:
        names = {path.stem for path in tables.glob("*.csv")}
        assert names
        assert names == {path.stem for path in tables.glob("*.tex")}
