"""The manual's examples run, and print what the pages show."""

import doctest

import pytest

from tests.manual.support import PAGES, follow, steps
from tests.support import ROOT

WITHOUT_MODELS = ["docs/tutorials/run-a-study.md", "docs/words.md"]
WITH_MODELS = [
    name
    for page in PAGES
    if steps(page) and (name := page.relative_to(ROOT).as_posix()) not in WITHOUT_MODELS
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", WITHOUT_MODELS)
def test_a_page_that_needs_no_model(page):
    follow(page)


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize("page", WITH_MODELS)
def test_a_page_that_runs_the_shipped_models(page):
    follow(page)


@pytest.mark.usefixtures("pipeline")
def test_the_python_page(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, tried = doctest.testfile("docs/python.md", module_relative=False, encoding="utf-8")
    assert tried
    assert not failed
