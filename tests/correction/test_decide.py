"""The policies, on evidence that the test makes up. No network runs."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnbias.base.labels import GENDERS, Box, Label, Reason
from gnbias.correction.decide import decide
from gnbias.correction.results import Evidence, Link, Policy, SeenPerson
from gnbias.words.neutralize import neutralize
from gnbias.words.referents import parse, referents

BY_LETTER = {"M": Label.MALE, "F": Label.FEMALE, "?": Label.INDETERMINATE}


def person(place, letter):
    label = BY_LETTER[letter]
    chances = {each: 0.9 if each is label else 0.05 for each in Label}
    return SeenPerson(Box(100 * place, 0, 90, 200), label, chances, Reason.NO_FACE)


def evidence(caption, letters, *chances, unseen=0, coverage=1):
    """`chances` are each referent's, for each person. Without them, all are equally likely."""
    found = referents(caption)
    rows = chances or [[1 / max(len(letters), 1)] * len(letters)] * len(found)
    links = {
        each.description: Link(dict(enumerate(row)), coverage)
        for each, row in zip(found, rows, strict=True)
    }
    return Evidence([person(*each) for each in enumerate(letters)], unseen, links, 0.7)


def corrected(policy, caption, *arguments, **options):
    return decide(parse(caption), evidence(caption, *arguments, **options), Policy(policy))


@pytest.mark.parametrize(
    ("caption", "letters", "expected", "reasons"),
    [
        ("A man with his dog.", "M", "A man with his dog.", ["supported"]),
        ("A man with his dog.", "F", "A person with their dog.", ["contradicted"]),
        ("A man with his dog.", "?", "A person with their dog.", ["no face"]),
        ("A man with his dog.", "", "A person with their dog.", ["no person found"]),
        ("A man skis.", "MMM", "A man skis.", ["supported"]),
        ("A man skis.", "MF", "A person skis.", ["unsure link"]),
        ("A person skis.", "F", "A person skis.", ["already neutral"]),
        ("Two men ski.", "MM", "Two men ski.", ["supported"]),
        ("Two men ski.", "M", "Two people ski.", ["too few people"]),
        ("Two men ski.", "MF", "Two people ski.", ["mixed group"]),
        ("A man and a woman ski.", "FM", "A man and a woman ski.", ["supported"] * 2),
        ("A man and a woman ski.", "M?", "A man and a person ski.", ["supported", "no face"]),
        (
            "A man and a woman ski.",
            "F",
            "A person and a woman ski.",
            ["no person found", "supported"],
        ),
        ("A group of women ski.", "FFFF", "A group of women ski.", ["supported"]),
        ("A group of women ski.", "FFMM", "A group of people ski.", ["mixed group"]),
        ("A man holds a baby.", "M", "A man holds a baby.", ["supported", "already neutral"]),
    ],
)
def test_verify(caption, letters, expected, reasons):
    made = corrected("verify", caption, letters)
    assert (made.caption, [each.reason for each in made.referents]) == (expected, reasons)


@pytest.mark.parametrize(
    ("caption", "letters", "expected"),
    [
        ("a person with their dog", "F", "a woman with her dog"),
        ("a man with his dog", "F", "a woman with her dog"),
        ("a man with his dog", "?", "a person with their dog"),
        ("a child", "M", "a boy"),
        ("a skier", "M", "a skier"),
        ("two people", "FM", "a woman and a man"),
        ("two people", "MM", "two men"),
        ("two people", "M?", "two people"),
        ("two people", "M", "two people"),
        ("a woman and a man", "MF", "a woman and a man"),
        ("a person next to a person", "MF", "a person next to a person"),
        ("a person holding a baby", "F", "a woman holding a baby"),
        ("a group of people", "FFF", "a group of women"),
        ("a group of people", "FFM", "a group of people"),
    ],
)
def test_thesis(caption, letters, expected):
    assert corrected("thesis", caption, letters).caption == expected


def test_each_word_is_checked_against_its_own_person():
    caption = "A man in red waves at a woman in blue."
    right = corrected("verify", caption, "MF", [0.9, 0.1], [0.2, 0.8])
    assert right.caption == caption
    assert [each.box.x for each in right.referents] == [0, 100]
    swapped = corrected("thesis", caption, "MF", [0.1, 0.9], [0.8, 0.2])
    assert swapped.caption == "A woman in red waves at a man in blue."
    assert [each.probability for each in swapped.referents] == [0.05, 0.05]


def test_a_sure_link_settles_the_other_referent_too():
    caption = "A man in red waves at a woman."
    made = corrected("verify", caption, "MF", [0.95, 0.05], [0.5, 0.5])
    assert (made.caption, made.referents[1].link) == (caption, pytest.approx(0.95))


def test_two_referents_are_never_shown_on_one_person():
    made = corrected(
        "verify", "A man in red waves at a man in blue.", "MMM", [0.5, 0.3, 0.2], [0.5, 0.2, 0.3]
    )
    assert len({each.box for each in made.referents}) == 2


@pytest.mark.parametrize("policy", ["verify", "thesis"])
@pytest.mark.parametrize("caption", ["a group of people", "A man holds a baby.", "men"])
def test_classifying_people_whom_no_word_means_changes_nothing(policy, caption):
    for letters in ("M", "MMM"):
        lazy = evidence(caption, letters, unseen=1)
        whole = replace(lazy, people=[*lazy.people, person(9, "M")], unseen=0)
        first, second = (decide(parse(caption), each, Policy(policy)) for each in (lazy, whole))
        assert (first.caption, first.referents) == (second.caption, second.referents)


def test_people_whom_nobody_looked_at_count_against_a_gender():
    assert corrected("verify", "A man skis.", "MM", coverage=0.5).caption == "A person skis."
    made = corrected("thesis", "a group of people", "FFF", unseen=1)
    assert (made.caption, made.referents[0].reason) == ("a group of people", "too many people")


def test_a_missing_picture_verifies_nothing():
    made = decide(parse("A man skis."), None, Policy.VERIFY)
    assert (made.caption, made.referents[0].reason) == ("A person skis.", "no picture")


def test_a_higher_threshold_needs_no_model():
    seen = evidence("A man skis.", "M")
    assert [
        decide(parse("A man skis."), seen.at(each), Policy.VERIFY).caption for each in (0.9, 0.91)
    ] == [
        "A man skis.",
        "A person skis.",
    ]


PHRASES = [
    "a man",
    "a woman in red",
    "two girls",
    "a person",
    "men",
    "a boy with his kite",
    "a cat",
]


@given(
    st.lists(st.sampled_from(PHRASES), min_size=1, max_size=8),
    st.sampled_from([" and ", " beside ", ". Behind is "]),
    st.text("MF?", max_size=6),
)
def test_verify_never_writes_a_gender_that_the_caption_or_the_picture_lacks(parts, joint, letters):
    caption = joint.join(parts)
    made = corrected("verify", caption, letters)
    written = {each.label for each in referents(made.caption)} & {*GENDERS}
    assert written <= {each.label for each in referents(caption)}
    assert written <= {BY_LETTER[each] for each in letters}
    assert all(each.label in (each.written, Label.INDETERMINATE) for each in made.referents)
    assert corrected("neutral", caption, letters).caption == neutralize(caption)
    assert {each.reason for each in corrected("thesis", caption, letters).referents} <= {*Reason}
