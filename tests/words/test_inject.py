import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnbias.base.labels import Label
from gnbias.words.inject import inject, is_settled, regender
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.parse import Caption


def labels(letters):
    return [{"M": Label.MALE, "F": Label.FEMALE, "?": Label.INDETERMINATE}[c] for c in letters]


@pytest.mark.parametrize(
    ("neutral", "seen", "expected"),
    [
        ("a person on a bike", "FM", "a woman on a bike"),
        ("A Person's hat", "M", "A Man's hat"),
        ("a child with a kite", "F", "a girl with a kite"),
        ("a person with their dog next to them", "F", "a woman with her dog next to her"),
        ("a person smiles as they carry a box", "M", "a man smiles as he carries a box"),
        ("a person films themselves", "M", "a man films himself"),
        ("a tennis player swings their racket", "F", "a tennis player swings her racket"),
        ("a person cuts pizzas and serves them", "M", "a man cuts pizzas and serves them"),
        ("a person feeds cows their hay", "M", "a man feeds cows their hay"),
        ("a person and a dog on their boat", "F", "a woman and a dog on their boat"),
        ("a person and their dog", "F", "a woman and her dog"),
        ("a person holding their baby", "F?", "a woman holding their baby"),
        ("two people on a bench", "MM", "two men on a bench"),
        ("Two people on a bench", "FM", "A woman and a man on a bench"),
        ("two old people sit", "MF", "an old man and an old woman sit"),
        ("a couple of people sit", "MF", "a man and a woman sit"),
        ("a person and a person sit", "MF", "a man and a woman sit"),
        ("a person and a person sit", "FF", "two women sit"),
        ("a person next to a person", "MM", "a man next to a man"),
        ("three people on their skis", "FFFM", "three women on their skis"),
        ("a group of people", "MMMMMM", "a group of men"),
        ("a group of children", "FFF", "a group of girls"),
    ],
)
def test_natural_style(neutral, seen, expected):
    assert inject(neutral, labels(seen)) == expected


@pytest.mark.parametrize(
    ("neutral", "seen"),
    [
        ("a person with their dog", "?M"),
        ("a person on a bike", ""),
        ("a cat on a sofa", "M"),
        ("a couple of cats", "MF"),
        ("a man made lake", "F"),
        ("two people on a bench", "M"),
        ("two people on a bench", "M?"),
        ("the two people sit", "MF"),
        ("a person next to a person", "MF"),
        ("a person holding a baby", "F"),
        ("four people", "MMM"),
        ("12 people", "MMMMMM"),
        ("a group of people", "MM"),
        ("a group of people", "MMMMMF"),
        ("a group of people", "FFF?"),
    ],
)
def test_what_was_not_seen_stays_neutral(neutral, seen):
    assert inject(neutral, labels(seen)) == neutral


@pytest.mark.parametrize("style", Style)
def test_a_group_with_unseen_members_stays_neutral(style):
    group = "a group of people"
    assert inject(group, labels("MMMMMM"), unseen=1, style=style) == group


@pytest.mark.parametrize(
    ("neutral", "seen", "expected"),
    [
        ("a person with its dog", "M", "a man with its dog"),
        ("a youngster", "M", "a boy"),
        ("a youngster", "?", "a child"),
        ("a youngster", "", "a child"),
        ("a child", "F", "a child"),
        ("two people", "MF", "a man and a woman"),
        ("two people", "MM", "a man and a man"),
        ("two youngsters", "F?", "a girl and a child"),
        ("a person next to a person", "FF", "a woman next to a woman"),
        ("a group of people", "FFFFFFM", "a group of women"),
        ("a group of youngsters", "MMM", "a group of boys"),
        ("a group of youngsters", "MFM", "a group of children"),
    ],
)
def test_thesis_style(neutral, seen, expected):
    assert inject(neutral, labels(seen), style=Style.THESIS) == expected


PARTS = ["a person", "two people", "three", "a child", "people", "a group of", "and", "their", "on"]
neutral_captions = st.lists(st.sampled_from(PARTS), max_size=6).map(" ".join)
seen_people = st.lists(st.sampled_from(Label), max_size=6)


@given(neutral_captions, seen_people, st.integers(0, 1), st.sampled_from(Style))
def test_once_settled_no_further_label_changes_a_caption(neutral, seen, unseen, style):
    rules = {"style": style, "lexicon": Lexicon.read()}
    unseen *= len(seen) == 6
    people, final = len(seen) + unseen, inject(neutral, seen, unseen=unseen, **rules)
    settled = [n for n in range(len(seen) + 1) if is_settled(neutral, seen[:n], people, **rules)]
    assert settled[-1] == len(seen)
    assert {inject(neutral, seen[:n], unseen=people - n, **rules) for n in settled} == {final}
    if is_settled(neutral, [], None, **rules):
        assert final == inject(neutral, [], **rules)


@pytest.mark.parametrize(
    ("neutral", "seen", "people", "expected"),
    [
        ("a cat on a bed", "", None, True),
        ("a skier on a hill", "", None, True),
        ("a person on a hill", "", None, False),
        ("a person on a hill", "M", 5, True),
        ("a group of people", "M", 5, False),
        ("a group of people", "MF", 5, True),
        ("a group of people", "", 7, True),
    ],
)
def test_people_who_cannot_change_a_caption_need_no_look(neutral, seen, people, expected):
    rules = {"style": Style.NATURAL, "lexicon": Lexicon.read()}
    assert is_settled(neutral, labels(seen), people, **rules) is expected


@given(neutral_captions, seen_people, st.sampled_from(Style))
def test_only_seen_genders_appear_on_no_more_people_than_were_seen(neutral, seen, style):
    final = Caption(inject(neutral, seen, style=style), Lexicon.read())
    gendered = [each for each in final.people if each.noun.gender is not Label.INDETERMINATE]
    assert final.genders <= set(seen)
    assert sum(1 + each.noun.plural for each in gendered) <= len(seen)
    assert final.names_several == Caption(neutral, Lexicon.read()).names_several


@pytest.mark.parametrize(
    ("caption", "label", "expected"),
    [
        ("A man on his bike.", "F", "A woman on her bike."),
        ("A man on his bike.", "?", "A person on their bike."),
        ("A guy on his bike.", "M", "A guy on his bike."),
        ("A person on a bike.", "F", "A person on a bike."),
        ("A man and a boy.", "F", "A man and a boy."),
    ],
)
def test_regender_corrects_only_a_contradiction(caption, label, expected):
    assert regender(caption, labels(label)[0]) == expected


def test_a_booru_tag_is_corrected_to_a_booru_tag():
    assert regender("1girl, solo, kite", Label.MALE) == "1boy, solo, kite"
    assert regender("1girl, 1boy", Label.MALE) == "1girl, 1boy"
