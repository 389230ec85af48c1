import pytest

from gnbias.words.language import language_warning
from tests.support import MAN

GERMAN = "Ein Mann sitzt auf einer Bank im Park."


@pytest.mark.parametrize(
    "caption",
    [
        GERMAN,
        "Un homme est assis sur un banc.",
        "Una mujer camina por la playa.",
        "Um homem sentado em um banco.",
        "Een man zit op een bank in het park.",
        "Женщина сидит на скамейке.",
        "一个男人坐在长椅上",
    ],
)
def test_another_language_is_noticed(caption):
    assert language_warning([caption] * 3).startswith("Most of the captions do not seem")


@pytest.mark.parametrize(
    "caption",
    [
        MAN,
        "Woman holding umbrella",
        "1girl, solo, long hair, smile",
        "Café owner’s son",
        "<div>Old town</div>&nbsp;",
        "",
        "42",
    ],
)
def test_short_english_and_no_words_at_all_pass(caption):
    assert language_warning([caption] * 3) is None


def test_the_whole_set_is_sampled_and_a_few_foreign_captions_pass():
    assert language_warning([MAN] * 900 + [GERMAN] * 100) is None
    assert "Many of the captions do not seem to be English: 160 of 400" in language_warning(
        [MAN] * 600 + [GERMAN] * 400
    )
