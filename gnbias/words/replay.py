"""Run one of the parser's rules at a million places of a corpus, without a million calls.

A rule sees a caption only through the questions of `Reader`. So it is run at one place, and its
questions are noted. They are then put to all the other places at once, as arrays. Those that answer
alike must get the same result, and each group that does not is dealt with in the same way.
"""

from collections.abc import Callable, Container
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gnbias.words.corpus import END, Corpus, Mask, Places, places_of, ranges
from gnbias.words.grammar import Guess
from gnbias.words.lexicon import Lexicon
from gnbias.words.reader import Reader
from gnbias.words.text import BREAK, EDGE

T = TypeVar("T")
_FEW = 2  # places, for which running the rule is quicker than asking arrays
_LONGEST_OVERLAP = 16  # phrases


class CorpusTerms:
    """The captions of a corpus that may name a person, cut into terms as `Terms` cuts one."""

    def __init__(self, corpus: Corpus, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.vocabulary = ["", *corpus.vocabulary[END + 1 :]]
        last_words = corpus.among(term.split()[-1] for term in lexicon.people | lexicon.pronouns)
        is_chosen = corpus.captions_with(corpus.places_of(last_words))
        self.captions = np.flatnonzero(is_chosen)
        kept = is_chosen.repeat(np.diff(corpus.ends, prepend=-1))
        self.terms, self.marks = corpus.words[kept], corpus.marks[kept]
        kept = np.ones(len(self.terms), np.bool_)
        kept[self._join_phrases(corpus)] = kept[self._lone_punctuation(corpus)] = False
        self.terms, self.marks = self.terms[kept], self.marks[kept]
        self.numbers = dict(zip(self.vocabulary, count())) | {"": END}
        # Place -1 is the last caption's end, so the first caption has an end before it too.
        self.ends = np.r_[-1, np.flatnonzero(self.terms == END)]
        self._tables: dict[Container[str], Mask] = {}
        self._guesses: dict[Container[str], NDArray[np.int8]] = {}
        self._marked: dict[int, Places] = {}

    def _lone_punctuation(self, corpus: Corpus) -> Places:
        """Its places. Its marks go to the next word."""
        number = corpus.numbers.get("", -1)
        lone = np.flatnonzero(self.terms == number)
        following = lone + 1
        while (is_lone := self.terms[following] == number).any():
            following += is_lone
        np.bitwise_or.at(self.marks, following, self.marks[lone])
        return lone

    def _join_phrases(self, corpus: Corpus) -> Places:
        """Put each phrase in the place of its first word. Returns the places of its others."""
        known = corpus.numbers
        phrases = [p for p in self.lexicon.phrases if len(p) > 1 and known.keys() >= set(p)]
        starts = places_of(corpus.among(each[1] for each in phrases), self.terms) - 1
        starts = starts[corpus.among(each[0] for each in phrases).take(self.terms[starts])]
        firsts = self.terms[starts]
        lengths, joined = np.zeros((2, len(starts)), np.intp)
        for phrase in sorted(phrases, key=lambda each: (len(each), each)):
            rows = np.flatnonzero(firsts == known[phrase[0]])
            for step, word in enumerate(phrase[1:], start=1):
                at = starts[rows] + step
                rows = rows[(self.terms[at] == known[word]) & (self.marks[at] & BREAK == 0)]
            lengths[rows], joined[rows] = len(phrase), len(self.vocabulary)
            self.vocabulary.append(" ".join(phrase))
        starts, joined, lengths = (each[lengths > 0] for each in (starts, joined, lengths))
        is_free, taken = np.ones(len(starts), np.bool_), np.maximum.accumulate(starts + lengths)
        for row in np.flatnonzero(starts[1:] < taken[:-1]) + 1:  # of two that overlap, the first
            earlier = slice(max(row - _LONGEST_OVERLAP, 0), row)
            is_free[row] = not (starts[earlier] + lengths[earlier] > starts[row])[
                is_free[earlier]
            ].any()
        self.terms[starts[is_free]] = joined[is_free]
        return ranges(starts[is_free] + 1, lengths[is_free] - 1)

    def among(self, terms: frozenset[str] | tuple[str, ...]) -> Mask:
        """For each term of the vocabulary, whether it is one of these."""
        if terms not in self._tables:
            table = self._tables[terms] = np.zeros(len(self.vocabulary), np.bool_)
            table[[self.numbers[each] for each in terms if each in self.numbers]] = True
        return self._tables[terms]

    def guessed(self, guess: Container[str], numbers: Places) -> Mask:
        """Whether each of these terms fits. Few of the vocabulary are ever asked about."""
        if guess not in self._guesses:
            self._guesses[guess] = np.full(len(self.vocabulary), -1, np.int8)
        table = self._guesses[guess]
        if (found := table.take(numbers)).min() < 0:
            new = np.unique(numbers[found < 0])
            table[new] = [self.vocabulary[each] in guess for each in new.tolist()]
            found = table.take(numbers)
        return found.view(np.bool_)

    def last_marked(self, places: Places, marks: int) -> Places:
        """The nearest place at or before each that has these marks, in any caption; else -1."""
        if marks not in self._marked:
            self._marked[marks] = np.r_[-1, np.flatnonzero(self.marks & marks != 0)]
        found = self._marked[marks]
        return found[found.searchsorted(places, side="right") - 1]


class _Recorder(Reader):
    """Reads at one place of the corpus, which it calls 0, and notes what it is asked."""

    def __init__(self, corpus: CorpusTerms, place: int, first: int, stop: int) -> None:
        self.lexicon = corpus.lexicon
        self.answers: dict[tuple[str, int, Any], int] = {}
        self.vocabulary, self.origin, self.last = corpus.vocabulary, place - first, stop - first
        self.terms = [END, *corpus.terms[first + 1 : stop + 1].tolist()]
        self.marks = [EDGE, *corpus.marks[first + 1 : stop + 1].tolist()]

    def _place(self, index: int) -> int:
        place = self.origin + index
        return place if 0 <= place <= self.last else 0 if place < 0 else self.last

    def at(self, index: int, terms: Container[str]) -> bool:
        answer = self.answers["at", index, terms] = (
            self.vocabulary[self.terms[self._place(index)]] in terms
        )
        return answer

    def marked(self, index: int, marks: int) -> bool:
        place = self.origin + index
        found = self.marks[place] if 0 < place <= self.last else EDGE
        answer = self.answers["marked", index, marks] = bool(found & marks)
        return answer

    def last_marked(self, index: int, marks: int) -> int | None:
        place = self.origin + index
        back = next((place - e for e in range(place, 0, -1) if self.marks[e] & marks), -1)
        self.answers["last", index, marks] = back
        return None if back < 0 else index - back


class _Group:
    """Places that are asked together. What stands at each offset is fetched once."""

    def __init__(self, corpus: CorpusTerms, places: Places, captions: Places, rows: Places) -> None:
        self.corpus, self.places = corpus, places.take(rows)
        self.captions, self.rows = captions, rows
        self._terms: dict[int, Places] = {}
        self._marks: dict[int, NDArray[np.uint8]] = {}

    def answers(self, kind: str, offset: int, about: Any) -> Mask | Places:
        if isinstance(about, Guess):
            return self.corpus.guessed(about, self.terms(offset))
        if kind == "at":
            return self.corpus.among(about).take(self.terms(offset))
        if kind == "marked":
            return np.asarray(self.marks(offset) & about != 0)
        found = self.corpus.last_marked(self.places + offset, about)
        firsts = self.corpus.ends[self.captions[self.rows]]
        return np.where(found > firsts, self.places + offset - found, -1)

    def terms(self, offset: int) -> Places:
        if offset not in self._terms:
            terms = self.corpus.terms.take(self.places + offset, mode="wrap").astype(np.intp)
            if abs(offset) > 1:  # what lies beyond a caption's end is an END, or 0, too
                terms *= self.terms(offset - (1 if offset > 0 else -1)) != END
            self._terms[offset] = terms
        return self._terms[offset]

    def marks(self, offset: int) -> NDArray[np.uint8]:
        if offset not in self._marks:
            marks = self.corpus.marks.take(self.places + offset, mode="wrap")
            if not 0 <= offset <= 1:
                marks[self.terms(offset - (offset > 0)) == END] = EDGE
            self._marks[offset] = marks
        return self._marks[offset]


def replay(
    rule: Callable[[Reader, int], T], corpus: CorpusTerms, places: Places, captions: Places
) -> tuple[list[T], Places]:
    """The rule's distinct results, and which of them each place gets."""
    results: dict[T, int] = {}
    which = np.empty(len(places), np.intp)

    def run(row: int) -> tuple[int, _Recorder]:
        first, stop = corpus.ends[captions[row] : captions[row] + 2].tolist()
        recorder = _Recorder(corpus, int(places[row]), first, stop)
        return results.setdefault(rule(recorder, 0), len(results)), recorder

    # Each group, with the number of first questions that its places are known to answer alike.
    pending = [(np.arange(len(places)), 0)]
    while pending:
        rows, agreed = pending.pop()
        if len(rows) <= _FEW:
            which[rows] = [run(row)[0] for row in rows.tolist()]
            continue
        result, recorder = run(rows[len(rows) // 2])
        group = _Group(corpus, places, captions, rows)
        alike = np.ones(len(rows), np.bool_)
        for number, (question, answer) in list(enumerate(recorder.answers.items()))[agreed:]:
            answers = group.answers(*question)
            differs = (answers != answer) & alike
            if np.count_nonzero(differs):
                pending.append((rows.compress(differs), number + isinstance(answer, bool)))
                alike ^= differs
        which[rows.compress(alike)] = result
    return list(results), which
