"""A caption's terms, and the few questions that the rules may ask about them.

The rules in mentions.py and pronouns.py see a caption only through `Reader`. That lets replay.py
record what they ask, and give the same answer to every caption that would answer alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Container
from itertools import accumulate

from gnbias.words.lexicon import Lexicon
from gnbias.words.text import BREAK, EDGE, STOP, Word, case_mark, gap_marks, split_words


class Reader(ABC):
    lexicon: Lexicon

    @abstractmethod
    def at(self, index: int, terms: Container[str]) -> bool:
        """Whether this term is one of `terms`. Beyond the caption, every term is ""."""

    @abstractmethod
    def marked(self, index: int, marks: int) -> bool:
        """Whether this term has any of these bits of text.py."""

    @abstractmethod
    def last_marked(self, index: int, marks: int) -> int | None:
        """The nearest such term, at or before this one."""

    def after(self, index: int, terms: Container[str]) -> bool:
        """Whether one of `terms` follows, with no punctuation between."""
        return self.at(index + 1, terms) and not self.marked(index + 1, BREAK)

    def before(self, index: int, terms: Container[str]) -> bool:
        return self.at(index - 1, terms) and not self.marked(index, BREAK)

    def goes_on(self, index: int) -> bool:
        """Whether a noun, verb, adjective or adverb follows."""
        return not (self.at(index + 1, self.lexicon.closed_words) or self.marked(index + 1, BREAK))


class Terms(Reader):
    """One caption's words. A phrase of the lexicon, such as "police man", is one term."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = text, lexicon
        self.words = split_words(text)
        marks, end = [], 0
        for word in self.words:
            gap = text[end : word.start]
            before = gap_marks(gap) if end else gap_marks(f" {gap}") | EDGE
            marks.append(before | case_mark(text[word.start : word.end]))
            end = word.end
        self.terms: list[Word] = []
        self.marks: list[int] = []
        first = 0
        while first < len(marks):
            term, length = self.words[first], 1
            if lexicon.first_words.get(term.text, 1) > 1:
                term, length = self._longest(first, marks)
            self.terms.append(term)
            self.marks.append(marks[first])
            first += length
        self.marks.append(gap_marks(f"{text[end:]} ") | EDGE)
        self.texts = [term.text for term in self.terms]
        self.sentences = list(accumulate(bool(each & STOP) for each in self.marks))

    def _longest(self, first: int, marks: list[int]) -> tuple[Word, int]:
        word = self.words[first]
        for length in range(self.lexicon.first_words[word.text], 1, -1):
            words = self.words[first : first + length]
            phrase = tuple(each.text for each in words)
            if phrase in self.lexicon.phrases and not any(
                each & BREAK for each in marks[first + 1 : first + length]
            ):
                return Word(" ".join(phrase), word.start, words[-1].end), len(words)
        return word, 1

    def __len__(self) -> int:
        return len(self.texts)

    def term(self, index: int) -> str:
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def at(self, index: int, terms: Container[str]) -> bool:
        return (self.texts[index] if 0 <= index < len(self.texts) else "") in terms

    def marked(self, index: int, marks: int) -> bool:
        return bool((self.marks[index] if 0 <= index < len(self.marks) else EDGE) & marks)

    def last_marked(self, index: int, marks: int) -> int | None:
        return next((each for each in range(index, -1, -1) if self.marks[each] & marks), None)

    def characters(self, first: int, last: int | None = None) -> tuple[int, int]:
        return self.terms[first].start, self.terms[first if last is None else last].end

    def gap(self, index: int) -> str:
        """The text before this term, back to the one before."""
        start = self.terms[index - 1].end if index else 0
        return self.text[start : self.terms[index].start if index < len(self) else None]

    def sentence(self, index: int) -> range:
        """The terms of this term's sentence."""
        first = self.sentences.index(self.sentences[index])
        return range(first, first + self.sentences.count(self.sentences[index]))
