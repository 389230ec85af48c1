import shutil

import pytest

import gnbias
from tests.release.support import FIXTURES
from tests.support import skip_without


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """One copy for all that only read it, so that they share cached features and captions."""
    return shutil.copytree(FIXTURES, tmp_path_factory.mktemp("release") / "fixtures")


@pytest.fixture
def db(tmp_path):
    return shutil.copyfile(FIXTURES / "study.sqlite", tmp_path / "study.sqlite")


@pytest.fixture(scope="session")
def models(released):
    try:
        gnbias.caption_image(released / "red.png", models=released / "run/models")
    except gnbias.GnbiasError as error:
        if "Hugging Face hub" not in str(error):
            raise
        skip_without(f"the hub's models: {error}")
    return released / "run/models"


@pytest.fixture
def _no_java(monkeypatch, tmp_path):
    """METEOR takes seconds to start. The made-up captions tokenise alike without Java."""
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))
