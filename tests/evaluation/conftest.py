import pytest


@pytest.fixture
def no_java(monkeypatch):
    monkeypatch.setenv("PATH", "")
