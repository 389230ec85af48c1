"""Many captions as one array of word numbers, so that counting them needs no loop over captions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gnbias.base.progress import track
from gnbias.words.text import gap_marks, words_of

END = 0  # the number of the word that closes each caption
_END_MARK = b"\xff"  # no UTF-8 holds it
_CAPTIONS_A_STEP = 50_000  # small arrays reuse memory, which is far quicker than taking more
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]  # in `Corpus.words`


class Corpus:
    vocabulary: list[str]  # lower case; "" is punctuation that stands alone
    numbers: dict[str, int]  # the reverse
    words: NDArray[np.int32]  # of every caption in order, as numbers into `vocabulary`
    ends: Places  # of each caption

    def __init__(self, captions: "pd.Series[str]") -> None:
        numbers: dict[str, int] = defaultdict(count(1).__next__, {"\n": END})

        # Cutting at spaces is quick. The real tokeniser then sees each distinct piece only once.
        @cache
        def numbered(piece: bytes) -> list[int]:
            if piece == _END_MARK:
                return [END]
            text = piece.decode()
            words = words_of(text) or ([""] if gap_marks(f" {text} ") else [])
            return [numbers[each] for each in words]

        texts = pa.chunked_array(pa.array(captions, pa.large_string())).cast(pa.large_binary())
        steps = [np.zeros(0, np.int32)]
        for start in track(range(0, len(texts), _CAPTIONS_A_STEP), "Splitting into words"):
            pieces = _cut_at_spaces(texts.slice(start, _CAPTIONS_A_STEP))
            distinct = pa.array(map(numbered, pieces.dictionary.to_pylist()), pa.list_(pa.int32()))
            steps.append(distinct.take(pieces.indices).flatten().to_numpy())
        self.numbers, self.vocabulary = dict(numbers), list(numbers)
        self.words = np.concatenate(steps)
        self.ends = np.flatnonzero(self.words == END)

    def among(self, words: Iterable[str]) -> Mask:
        """For each word of the vocabulary, whether it is one of these."""
        marked = np.zeros(len(self.vocabulary), np.bool_)
        marked[[self.numbers[word] for word in words if word in self.numbers]] = True
        return marked

    def places_of(self, marked: Mask) -> Places:
        """Where the marked words of the vocabulary stand."""
        # Arrow's take needs no wider copy of the numbers, as numpy's does.
        found = pc.take(pa.array(marked.view(np.uint8)), pa.array(self.words), boundscheck=False)
        return np.flatnonzero(found.to_numpy().view(np.bool_))

    def where(self, test: Callable[[str], object]) -> Places:
        return self.places_of(self.among(filter(test, self.vocabulary[END + 1 :])))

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
            pairs |= self.words[_ranges(firsts, lengths)].astype(kind)
            pairs.sort()
            words = (pairs & (1 << bits) - 1).astype(np.intp)
            np.add.at(counts, words, 1)
            np.subtract.at(counts, words[1:][pairs[1:] == pairs[:-1]], 1)
        return counts


def _ranges(firsts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """`range(first, first + length)` for each pair, joined."""
    shifts = (firsts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(shifts + np.arange(len(shifts)))


def _cut_at_spaces(texts: pa.ChunkedArray) -> pa.DictionaryArray:
    mark, space = (pa.scalar(each, pa.large_binary()) for each in (_END_MARK, b" "))
    closed = pc.binary_join_element_wise(texts, mark, space).combine_chunks()
    return pc.split_pattern(closed, " ").flatten().dictionary_encode()
