"""Many captions as one array of word numbers, so that counting them needs no loop over captions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gnbias.base.progress import track
from gnbias.words.text import BREAK, EDGE, case_mark, gap_marks, split_words

END = 0  # the number of the word that closes each caption
_END_MARK = b"\xff "  # no UTF-8 holds it
_BITS = 8  # of the marks on each side of a word
_CAPTIONS_A_STEP = 20_000  # small arrays reuse memory, which is far quicker than taking more
Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer]
Places = NDArray[np.intp]  # in `Corpus.words`


class Corpus:
    vocabulary: list[str]  # lower case; "" is punctuation that stands alone
    numbers: dict[str, int]  # the reverse
    words: NDArray[np.int32]  # of every caption in order, as numbers into `vocabulary`
    marks: NDArray[np.uint8]  # the bits of text.py, for each of `words`
    ends: Places  # of each caption

    def __init__(self, captions: "pd.Series[str]") -> None:
        # Cutting at spaces is quick. The real tokeniser then sees each distinct piece only once.
        texts = pa.chunked_array(pa.array(captions, pa.large_string())).cast(pa.large_binary())
        steps = track(range(0, len(texts), _CAPTIONS_A_STEP), "Splitting into words")
        cut = [_cut_at_spaces(texts.slice(start, _CAPTIONS_A_STEP)) for start in steps]
        shared = pa.chunked_array([each for each, _ in cut], pa.binary()).dictionary_encode().chunks
        numbers: dict[str, int] = defaultdict(count(1).__next__, {"\n": END})
        distinct = shared[0].dictionary.to_pylist() if shared else []
        spelled = [_spelled(piece, numbers) for piece in distinct]
        self.numbers, self.vocabulary = dict(numbers), list(numbers)
        pairs = zip(shared, cut, strict=True)
        self._expand([(each.indices.to_numpy(), pieces) for each, (_, pieces) in pairs], spelled)

    def _expand(self, steps: list[tuple[Numbers, Numbers]], spelled: list[list[int]]) -> None:
        """Put each piece's words in its place. All but a few, such as "man's", are one word.

        A step is its distinct pieces, as places in `spelled`, and its text, as places in those.
        """
        sizes = np.fromiter(map(len, spelled), np.intp, len(spelled))
        flat = np.array([word for piece in spelled for word in piece] + [0], np.int64)
        word_of, sides_of = (flat >> 2 * _BITS).astype(np.int32), flat.astype("<u2")
        firsts = sizes.cumsum() - sizes
        total = sum(int(sizes[distinct] @ np.bincount(pieces)) for distinct, pieces in steps)
        self.words, self.marks = np.empty(total, np.int32), np.empty(total, np.uint8)
        ends, done = [np.zeros(0, np.intp)], 0
        for distinct, narrow in steps:
            size, first, pieces = sizes[distinct], firsts[distinct], narrow.astype(np.intp)
            odd = np.flatnonzero((size != 1).take(pieces))
            blank, long = odd[size[pieces[odd]] == 0], odd[size[pieces[odd]] > 1]
            more = size[pieces[long]] - 1
            further = ranges(first[pieces[long]] + 1, more)
            found = np.delete(first.take(pieces), blank) if len(blank) else first.take(pieces)
            found = np.insert(found, (long + 1 - blank.searchsorted(long)).repeat(more), further)
            here = slice(done, done + len(found))
            word_of.take(found, out=self.words[here], mode="clip")
            before, after = sides_of.take(found).view(np.uint8).reshape(-1, 2).T
            self.marks[here] = before | np.roll(after, 1)
            ends.append(np.flatnonzero(self.words[here] == END) + done)
            done = here.stop
        self.ends = np.concatenate(ends)

    def among(self, words: Iterable[str]) -> Mask:
        """For each word of the vocabulary, whether it is one of these."""
        marked = np.zeros(len(self.vocabulary), np.bool_)
        marked[[self.numbers[word] for word in words if word in self.numbers]] = True
        return marked

    def places_of(self, marked: Mask) -> Places:
        """Where the marked words of the vocabulary stand."""
        return places_of(marked, self.words)

    def where(self, test: Callable[[str], object]) -> Places:
        return self.places_of(self.among(filter(test, self.vocabulary[END + 1 :])))

    def caption_at(self, places: Places) -> NDArray[np.intp]:
        return self.ends.searchsorted(places)

    def captions_with(self, places: Places | Mask) -> Mask:
        marked = np.zeros(len(self.ends), np.bool_)
        is_mask = places.dtype == np.bool_
        marked[self.ends.searchsorted(np.flatnonzero(places) if is_mask else places)] = True
        return marked

    def captions_with_phrase(self, phrase: str) -> Mask:
        first, *rest = phrase.split() or [" "]
        places = self.places_of(self.among([first]))
        for word in rest:
            places = places[self.words[places + 1] == self.numbers.get(word, -1)] + 1
        return self.captions_with(places)

    def caption_counts(self, chosen: Mask) -> NDArray[np.intp]:
        """For each word of the vocabulary, how many of the chosen captions hold it."""
        counts, bits = np.zeros(len(self.vocabulary), np.intp), len(self.vocabulary).bit_length()
        kind = np.min_scalar_type(_CAPTIONS_A_STEP << bits)  # narrow numbers sort faster
        captions = np.flatnonzero(chosen)
        for start in range(0, len(captions), _CAPTIONS_A_STEP):
            step = captions[start : start + _CAPTIONS_A_STEP]
            firsts = np.where(step > 0, self.ends[step - 1] + 1, 0)
            lengths = self.ends[step] - firsts
            pairs = (np.arange(len(step), dtype=kind) << bits).repeat(lengths)
            pairs |= self.words[ranges(firsts, lengths)].astype(kind)
            pairs.sort()
            words = (pairs & (1 << bits) - 1).astype(np.intp)
            np.add.at(counts, words, 1)
            np.subtract.at(counts, words[1:][pairs[1:] == pairs[:-1]], 1)
        return counts


def places_of(marked: Mask, words: NDArray[np.int32]) -> Places:
    # Arrow's take needs no wider copy of the numbers, as numpy's does.
    found = pc.take(pa.array(marked.view(np.uint8)), pa.array(words), boundscheck=False)
    return np.flatnonzero(found.to_numpy().view(np.bool_))


def ranges(firsts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """`range(first, first + length)` for each pair, joined."""
    shifts = (firsts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(shifts + np.arange(len(shifts)))


def _cut_at_spaces(texts: pa.ChunkedArray) -> tuple[pa.Array, Numbers]:
    """The distinct pieces, and the texts as places in those.

    Each piece keeps its space, so only offsets are made. Arrow's split takes thrice as long.
    """
    mark, space = (pa.scalar(each, pa.large_binary()) for each in (_END_MARK, b" "))
    closed = pc.binary_join_element_wise(texts, mark, space).combine_chunks()
    data = closed.buffers()[2]
    is_space = np.frombuffer(data, np.uint8, closed.total_values_length) == ord(" ")
    offsets = np.flatnonzero(np.r_[True, is_space]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), data]
    pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers).dictionary_encode()
    narrowest = np.min_scalar_type(len(pieces.dictionary))
    return pieces.dictionary, pieces.indices.to_numpy().astype(narrowest)


def _spelled(piece: bytes, numbers: dict[str, int]) -> list[int]:
    """Each word's number, and in lower bits the marks after it and before it."""
    if piece == _END_MARK:
        return [END << 2 * _BITS | EDGE << _BITS | EDGE]
    text = piece.decode()
    if (bare := text.rstrip(" .,")).isalnum():
        after = gap_marks(text[len(bare) :])
        return [numbers[bare.lower()] << 2 * _BITS | after << _BITS | case_mark(bare)]
    if not (words := split_words(text)):
        marks = gap_marks(f" {text}")
        return [numbers[""] << 2 * _BITS | BREAK << _BITS | marks] if marks else []
    spelled, end = [], 0
    for word in words:
        gap = text[end : word.start] if end else f" {text[: word.start]}"
        marks = gap_marks(gap) | case_mark(text[word.start : word.end])
        spelled.append(numbers[word.text] << 2 * _BITS | marks)
        end = word.end
    spelled[-1] |= gap_marks(text[end:]) << _BITS
    return spelled
