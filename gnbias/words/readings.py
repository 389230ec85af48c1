"""Whom each of many captions speaks of.

The parser is too slow for a million captions, but it only looks at words for people and a few of
their neighbours. So each caption is cut down to those phrases, such as "man and a woman". Phrases
that the parser cannot tell apart are grouped, one of each group is parsed, and a caption's reading
is put together from its phrases'.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.words.corpus import END, Corpus, Mask, Places, ranges
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import LONGEST_COMPOUND, SINGULAR_ARTICLES, Caption, Span
from gnbias.words.text import POSSESSIVE

_BETWEEN_PEOPLE = ("", "a", "and", "or")
_NAMED_BY_THE_PARSER = (*_BETWEEN_PEOPLE, *SINGULAR_ARTICLES, POSSESSIVE, "of", "to", "its")
_SEPARATORS = (" ", ",", ",x,")  # for a space, for punctuation, and for words that are left out


class Counts(NamedTuple):
    """What the parser finds in a text. A caption's counts are the sums of its phrases'."""

    male: int
    female: int
    people: int  # nouns for people
    plural: int
    pairs: int
    plain_nouns: int
    one_man: int  # singular nouns of this gender
    one_woman: int
    man_first: int
    woman_first: int


def count_people(text: str, lexicon: Lexicon) -> Counts:
    caption = Caption(text, lexicon)
    people, genders = caption.people, [gender for _, gender in caption.gendered_spans()]
    singular = [each for each in people if not each.noun.plural]
    singular_genders = [each.noun.gender for each in singular]
    joined = [
        (first.noun.gender, second.noun.gender)
        for first, second in pairwise(singular)
        if caption.phrase(Span(first.stop, second.first)) in (("and",), ("and", "a"))
    ]
    return Counts(
        male=genders.count(Label.MALE),
        female=genders.count(Label.FEMALE),
        people=len(people),
        plural=len(people) - len(singular),
        pairs=len(caption.pairs),
        plain_nouns=sum(bool(each.noun.row or each.noun.young) for each in caption.mentions),
        one_man=singular_genders.count(Label.MALE),
        one_woman=singular_genders.count(Label.FEMALE),
        man_first=joined.count(GENDERS),
        woman_first=joined.count(GENDERS[::-1]),
    )


def read_corpus(corpus: Corpus, lexicon: Lexicon) -> dict[str, Mask]:
    """For each of these statements, the captions of which it holds."""
    counts = dict(zip(Counts._fields, count_corpus(corpus, lexicon), strict=True))
    has = {name: each > 0 for name, each in counts.items()}
    male, female = has["male"] | has["pairs"], has["female"] | has["pairs"]
    several = male & female | has["plural"] | (counts["people"] > 1)
    return {
        "male": male,  # it has a word of this gender
        "female": female,
        "one": ~several & (has["people"] | male | female),  # it names exactly one person
        # It has exactly one noun for people, and that is plural.
        "one_group": (counts["people"] == 1) & has["plural"] & ~(male & female),
        "several": several,
        "plain_noun": has["plain_nouns"],  # such as "man", "kid" or "person", and not just "skier"
        "man_and_woman": has["one_man"] & has["one_woman"],
        "man_first": has["man_first"],  # as in "a man and (a) woman"
        "woman_first": has["woman_first"],
    }


def count_corpus(corpus: Corpus, lexicon: Lexicon) -> NDArray[np.int16]:
    """A row for each field of `Counts`, and a column for each caption."""
    places, in_phrase, is_whole = _words_that_matter(corpus, lexicon)
    caption, words = corpus.caption_at(places), corpus.words[places]
    touches = np.diff(places, prepend=-2) == 1
    opens = ~touches & ~(is_whole[caption] & (np.diff(caption, prepend=-1) == 0))
    separators = np.where(touches, corpus.follows_break(places), 2)
    firsts = np.flatnonzero(opens)
    lengths = np.diff(firsts, append=len(places))

    used = np.flatnonzero(np.bincount(words))
    kinds: dict[object, int] = {}
    kind = np.zeros(len(corpus.vocabulary), np.intp)
    traits = _traits([corpus.vocabulary[each] for each in used], lexicon)
    kind[used] = [kinds.setdefault(each, len(kinds)) for each in traits]
    tokens = 3 * np.where(in_phrase[places], len(kinds) + words, kind[words]) + separators
    groups, distinct = pd.factorize(_fingerprints(tokens, firsts, lengths))
    examples = np.zeros(len(distinct), np.intp)
    examples[groups] = np.arange(len(groups))

    def text(first: int, length: int) -> str:
        here = slice(first, first + length)
        return "".join(
            _SEPARATORS[separator] + corpus.vocabulary[word]
            for separator, word in zip(separators[here].tolist(), words[here].tolist(), strict=True)
        ).replace(f" {POSSESSIVE}", POSSESSIVE)[len(_SEPARATORS[2]) :]

    parsed = [
        count_people(text(firsts[each], lengths[each]), lexicon)
        for each in track(examples, "Parsing")
    ]
    fields = np.array(parsed, np.int16).reshape(-1, len(Counts._fields)).T
    counts, owners = np.zeros((len(fields), len(corpus.ends)), np.int16), caption[firsts]
    for row, field in zip(counts, fields, strict=True):
        np.add.at(row, owners, field.take(groups))
    return counts


def _fingerprints(tokens: NDArray[np.intp], firsts: Places, lengths: Places) -> NDArray[np.uint64]:
    """A 64-bit hash of each run of tokens."""
    chance = np.random.default_rng(0)
    by_token, by_rank = (
        chance.integers(2**64, size=each.max(initial=0) + 1, dtype=np.uint64)[each]
        for each in (tokens, ranges(np.zeros_like(firsts), lengths))
    )
    return np.asarray(np.add.reduceat(by_token * by_rank, firsts))


def _words_that_matter(corpus: Corpus, lexicon: Lexicon) -> tuple[Places, Mask, Mask]:
    """Their places, the words in longer phrases, and the captions that cannot be cut in phrases."""
    file, words = lexicon.file, corpus.words
    seen, in_phrase = np.zeros((2, len(words)), np.bool_)

    def having(places: Places, marked: Mask) -> Places:
        return places[marked.take(words.take(places))]

    def among(places: Places, *wanted: str) -> Places:
        return having(places, corpus.among(wanted))

    def follow(places: Places, step: int, through: Mask) -> tuple[Places, Places]:
        """From each place, the first word that is not `through`, and how many came before it."""
        stops = places + step
        going = np.arange(len(stops))
        while len(going := going[through.take(words.take(stops[going]))]):
            stops[going] += step
        return stops, abs(stops - places) - 1

    animals = {phrase[-1] for phrase in lexicon.animal_is_plural}
    single = {each[0] for each in lexicon.phrases - {*lexicon.animal_is_plural} if len(each) == 1}
    is_person, is_animal = corpus.among([*single, *file.spellings]), corpus.among(animals)
    starts = _pairs_in_phrases(corpus, lexicon)
    in_phrase[starts] = in_phrase[starts + 1] = True
    seen[starts] = seen[starts + 1] = seen[corpus.places_of(is_person)] = True
    people = np.flatnonzero(seen)

    # "a man and a woman", "a man professional tennis player"
    is_between = corpus.among([*lexicon.modifiers, *_BETWEEN_PEOPLE]) & ~is_person
    stops, between = follow(people, 1, is_between)
    linked = stops >= np.append(people[1:], len(words))
    seen[ranges(people[linked] + 1, between[linked])] = True
    # "a young women", but not "a women's team"
    plurals = [phrase for phrase in lexicon.nouns if phrase[-1].endswith("men")]
    men = among(people, *(phrase[-1] for phrase in plurals))
    leading = [word for phrase in plurals for word in phrase[:-1]]
    stops, between = follow(men, -1, corpus.among([*lexicon.modifiers, *leading]))
    linked = corpus.among(SINGULAR_ARTICLES)[words[stops]]
    seen[ranges(stops[linked], between[linked] + 1)] = True
    seen[among(men + 1, POSSESSIVE)] = True
    # "to groom a horse", "a cat grooms a dog", "a man made a pizza"
    verbs = among(people, *file.also_verbs)
    verbs = among(verbs + 1, *file.articles) - 1
    stops, between = follow(verbs, -1, corpus.among([""]))
    linked = corpus.among(["to", *animals])[words[stops]]
    seen[ranges(stops[linked], between[linked] + 1)] = True
    seen[verbs + 1] = seen[among(starts + 2, *file.articles)] = True
    # "a couple of cats", "a couple cats"
    seen[among(among(people, *file.collectives) + 1, "of", *animals)] = True
    # "a female cross country skier"
    chain = among(people, *file.adjectives)
    for _ in range(LONGEST_COMPOUND):
        chain = chain[words[chain + 1] != END] + 1
        seen[chain] = True
        chain = having(chain, ~corpus.among(lexicon.function_words - lexicon.modifiers))

    # An animal matters where a word such as "mother" could be its own, or a later pronoun.
    kin = among(people, *(phrase[-1] for phrase in lexicon.also_animals))
    pronouns, beasts = among(people, *lexicon.pronoun_genders), corpus.places_of(is_animal)
    owners = corpus.caption_at(beasts)
    next_pronoun = np.append(pronouns, len(words))[pronouns.searchsorted(beasts)]
    beasts = beasts[corpus.captions_with(kin)[owners] | (next_pronoun < corpus.ends[owners])]
    is_whole = corpus.captions_with(beasts)
    kin = kin[is_whole[corpus.caption_at(kin)]]
    seen[beasts] = seen[among(kin - 1, "its")] = True
    return np.flatnonzero(seen), in_phrase, is_whole


def _pairs_in_phrases(corpus: Corpus, lexicon: Lexicon) -> Places:
    """The first of any two words that stand together in a phrase such as "man made"."""
    numbers, words, size = corpus.numbers, corpus.words, len(corpus.vocabulary)
    pairs = [pair for each in lexicon.phrases for pair in pairwise(each)]
    pairs = [pair for pair in pairs if numbers.keys() >= set(pair)]
    starts = corpus.places_of(corpus.among(first for first, _ in pairs))
    starts = starts[corpus.among(second for _, second in pairs)[words[starts + 1]]]
    found = words[starts].astype(np.int64) * size + words[starts + 1]
    return starts[np.isin(found, [numbers[one] * size + numbers[two] for one, two in pairs])]


def _traits(words: list[str], lexicon: Lexicon) -> Iterator[object]:
    """All that the parser can find out about each word by itself."""
    file = lexicon.file
    named = set(_NAMED_BY_THE_PARSER)
    named.update(file.spellings, file.also_verbs, file.collectives, file.adjectives)
    lists = (file.modifiers, file.articles, file.described_nouns, file.function_words)
    listed = {word: tuple(word in each for each in lists) for each in lists for word in each}
    for word in words:
        noun = lexicon.nouns.get((word,))
        yield (
            word in named and word,
            listed.get(word),
            Caption.looks_like_verb(word),
            lexicon.pronoun_genders.get(word),
            (word,) in lexicon.phrases,
            (word,) in lexicon.also_animals,
            noun and (noun.gender, noun.plural, noun.young, bool(noun.row), word.endswith("men")),
        )
