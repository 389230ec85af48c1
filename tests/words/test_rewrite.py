from random import Random

import pytest

from gnbias.base.labels import GENDERS, Label
from gnbias.words.lexicon import Style
from gnbias.words.referents import parse, referents
from gnbias.words.regender import regender
from gnbias.words.rewrite import rewrite
from tests.words.salad import MANY, salad

LABELS = {"M": Label.MALE, "F": Label.FEMALE, "?": Label.INDETERMINATE}


def labels(code):
    """A word for each referent: a letter, two for a pair, or "-" for no label."""
    return {
        number: [LABELS[each] for each in word] if word[1:] else LABELS[word]
        for number, word in enumerate(code.split())
        if word != "-"
    }


@pytest.mark.parametrize(
    ("caption", "code", "expected"),
    [
        ("A Person's hat", "M", "A Man's hat"),
        ("a child with a kite", "F", "a girl with a kite"),
        ("a person with their dog next to them", "F", "a woman with her dog next to her"),
        ("a person smiles as they carry a box", "M", "a man smiles as he carries a box"),
        ("a person films themselves", "M", "a man films himself"),
        ("a tennis player swings their racket", "F", "a tennis player swings her racket"),
        ("a person and their dog", "F", "a woman and her dog"),
        ("a person holding their baby", "F ?", "a woman holding her baby"),
        ("A person sits. They often read.", "M", "A man sits. He often reads."),
        ("A person sits. They've got a hat.", "F", "A woman sits. She's got a hat."),
        (
            "A person sits. They are tall and have a hat.",
            "F",
            "A woman sits. She is tall and has a hat.",
        ),
        ("A person waves as they sit and eat", "M", "A man waves as he sits and eats"),
        (
            "A person waves as they try to sit and eat",
            "M",
            "A man waves as he tries to sit and eat",
        ),
        (
            "A person waves as they hold a fork and knife",
            "M",
            "A man waves as he holds a fork and knife",
        ),
        ("A person waved as they rode past", "M", "A man waved as he rode past"),
        ("A person runs. The person is fast.", "F", "A woman runs. The woman is fast."),
        ("a person cuts pizzas and serves them", "M", "a man cuts pizzas and serves them"),
        ("a person eyes the ball they just hit", "F", "a woman eyes the ball she just hit"),
        ("a person with horns on their head", "F", "a woman with horns on her head"),
        ("a person by cattle, tending to them", "M", "a man by cattle, tending to them"),
        ("two woman with their bags", "?", "two people with their bags"),
        ("a person feeds cows their hay", "M", "a man feeds cows their hay"),
        ("a person near cars with their lights on", "M", "a man near cars with their lights on"),
        ("A person holds roses. They are red.", "F", "A woman holds roses. They are red."),
        ("a person and a dog on their boat", "F", "a woman and a dog on their boat"),
        ("two people on a bench", "M", "two men on a bench"),
        ("two people on a bench", "MM", "two men on a bench"),
        ("Two people on a bench", "FM", "A woman and a man on a bench"),
        ("two old people sit", "MF", "an old man and an old woman sit"),
        ("a couple of people sit", "MF", "a man and a woman sit"),
        ("a person and a person sit", "M F", "a man and a woman sit"),
        ("a person and a person sit", "F F", "two women sit"),
        ("a person next to a person", "M F", "a man next to a woman"),
        ("three people on their skis", "F", "three women on their skis"),
        ("a group of children", "F", "a group of girls"),
        ("She often reads", "M", "He often reads"),
        ("A guy hugs his uncle", "F F", "A woman hugs her aunt"),
        ("A male umpire and a batsman", "F F", "A female umpire and a batter"),
        ("The rider is male.", "F", "The rider is female."),
        ("Mrs. Lee waves", "M", "Mr. Lee waves"),
        ("A man says the kite is his", "F", "A woman says the kite is hers"),
        ("A man near cars with their lights on", "F", "A woman near cars with their lights on"),
        ("two men sit", "MF", "a man and a woman sit"),
        ("two men sit", "M?", "two people sit"),
        ("the two men sit", "MF", "the two people sit"),
        (
            "A man hands a woman his cup as she sits",
            "- ?",
            "A man hands a person his cup as they sit",
        ),
        (
            "A man hands a woman his cup as she sits",
            "? F",
            "A person hands a woman their cup as she sits",
        ),
        ("A man and a woman sit", "M ?", "A man and a person sit"),
        ("A man and a woman sit", "M M", "A man and another man sit"),
        ("A man and woman sit", "M ?", "A man and another person sit"),
        ("The man sits and the woman stands", "M M", "The man sits and the other man stands"),
        ("People, including a man and a woman", "? M ?", "People, including a man and a person"),
        ("A bride and groom", "F ?", "A bride and newlywed"),
        ("A man's dog licks his paw", "?", "A person's dog licks his paw"),
    ],
)
def test_natural_style(caption, code, expected):
    assert rewrite(parse(caption), labels(code)) == (expected, {})


@pytest.mark.parametrize(
    ("caption", "code"),
    [
        ("a person with their dog", "?"),
        ("a person on a bike", ""),
        ("a youngster", "?"),
        ("a skier on a hill", "M"),
        ("A  guy with HIS dog", "M"),
        ("two people on a bench", "M?"),
        ("the two people sit", "MF"),
        ("a group of people", "MF"),
    ],
)
def test_what_stays(caption, code):
    assert rewrite(parse(caption), labels(code)) == (caption, {})


@pytest.mark.parametrize(
    ("caption", "code", "expected"),
    [
        ("a person with its dog", "M", "a man with its dog"),
        ("a youngster", "M", "a boy"),
        ("a youngster", "?", "a child"),
        ("a youngster", "", "a child"),
        ("a child", "F", "a child"),
        ("two people", "MF", "a man and a woman"),
        ("two people", "MM", "a man and a man"),
        ("two people", "M?", "a man and a person"),
        ("two youngsters", "F?", "a girl and a child"),
        ("a person next to a youngster", "F ?", "a woman next to a child"),
        ("a group of youngsters", "M", "a group of boys"),
        ("a man with his dog", "?", "a person with its dog"),
    ],
)
def test_thesis_style(caption, code, expected):
    assert rewrite(parse(caption), labels(code), style=Style.THESIS).text == expected


def test_only_the_referents_of_an_unsafe_sentence_are_flagged():
    caption = "A boy waves. A woman bakes. She holds a cake that is pink and has candles."
    text, left = rewrite(parse(caption), labels("? ?"))
    assert text == "A child waves. A person bakes. She holds a cake that is pink and has candles."
    assert left == {1: 'it is unclear whose verb "has" is'}


@pytest.mark.parametrize("style", Style)
def test_a_referent_that_is_given_its_own_gender_or_has_none_stays(style):
    for caption in salad(MANY, 3000, longest=12):
        parsed = parse(caption)
        own = {
            number: each.label
            for number, each in enumerate(parsed.referents)
            if each.label in GENDERS or not any(map(parsed.lexicon.is_gendered, each.words))
        }
        assert rewrite(parsed, own, style=style) == (caption, {})


def test_a_group_of_both_genders_has_no_label_and_can_still_be_made_neutral():
    parsed = parse("Male and female skiers")
    assert [each.label for each in parsed.referents] == [Label.INDETERMINATE]
    assert rewrite(parsed, {}) == (parsed.text, {})
    assert rewrite(parsed, labels("?")) == ("Skiers", {})


@pytest.mark.parametrize("style", Style)
def test_no_gender_appears_that_was_neither_written_nor_given(style):
    chance = Random(0)
    for caption in salad(MANY, 3000, longest=12):
        found = referents(caption)
        given = {number: chance.choice(list(Label)) for number in range(len(found))}
        text = rewrite(parse(caption), given, style=style).text
        assert text.count("**") % 2 == 0, caption
        for word in {"man", "woman", "he", "she"} & set(text.split()) - set(caption.split()):
            gender = Label.MALE if word in ("man", "he") else Label.FEMALE
            assert gender in given.values(), caption


@pytest.mark.parametrize(
    ("caption", "label", "expected"),
    [
        ("A man on his bike.", "F", "A woman on her bike."),
        ("A man on his bike.", "?", "A person on their bike."),
        ("A guy on his bike.", "M", "A guy on his bike."),
        ("A person on a bike.", "F", "A person on a bike."),
        ("A man and a boy.", "F", "A man and a boy."),
        ("A man rides. The man is wet.", "F", "A woman rides. The woman is wet."),
        ("1girl, solo, kite", "M", "1boy, solo, kite"),
        ("1girl, 1boy", "M", "1girl, 1boy"),
    ],
)
def test_regender_corrects_only_a_contradiction(caption, label, expected):
    assert regender(caption, LABELS[label]) == expected
