"""No gender passes through `neutralize` in silence."""

import csv
import io
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnbias.base.errors import InputError
from gnbias.cli.main import app
from gnbias.data.captions.unchecked import all_neutral

LONG = "A man rides his bike. " * 300 + "He waves."
NEUTRAL = "A person rides their bike. " * 300 + "They wave."


@pytest.fixture
def neutralize(tmp_path):
    def neutralize(text, *options):
        """The new caption, and the error if there is one."""
        with (tmp_path / "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["image", "text"], ["1", "A boy"], ["2", text]])
        places = ["--captions", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]
        error = None
        try:
            app(["neutralize", *places, *options], standalone_mode=False)
        except InputError as raised:
            error = str(raised)
        with (tmp_path / "out.csv").open(newline="") as file:
            _, (_, first), (_, second) = csv.reader(file)
        assert first == "A child"
        return second, error

    return neutralize


@pytest.mark.parametrize(
    ("text", "neutral"),
    [
        (LONG, NEUTRAL),
        ("A man with a badge, ASSISTANT: Jo", "A person with a badge, ASSISTANT: Jo"),
        ("A woman types ASSISTANT:", "A person types ASSISTANT:"),
        ("[INST] Describe the man. [/INST] A dog", "[INST] Describe the person. [/INST] A dog"),
        ("I see a girl.</think>A dog", "I see a child.</think>A dog"),
    ],
    ids=range(5),
)
def test_what_cannot_be_checked_stays_is_listed_and_fails(neutralize, capsys, text, neutral):
    written, error = neutralize(text)
    assert written == text
    assert error.startswith("1 caption could not be checked")
    assert "Not checked: image 2: it has " in capsys.readouterr().err
    assert neutralize(text, "--unchecked", "neutral") == (neutral, None)


def test_a_prompt_without_a_gender_needs_no_check(neutralize):
    prompt = "USER: <image>\nWho is this person? ASSISTANT: "
    assert neutralize(f"{prompt}A man</s>") == (f"{prompt}A person</s>", None)


def test_a_line_that_is_too_long_costs_only_itself(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{LONG}\nA man".encode())))
    with pytest.raises(InputError, match="1 caption could not be checked"):
        app(["neutralize"], standalone_mode=False)
    out, err = capsys.readouterr()
    assert (out, err[:21]) == (f"{LONG}\nA person\n", "Not checked: line 1: ")


@settings(max_examples=30, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b ", "c. ", "\n"]), st.integers(0, 6000)), max_size=4)
)
def test_the_pieces_of_a_long_text_are_short_and_lose_nothing(runs):
    text, pieces = "".join(each * count for each, count in runs), []
    assert all_neutral(text, lambda piece: pieces.append(piece) or piece) == text
    assert all(len(each) <= 5000 for each in pieces)
