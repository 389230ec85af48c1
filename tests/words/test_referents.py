import pickle

import pytest

from gnbias.base.labels import GENDERS, Label
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption
from gnbias.words.referents import parse, referents
from gnbias.words.rewrite import rewrite
from tests.words.salad import MANY, salad


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man surfs. The man bends his knees.", "man man his"),
        ("A man surfs. The surfer is wet, and he grins.", "man surfer he"),
        ("A skier rests. The woman is tired.", "skier woman"),
        ("A man bats. The catcher waits.", "man | catcher"),
        ("The man is a surfer.", "man surfer"),
        ("Next to the man is a surfer.", "man | surfer"),
        ("A female tennis player lifts her arm", "female player her"),
        ("A man hands a woman his cup as she sits", "man his | woman she"),
        ("A man sits. Another man stands behind him.", "man him | man"),
        ("A man watches. A skier adjusts his goggles.", "man | skier his"),
        ("The man on the left waves to the man on the right", "man | man"),
        ("The image shows a boy. Overall, the image depicts a boy at play.", "boy boy"),
        ("A woman serves. In short: A woman tennis player serves.", "woman woman player"),
        ("In his hand, a man holds a cup", "his man"),
        ("He is surfing", "He"),
        ("He waves at a child", "He | child"),
        ("Two men sit, and one has his hat on", "men | his"),
        ("A person waves as they leave", "person they"),
        ("A dog licks his paw by a sign that reads “Men”", ""),
    ],
)
def test_mentions(caption, expected):
    found = referents(caption)
    assert " | ".join(" ".join(each.words) for each in found) == expected
    for each in found:
        assert tuple(caption[start:end] for start, end in each.spans) == each.words


@pytest.mark.parametrize(
    ("caption", "count", "is_exact"),
    [
        ("a man", 1, True),
        ("a young women", 1, True),
        ("two tall men", 2, True),
        ("12 people", 12, True),
        ("both girls", 2, True),
        ("a couple", 2, True),
        ("2boys", 2, True),
        ("a group of three female skiers", 3, True),
        ("men", 2, False),
        ("a group of people", 3, False),
        ("a crowd", 3, False),
    ],
)
def test_count(caption, count, is_exact):
    (found,) = referents(caption)
    assert (found.count, found.is_exact) == (count, is_exact)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a man and a woman", True),
        ("A man sits. Another man stands.", True),
        ("A woman sits. A person stands.", True),
        ("A man talks to two women", True),
        ("Two people sit. One is a man.", False),
        ("A man sits at a desk. A man is typing.", False),
        ("A couple walks. The woman smiles.", False),
        ("Several people wait. A man waves.", False),
        ("A man skis. There are three people in the scene.", False),
    ],
)
def test_whether_the_second_is_someone_new(caption, expected):
    first, second = referents(caption)
    assert (first.is_new, second.is_new) == (True, expected)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a person", True),
        ("a skier", False),
        ("a skier on their skis", True),
        ("a male skier", True),
    ],
)
def test_can_be_gendered(caption, expected):
    (found,) = referents(caption)
    assert found.can_be_gendered is expected
    other = Label.MALE if found.label is Label.FEMALE else Label.FEMALE
    assert (rewrite(parse(caption), {0: other}).text != caption) is expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("left guy in blue", ["left person in blue"]),
        ("back of young girl's head", ["back of young child's head"]),
        (
            "The image shows a man in a red shirt on the left.",
            ["person in a red shirt on the left"],
        ),
        ("A male umpire raises his arm", ["umpire raises their arm"]),
        ("A lady next to a boy", ["person next to a child", "child"]),
        ("A man in red sits while a girl jumps", ["person in red sits", "child jumps"]),
        ("A man and a boy ride a bike", ["person ride a bike", "child ride a bike"]),
        ("A woman skis. She is wearing a hat.", ["person skis wearing a hat"]),
    ],
)
def test_description(caption, expected):
    assert [each.description for each in referents(caption)] == expected


def test_a_real_caption_and_its_twin_of_the_other_gender_are_described_alike(coco_sample):
    other = dict(zip(GENDERS, GENDERS[::-1], strict=True))
    real = [caption for image in coco_sample.images.values() for caption in image.captions]
    differing = []
    for caption in real:
        found = referents(caption)
        swap = {n: other[each.label] for n, each in enumerate(found) if each.label in other}
        twins = referents(rewrite(parse(caption), swap).text)
        if [each.description for each in found] != [each.description for each in twins]:
            differing.append(caption)
    assert len(differing) < len(real) / 1000, differing


def test_a_caption_is_skipped_only_if_it_names_nobody():
    lexicon = Lexicon.read()
    captions = [f"The {each.upper()} Smith sat" for each in lexicon.mentionable]
    for caption in [*captions, "She’ll sit", "a police-man", "male_focus", *salad(MANY, 2000, 3)]:
        assert len(parse(caption).referents) == len(Caption(caption, lexicon).chains), caption


def test_one_parse_serves_many_rewritings_and_pickles():
    parsed = pickle.loads(pickle.dumps(parse("A man rides his bike.")))
    assert [rewrite(parsed, {0: each}).text for each in Label] == [
        "A man rides his bike.",
        "A woman rides her bike.",
        "A person rides their bike.",
    ]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Rear Admiral Grace Hopper sits at a desk in her uniform.", [True]),
        ("Serena Williams lifts her racket as a man watches.", [True, False]),
        ("Mrs. Lee holds her cat.", [True]),
        ("The actress Emma Stone waves.", [True]),
        ("A woman named Ada reads.", [True]),
        ("Ada Lovelace, a young woman, reads.", [True]),
        ("A man walks his dog in Central Park.", [False]),
        ("In New York, she hails a cab.", [False]),
        ("A man, Paris, France", [False]),
        ("A Man Riding His Horse", [False]),
        ("Skiing down a hill, he waves.", [False]),
    ],
)
def test_whether_the_text_names_them(caption, expected):
    assert [each.is_named for each in referents(caption)] == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Three people, two men and a woman, sit.", [None, 0, 0]),
        ("A group of people, including a man and a boy, wait.", [None, 0, 0]),
        ("A couple walks. The woman smiles. The man waves. A boy runs.", [None, 0, 0, None]),
        ("Two men sit, and one has his hat on.", [None, 0]),
        ("Two people watch a man.", [None, None]),
        ("Two people and a man sit.", [None, None]),
        ("Two men sit. A woman stands.", [None, None]),
        ("Two people sit. Another man stands.", [None, None]),
    ],
)
def test_the_whole_that_each_is_a_part_of(caption, expected):
    assert [each.part_of for each in referents(caption)] == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man sits by a woman. She smiles at her boyfriend.", [None, None, 0]),
        ("A man sits at a desk. A man is typing.", [None, 0]),
        ("A man and his father sit.", [None, None]),
        ("A man watches a woman and her husband.", [None, None, None]),
        ("A man sits. Another man stands.", [None, None]),
    ],
)
def test_whom_each_only_describes_again(caption, expected):
    assert [each.same_as for each in referents(caption)] == expected


def test_another_language_has_no_referents_and_says_so():
    parsed = parse("Hier sieht man einen Mann mit Hund.")
    assert (parsed.referents, parsed.is_english) == ([], False)
    assert parse("A bowl of pho").is_english
