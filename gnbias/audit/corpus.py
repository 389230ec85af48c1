"""Many captions as one array of word numbers, so that counting them needs no loop over captions."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gnbias.base.progress import track
from gnbias.words.text import gap_marks, words_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

END = 0  # the number of the word that closes each caption
_END_MARK = b"\xff "  # no UTF-8 holds it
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
            words = words_of(text) or ([""] if gap_marks(f" {text}") else [])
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

    def captions_with(self, places: Places) -> Mask:
        marked = np.zeros(len(self.ends), np.bool_)
        marked[self.ends.searchsorted(places)] = True
        return marked

    def captions_with_phrase(self, phrase: str) -> Mask:
        first, *rest = phrase.split() or [" "]
        places = self.places_of(self.among([first]))
        for word in rest:
            places = places[self.words[places + 1] == self.numbers.get(word, -1)] + 1
        return self.captions_with(places)

    def word_matrix(self, chosen: Mask) -> "csr_array[np.int32]":
        """A row for each chosen caption, with a 1 for each word of the vocabulary that it holds."""
        from scipy.sparse import csr_array  # here, so that the app starts sooner

        lengths = np.diff(self.ends, prepend=-1)
        words, ends = self.words[chosen.repeat(lengths)], np.r_[0, lengths[chosen].cumsum()]
        shape = (len(ends) - 1, len(self.vocabulary))
        matrix = csr_array((np.ones(len(words), np.int32), words, ends), shape)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return matrix


def _cut_at_spaces(texts: pa.ChunkedArray) -> pa.DictionaryArray:
    """Each piece keeps its space, so only offsets are made. Arrow's split takes thrice as long."""
    mark, space = (pa.scalar(each, pa.large_binary()) for each in (_END_MARK, b" "))
    closed = pc.binary_join_element_wise(texts, mark, space).combine_chunks()
    data = closed.buffers()[2]
    is_space = np.frombuffer(data, np.uint8, closed.total_values_length) == ord(" ")
    offsets = np.flatnonzero(np.r_[True, is_space]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), data]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers).dictionary_encode()
