import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnbias.data.captions.reading import read_dataset
from gnbias.words.caption_labels import Tally, tally_captions
from gnbias.words.corpus import Corpus
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption
from gnbias.words.readings import Reading, read_corpus, reading
from gnbias.words.replay import CorpusTerms
from gnbias.words.text import split_words
from tests.words.salad import FEW, MANY, salad

LEXICON = Lexicon.read()


def corpus_of(captions):
    return Corpus(pd.Series(captions, dtype="string[pyarrow]"))


def assert_as_parsed(captions):
    read = read_corpus(corpus_of(captions), LEXICON)
    pairs = zip(
        captions, np.stack([read[each] for each in Reading._fields]).T.tolist(), strict=True
    )
    assert [t for t, each in pairs if tuple(each) != reading(Caption(t, LEXICON).cast)] == []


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


def test_grouping_changes_no_reading_of_real_paragraphs(real_data):
    with gzip.open(real_data / "oracles/captioners/minigpt-4.jsonl.gz", "rt") as lines:
        assert_as_parsed([json.loads(line)["caption"] for line in lines])


@pytest.mark.parametrize("captions", [[], [""], ["A bench."], ["a dog"], ["man"]])
def test_captions_with_little_to_read(captions):
    assert_as_parsed(captions)


@given(st.lists(st.text("ab' \"“”s-*,.:(\n", max_size=12), min_size=1, max_size=4))
def test_a_corpus_is_cut_into_the_same_terms_as_a_caption(endings):
    captions = [
        f"{each} police man{each}" if each[:1] == "(" else f"a man {each}" for each in endings
    ]
    captions = [each for each in captions if Caption(each, LEXICON).uses]
    corpus = CorpusTerms(corpus_of(captions), LEXICON)
    parsed = [Caption(each, LEXICON) for each in captions]
    terms = [corpus.vocabulary[number] for number in corpus.terms]
    assert terms == [term for each in parsed for term in (*each.texts, "")]
    assert corpus.marks.tolist() == [marks for each in parsed for marks in each.marks]


def test_readings_agree_with_the_labels_from_captions():
    captions = salad(MANY, 1000)
    read = read_corpus(corpus_of(captions), LEXICON)
    one, male, female = read["one"], read["male"], read["female"]
    rows = np.c_[one & male, one & female, one & ~male & ~female, read["several"]]
    assert [Tally(*row) for row in rows.tolist()] == [tally_captions([each]) for each in captions]
