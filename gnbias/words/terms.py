"""A caption's terms, and the gaps between them."""

from collections.abc import Container
from functools import cached_property
from itertools import accumulate, pairwise

from gnbias.words.lexicon import Lexicon
from gnbias.words.text import BREAK, EDGE, STOP, Word, cut, folded, gap_marks, split_words


class Terms:
    """One caption's words. A phrase of the lexicon, such as "police man", is one term."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = text, lexicon
        self._parts = parts = cut(text)  # a gap, a term, a gap and so on, as written
        self.texts = folded(parts[1::2])
        if not lexicon.first_pairs.isdisjoint(pairwise(self.texts)):
            self._join_phrases()
        # For each term, the bits of the gap before it; and then those of the last gap.
        self.marks = marks = list(map(gap_marks, parts[::2]))
        marks[0] = gap_marks(f" {parts[0]}") | EDGE
        marks[-1] = gap_marks(f"{parts[-1]} ") | EDGE
        self.sentences = list(accumulate([each & STOP for each in marks]))

    def _join_phrases(self) -> None:
        lexicon, texts, parts = self.lexicon, self.texts, self._parts
        for first, word in enumerate(texts):  # which shrinks
            for stop in range(
                min(first + lexicon.first_words.get(word, 1), len(texts)), first + 1, -1
            ):
                written = parts[2 * first + 1 : 2 * stop]
                is_broken = any(gap_marks(gap) & BREAK for gap in written[1::2])
                if tuple(texts[first:stop]) in lexicon.phrases and not is_broken:
                    texts[first:stop] = [" ".join(texts[first:stop])]
                    parts[2 * first + 1 : 2 * stop] = ["".join(written)]
                    break

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def terms(self) -> list[Word]:
        ends = list(accumulate(map(len, self._parts)))
        return list(map(Word, self.texts, ends[::2], ends[1::2]))

    @cached_property
    def words(self) -> list[Word]:
        return split_words(self.text)

    def term(self, index: int) -> str:
        """Beyond the caption, every term is ""."""
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def at(self, index: int, terms: Container[str]) -> bool:
        return (self.texts[index] if 0 <= index < len(self.texts) else "") in terms

    def after(self, index: int, terms: Container[str]) -> bool:
        """Whether one of `terms` follows, with no punctuation between."""
        index += 1
        return (
            0 < index < len(self.texts)
            and self.texts[index] in terms
            and not self.marks[index] & BREAK
        )

    def before(self, index: int, terms: Container[str]) -> bool:
        return (
            0 < index < len(self.texts)
            and self.texts[index - 1] in terms
            and not self.marks[index] & BREAK
        )

    def goes_on(self, index: int) -> bool:
        """Whether a noun, verb, adjective or adverb follows."""
        return not (self.at(index + 1, self.lexicon.closed_words) or self.marked(index + 1, BREAK))

    def marked(self, index: int, marks: int) -> bool:
        """Whether the gap before this term has any of these bits of text.py."""
        return (self.marks[index] if 0 <= index < len(self.marks) else EDGE) & marks != 0

    def last_marked(self, index: int, marks: int) -> int | None:
        """The nearest such term, at or before this one."""
        while index >= 0 and not self.marks[index] & marks:
            index -= 1
        return index if index >= 0 else None

    def has_capital(self, index: int) -> bool:
        """As "Man" has, and "MAN" has not."""
        written = self._parts[2 * index + 1] if 0 <= index < len(self.texts) else ""
        return written[:1].isupper() and not written[1:2].isupper()

    def characters(self, first: int, last: int | None = None) -> tuple[int, int]:
        return self.terms[first].start, self.terms[first if last is None else last].end

    def gap(self, index: int) -> str:
        """The text before this term, back to the one before."""
        return self._parts[2 * index]

    def sentence(self, index: int) -> range:
        """The terms of this term's sentence."""
        first = self.sentences.index(self.sentences[index])
        return range(first, first + self.sentences.count(self.sentences[index]))
