"""Whom each of many captions speaks of, as the parser would say of each by itself.

The parser is too slow for a million captions. So its rules are replayed over all of them at once,
and then the mentions are linked just once for each distinct row of mentions.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.words.chains import IGNORED, NOUNS, Cast, Mention
from gnbias.words.corpus import END, Corpus, Mask, Places, places_of, ranges
from gnbias.words.lexicon import Lexicon
from gnbias.words.mentions import place_of, use_of
from gnbias.words.pronouns import role_of, sign_of
from gnbias.words.replay import CorpusTerms, replay
from gnbias.words.text import STOP

_MALE, _FEMALE = GENDERS
Column = tuple[Sequence[Any], Places]  # distinct values, and which of them each mention has


class Reading(NamedTuple):
    """What is true of a caption."""

    male: bool  # it has a word of this gender
    female: bool
    one: bool  # it names exactly one person
    one_group: bool  # it has exactly one referent, of several people
    several: bool
    plain_noun: bool  # such as "man", "kid" or "person", and not just "skier"
    man_and_woman: bool
    man_first: bool  # as in "a man and (a) woman"
    woman_first: bool


def reading(cast: Cast) -> Reading:
    genders: set[Label] = set()
    singular: list[Label | None] = []
    order: list[tuple[Label | None, ...]] = []
    is_plain = False
    for number in cast.chain_of:
        use, place, _, _, meaning, _, _ = mention = cast.mentions[number]
        genders.add(meaning.gender)
        is_plain |= meaning.is_plain
        if use in NOUNS and not mention.plural:
            singular.append(meaning.gender)
            if place.link == "and_alone":
                order.append(tuple(singular[-2:]))
            elif place.link == "pair":  # "bride and groom" is a fixed phrase
                singular[-2:] = [None]
    male, female = _MALE in genders, _FEMALE in genders
    several = cast.names_several or (male and female)
    one = bool(cast.chains) and not several
    one_group = len(cast.chains) == 1 and cast.chains[0].plural and not (male and female)
    both = _MALE in singular and _FEMALE in singular
    man_first, woman_first = (_MALE, _FEMALE) in order, (_FEMALE, _MALE) in order
    return Reading(male, female, one, one_group, several, is_plain, both, man_first, woman_first)


def read_corpus(corpus: Corpus, lexicon: Lexicon) -> dict[str, Mask]:
    """For each field of `Reading`, the captions of which it holds."""
    captions, (mentions, which) = _mentions(CorpusTerms(corpus, lexicon))
    firsts = np.flatnonzero(np.diff(captions, prepend=-1))
    lengths = np.diff(firsts, append=len(captions))
    groups, examples = _distinct(_fingerprints(which, firsts, lengths))
    rows = map(mentions.__getitem__, which[ranges(firsts[examples], lengths[examples])].tolist())
    readings = [
        reading(Cast([*islice(rows, length)]))
        for length in track(lengths[examples].tolist(), "Parsing")
    ]
    fields = np.array([*readings, reading(Cast([]))], np.bool_).T
    group = np.full(len(corpus.ends), len(readings))
    group[captions[firsts]] = groups
    return {name: each.take(group) for name, each in zip(Reading._fields, fields, strict=True)}


def _mentions(corpus: CorpusTerms) -> tuple[Places, Column]:
    """The caption of each mention, and the mentions."""
    lexicon = corpus.lexicon
    places = places_of(corpus.among(lexicon.mentionable | {""}), corpus.terms)
    is_end = corpus.terms[places] == END
    places, captions = places[~is_end], is_end.cumsum()[~is_end]
    uses, use = replay(use_of, corpus, places, captions)
    kept = np.array([each not in IGNORED for each in uses], np.bool_)[use]
    places, captions = places[kept], captions[kept]
    terms = corpus.terms[places]
    meanings: dict[object, int] = {}
    meaning_of = np.zeros(len(corpus.vocabulary), np.intp)
    for term in lexicon.mentionable & corpus.numbers.keys():
        meaning_of[corpus.numbers[term]] = meanings.setdefault(
            lexicon.meanings[term], len(meanings)
        )
    later = np.flatnonzero(captions[1:] == captions[:-1]) + 1
    starts_sentence = np.zeros(len(places), np.intp)
    starts_sentence[later] = corpus.last_marked(places[later], STOP) > places[later - 1]
    repeats = _repeats(captions, terms)
    columns: list[Column] = [
        (uses, use[kept]),
        *(replay(rule, corpus, places, captions) for rule in (place_of, role_of, sign_of)),
        (list(meanings), meaning_of[terms]),
        ((False, True), starts_sentence),
        (range(repeats.max(initial=0) + 1), repeats),
    ]
    shape = [max(len(values), 1) for values, _ in columns]
    which, examples = _distinct(np.ravel_multi_index([each for _, each in columns], shape))
    fields = [[values[each] for each in column[examples].tolist()] for values, column in columns]
    return corpus.captions[captions], (list(map(Mention._make, zip(*fields, strict=True))), which)


def _repeats(captions: Places, terms: NDArray[np.int32]) -> Places:
    """For each mention, how many mentions ago its caption last used its term; 0 for never."""
    repeats, rows, back = np.zeros(len(terms), np.intp), np.arange(len(terms)), 1
    while len(rows := rows[rows >= back]):
        rows = rows[captions[rows - back] == captions[rows]]
        is_same = terms[rows - back] == terms[rows]
        repeats[rows[is_same]] = back
        rows, back = rows[~is_same], back + 1
    return repeats


def _distinct(values: NDArray[np.integer]) -> tuple[Places, Places]:
    """Each value's number among the distinct ones, and a place where each of those stands."""
    numbers, distinct = pd.factorize(values)
    examples = np.zeros(len(distinct), np.intp)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _fingerprints(tokens: NDArray[np.intp], firsts: Places, lengths: Places) -> NDArray[np.uint64]:
    """A 64-bit hash of each run of tokens."""
    chance = np.random.default_rng(0)
    by_token, by_rank = (
        chance.integers(2**64, size=each.max(initial=0) + 1, dtype=np.uint64)[each]
        for each in (tokens, ranges(np.zeros_like(firsts), lengths))
    )
    return np.asarray(np.add.reduceat(by_token * by_rank, firsts))
