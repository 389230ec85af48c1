from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnbias.data.reading import read_dataset
from gnbias.words.caption_labels import Tally, tally_captions
from gnbias.words.corpus import Corpus
from gnbias.words.lexicon import Lexicon
from gnbias.words.readings import count_corpus, count_people, read_corpus
from gnbias.words.text import split_words

LEXICON = Lexicon.read()
MANY = (
    "a A the man woman women men boy kid person people and or of to its his her he mother baby "
    "elephant dog young tennis player skier female male couple groom bride made hand riding red "
    "mans man's man, (woman) - . cross country **male** _her_ * 1girl polar bear camera one and/or"
)
FEW = "a women young male and skier dog her its mother couple groom red , man's baby"


def corpus_of(captions):
    return Corpus(pd.Series(captions, dtype="string[pyarrow]"))


def salad(words, count):
    chance = Random(0)
    return [" ".join(chance.choices(words.split(), k=chance.randint(0, 7))) for _ in range(count)]


def assert_as_parsed(captions):
    pairs = zip(captions, count_corpus(corpus_of(captions), LEXICON).T.tolist(), strict=True)
    assert [text for text, each in pairs if tuple(each) != count_people(text, LEXICON)] == []


@given(st.lists(st.text(max_size=30) | st.text("ab' s-\xa0\n", max_size=12), max_size=6))
def test_the_corpus_holds_each_captions_words(captions):
    corpus = corpus_of(captions)
    held = [
        [word for number in numbers[:-1] if (word := corpus.vocabulary[number])]
        for numbers in np.split(corpus.words, corpus.ends + 1)[:-1]
    ]
    assert held == [[word.text for word in split_words(text)] for text in captions]


def test_a_word_counts_once_in_a_caption_however_many_captions_there_are():
    corpus = corpus_of(["A kite, a kite", "a dog's  kite", ""] * 11_000)
    counts = corpus.caption_counts(np.arange(33_000) != 1)
    assert [counts[corpus.numbers[word]] for word in ("kite", "dog")] == [21_999, 10_999]
    assert np.flatnonzero(corpus.captions_with_phrase("a kite")).tolist() == [*range(0, 33_000, 3)]
    assert not corpus.captions_with_phrase("kite a dog").any()


def test_grouping_changes_no_reading_of_real_captions(real_data):
    captions = read_dataset(real_data / "oracles/captions_train2017_part.json.gz").table["text"]
    assert_as_parsed(captions[:30_000].tolist())


@pytest.mark.parametrize("words", [MANY, FEW], ids=["many", "few"])
def test_grouping_changes_no_reading_of_word_salad(words):
    assert_as_parsed(salad(words, 6000))


def test_readings_agree_with_the_labels_from_captions():
    captions = salad(MANY, 1000)
    read = read_corpus(corpus_of(captions), LEXICON)
    one, male, female = read["one"], read["male"], read["female"]
    rows = np.c_[one & male, one & female, one & ~male & ~female, read["several"]]
    assert [Tally(*row) for row in rows.tolist()] == [tally_captions([each]) for each in captions]
