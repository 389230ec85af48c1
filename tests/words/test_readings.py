from random import Random

from hypothesis import given
from hypothesis import strategies as st

from gnbias.coco.caption_set import read_caption_set
from gnbias.words.corpus import Corpus
from gnbias.words.lexicon import Lexicon
from gnbias.words.readings import read_caption, read_corpus
from gnbias.words.text import split_words

WORDS = (
    "a A the man woman women men boy kid person people and or of to its his her he mother baby "
    "elephant dog young tennis player skier female male couple groom bride made hand riding red "
    "mans man's man, (woman) - . cross country"
)


def assert_as_parsed(captions):
    lexicon = Lexicon.read()
    grouped = read_corpus(Corpus(captions), lexicon).tolist()
    pairs = zip(captions, grouped, strict=True)
    assert [text for text, each in pairs if each != read_caption(text, lexicon)] == []


@given(st.lists(st.text(max_size=30), max_size=6))
def test_the_corpus_holds_each_captions_words(captions):
    corpus = Corpus(captions)
    for number, text in enumerate(captions):
        words = [corpus.vocabulary[each] for each in corpus.words[corpus.caption == number]]
        assert [word for word in words if word] == [word.text for word in split_words(text)]


def test_grouping_changes_no_reading_of_real_captions(real_data):
    images = read_caption_set(real_data / "oracles/captions_train2017_part.json.gz").captions
    assert_as_parsed([text for captions in list(images.values())[:8000] for text in captions])


def test_grouping_changes_no_reading_of_word_salad():
    chance = Random(0)
    assert_as_parsed(
        [" ".join(chance.choices(WORDS.split(), k=chance.randint(0, 5))) for _ in range(20_000)]
    )
