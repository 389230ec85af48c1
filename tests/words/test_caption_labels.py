import pytest

from gnbias.words.caption_labels import caption_gender, tally_captions
from tests.support import MAN, PERSON, WOMAN

CAPTIONS = {"M": MAN, "F": WOMAN, "P": PERSON, "-": "A bench.", "2": "Two people on a bench."}


@pytest.mark.parametrize(
    ("letters", "label", "strength"),
    [
        ("MMM", "male", "sure"),
        ("FFFPP", "female", "sure"),
        ("FFFPPPP", "female", "sure"),
        ("MMPP-", "male", "weak"),
        ("F", "female", "weak"),
        ("PPPP-", "indeterminate", "sure"),
        ("PPPPM", "indeterminate", "sure"),
        ("PPPPMM", "male", "weak"),
        ("P", "indeterminate", "weak"),
        ("MMMMF", None, None),
        ("MMMM2", None, None),
        ("---", None, None),
        ("", None, None),
    ],
)
def test_label_and_strength(letters, label, strength):
    tally = tally_captions(CAPTIONS[letter] for letter in letters)
    assert (tally.label, tally.strength) == (label, strength)


def test_a_man_with_a_woman_is_no_conflict():
    assert tally_captions([MAN, WOMAN]).conflicts
    assert not tally_captions([MAN, WOMAN, "A man and a woman."]).conflicts


@pytest.mark.parametrize(
    ("caption", "gender"),
    [
        ("a skier on her skis", "female"),
        ("a male surfer", "male"),
        ("a man and a woman", "indeterminate"),
        ("a dog with his ball by a man made lake", "indeterminate"),
    ],
)
def test_caption_gender(caption, gender):
    assert caption_gender(caption) == gender
