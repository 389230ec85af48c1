"""Type a page's `console` blocks as a reader would, and check the output that they show."""

import io
import os
import re
import shlex
import shutil
from pathlib import Path

from typer.main import get_command

from gnbias.cli.main import app
from tests.release.support import run_into
from tests.support import ROOT

PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("assets/**/*.md")],
)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def steps(page):
    """Each command, with the lines shown after it."""
    blocks = re.findall(r"^```console\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)
    typed = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    return [(command, shown) for command, *shown in map(str.splitlines, typed)]


def follow(page):
    """In the current folder. Lines may be left out of an output, and … stands for any text."""
    assert steps(page)
    for command, shown in steps(page):
        printed = _typed(shlex.split(command))
        lines = (" ".join(line.split()) for line in printed.splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
            is_there = any(re.fullmatch(pattern, each) for each in lines)
            assert is_there, f"{page} shows\n{line}\nbut `{command}` printed\n{printed}"


def _typed(words):
    match words:
        case ["cd", folder]:
            os.chdir(folder)
        case ["cp", "-r", sources, target]:
            for source in ROOT.glob(sources):
                to = Path(target, source.name) if Path(target).is_dir() else target
                (shutil.copytree if source.is_dir() else shutil.copy)(source, to)
        case ["cat", file]:
            return Path(file).read_text(encoding="utf-8")
        case ["gnbias", "serve", *options]:  # it would never end; tests/ui drives the app itself
            get_command(app).commands["serve"].make_context("serve", options)
        case ["gnbias", *arguments]:
            return _gnbias(arguments)
        case ["echo", text, "|", "gnbias", *arguments]:
            return _gnbias(arguments, stdin=f"{text}\n")
        case _:
            raise AssertionError(f"the tests cannot type {words}")
    return ""


def _gnbias(arguments, stdin=""):
    """In this process, which has the models loaded. Both streams are kept in their order."""
    printed = io.StringIO()
    assert run_into(printed, printed, arguments, stdin) == 0, printed.getvalue()
    return printed.getvalue()
