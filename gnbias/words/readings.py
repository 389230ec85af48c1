"""Whom each of many captions speaks of.

The parser is too slow for half a million captions, but it only looks at words for people and their
neighbours. So captions that agree in those are grouped, and one of each group is parsed.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnbias.base.labels import GENDERS, Label
from gnbias.words.corpus import Corpus, Mask
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import LONGEST_COMPOUND, Caption, Span

_LONGEST_MODIFIERS = 4
_NAMED_BY_THE_PARSER = frozenset(["", "'s", "a", "an", "one", "and", "or", "of", "to", "its"])


class Reading(NamedTuple):
    male: bool  # it has a word of this gender
    female: bool
    one: bool  # it names exactly one person
    one_group: bool  # it has exactly one noun for people, and that is plural
    several: bool
    plain_noun: bool  # it has a word such as "man", "kid" or "person", and not just "skier"
    man_and_woman: bool  # it has a singular noun of each gender
    man_first: bool  # as in "a man and (a) woman"
    woman_first: bool


def read_caption(text: str, lexicon: Lexicon) -> Reading:
    caption = Caption(text, lexicon)
    people, genders = caption.people, caption.genders
    singular = [each for each in people if not each.noun.plural]
    joined = {
        (first.noun.gender, second.noun.gender)
        for first, second in pairwise(singular)
        if caption.phrase(Span(first.stop, second.first)) in (("and",), ("and", "a"))
    }
    several, only = caption.names_several or len(genders) > 1, len(people) == 1
    return Reading(
        male=Label.MALE in genders,
        female=Label.FEMALE in genders,
        one=not several and bool(people or genders),
        one_group=only and people[0].noun.plural and len(genders) < 2,
        several=several,
        plain_noun=any(each.noun.row or each.noun.young for each in caption.mentions),
        man_and_woman={each.noun.gender for each in singular} >= set(GENDERS),
        man_first=GENDERS in joined,
        woman_first=GENDERS[::-1] in joined,
    )


def read_corpus(corpus: Corpus, lexicon: Lexicon) -> NDArray[Any]:
    """A record for each caption, with the fields of `Reading`."""
    _, examples, groups = np.unique(
        _fingerprints(corpus, lexicon), return_index=True, return_inverse=True
    )
    readings = [read_caption(corpus.captions[index], lexicon) for index in examples]
    return np.array(readings, [(name, np.bool_) for name in Reading._fields])[groups]


def _fingerprints(corpus: Corpus, lexicon: Lexicon) -> NDArray[np.uint64]:
    in_phrase = _in_longer_phrases(corpus, lexicon)
    places = np.flatnonzero(_words_that_matter(corpus, lexicon, in_phrase))
    caption, words = corpus.caption[places], corpus.words[places].astype(np.int64)
    kinds: dict[object, int] = {}
    kind = [kinds.setdefault(each, len(kinds)) for each in _traits(corpus.vocabulary, lexicon)]
    tokens = np.where(in_phrase[places], len(kinds) + words, np.array(kind, np.int64)[words])
    touches = (np.diff(places, prepend=-2) == 1) & (np.diff(caption, prepend=-1) == 0)
    at_break = corpus.at_break[places]
    tokens = 5 * tokens + touches * (1 + at_break + 2 * np.roll(at_break, 1))
    rank = np.arange(len(places)) - np.searchsorted(caption, caption)
    chance = np.random.default_rng(0)
    by_token, by_rank = (
        chance.integers(2**64, size=each.max(initial=0) + 1, dtype=np.uint64)[each]
        for each in (tokens, rank)
    )
    fingerprints = np.zeros(len(corpus.captions), np.uint64)
    np.add.at(fingerprints, caption, by_token * by_rank)
    return fingerprints


def _words_that_matter(corpus: Corpus, lexicon: Lexicon, in_phrase: Mask) -> Mask:
    file, animals = lexicon.file, {phrase[-1] for phrase in lexicon.animal_is_plural}
    single = {phrase[0] for phrase in lexicon.phrases if len(phrase) == 1} - animals
    of_people = corpus.where((single | set(file.spellings)).__contains__) | in_phrase
    # "a young women", "a man professional tennis player", "a man and a woman", "its mother"
    is_modifier = corpus.where(lexicon.modifiers.__contains__)
    is_near = is_modifier | corpus.where(_NAMED_BY_THE_PARSER.__contains__)
    seen, chain = of_people | corpus.after(of_people) & is_near, of_people
    for _ in range(_LONGEST_MODIFIERS + 1):
        chain = corpus.before(chain) & is_near
        seen |= chain
        chain &= is_modifier
    # "to groom a horse", "a couple cats", "a female cross country skier"
    could_be_verb = in_phrase | corpus.where(file.also_verbs.__contains__)
    seen |= corpus.after(could_be_verb) & corpus.where(file.articles.__contains__)
    seen |= corpus.after(corpus.where(file.collectives.__contains__))
    chain = corpus.where(file.adjectives.__contains__)
    for _ in range(LONGEST_COMPOUND):
        chain = corpus.after(chain)
        seen |= chain
    # An animal matters only where a pronoun or a word such as "mother" could be its own.
    shared = {phrase[-1] for phrase in lexicon.also_animals} | set(lexicon.pronoun_genders)
    could_be_theirs = corpus.captions_with(corpus.where(shared.__contains__))[corpus.caption]
    is_animal = corpus.where(animals.__contains__) & could_be_theirs
    return seen | is_animal | corpus.before(is_animal) & is_near


def _in_longer_phrases(corpus: Corpus, lexicon: Lexicon) -> Mask:
    """Marks both words of any pair that is part of a phrase such as "man made"."""
    numbers, size = corpus.numbers, len(corpus.vocabulary)
    pairs = [
        (numbers[first], numbers[second])
        for phrase in lexicon.phrases
        for first, second in pairwise(phrase)
        if first in numbers and second in numbers
    ]
    starts = np.flatnonzero(np.isin(corpus.words[:-1], [first for first, _ in pairs]))
    found = corpus.words[starts].astype(np.int64) * size + corpus.words[starts + 1]
    starts = starts[np.isin(found, [first * size + second for first, second in pairs])]
    starts = starts[corpus.caption[starts] == corpus.caption[starts + 1]]
    marked = np.zeros(len(corpus.words), np.bool_)
    marked[starts] = marked[starts + 1] = True
    return marked


def _traits(words: list[str], lexicon: Lexicon) -> Iterator[object]:
    """All that the parser can find out about each word by itself."""
    file = lexicon.file
    named = set(_NAMED_BY_THE_PARSER)
    named.update(file.spellings, file.also_verbs, file.collectives, file.adjectives)
    named.update(lexicon.pronoun_genders)
    lists = (file.modifiers, file.articles, file.described_nouns, file.function_words)
    listed = {word: tuple(word in each for each in lists) for each in lists for word in each}
    for word in words:
        noun = lexicon.nouns.get((word,))
        yield (
            word in named and word,
            listed.get(word),
            Caption.looks_like_verb(word),
            (word,) in lexicon.phrases,
            (word,) in lexicon.also_animals,
            noun and (noun.gender, noun.plural, noun.young, bool(noun.row), word.endswith("men")),
        )
