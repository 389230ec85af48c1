"""Many captions as arrays of word numbers, so that counting them needs no loop over words."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gnbias.words.text import split_words

_CAPTIONS_A_STEP = 20_000
_END = "\0"  # of a caption
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]


class Corpus:
    """Each array has an entry for every word of every caption, in order."""

    words: Ints  # numbers into `vocabulary`
    caption: Ints  # the caption that the word is in
    at_break: Mask  # punctuation touches the word

    def __init__(self, captions: Sequence[str]) -> None:
        self.captions = captions
        # Cutting at spaces is quick. The real tokeniser then sees each distinct piece only once.
        piece_numbers: dict[str, int] = defaultdict(count(1).__next__, {_END: 0})
        steps = [np.zeros(0, np.int32)]
        for start in range(0, len(captions), _CAPTIONS_A_STEP):
            step = [*captions[start : start + _CAPTIONS_A_STEP], ""]
            if _END in "".join(step):
                step = [text.replace(_END, "?") for text in step]
            cut = f" {_END} ".join(step).split()
            steps.append(np.fromiter(map(piece_numbers.__getitem__, cut), np.int32, len(cut)))
        self._cut_pieces(list(piece_numbers), np.concatenate(steps))

    def _cut_pieces(self, distinct: list[str], pieces: Ints) -> None:
        self.numbers: dict[str, int] = {}
        words, breaks, sizes = [], [], [0]
        for piece in distinct[1:]:
            is_plain = piece.isalnum()
            # "" stands for bare punctuation.
            found = [piece.lower()] if is_plain else [w.text for w in split_words(piece)] or [""]
            words += [self.numbers.setdefault(word, len(self.numbers)) for word in found]
            breaks += [not is_plain] * len(found)
            sizes.append(len(found))
        self.vocabulary = list(self.numbers)
        size = np.array(sizes, np.int32)
        repeats, first = size[pieces], (size.cumsum(dtype=np.int32) - size)[pieces]
        places = np.repeat(first - (repeats.cumsum(dtype=np.int32) - repeats), repeats)
        places += np.arange(len(places), dtype=np.int32)
        self.words = np.array(words, np.int32)[places]
        self.at_break = np.array(breaks, np.bool_)[places]
        self.caption = (pieces == 0).cumsum(dtype=np.int32).repeat(repeats)
        self._joined = self.caption[1:] == self.caption[:-1]

    def where(self, test: Callable[[str], object]) -> Mask:
        """For each word of each caption, whether it passes the test."""
        return np.array([bool(test(word)) for word in self.vocabulary], np.bool_)[self.words]

    def after(self, mask: Mask) -> Mask:
        """Marks the word after each marked one, in the same caption."""
        moved = np.zeros_like(mask)
        moved[1:] = mask[:-1] & self._joined
        return moved

    def before(self, mask: Mask) -> Mask:
        moved = np.zeros_like(mask)
        moved[:-1] = mask[1:] & self._joined
        return moved

    def captions_with(self, mask: Mask) -> Mask:
        marked = np.zeros(len(self.captions), np.bool_)
        marked[self.caption[mask]] = True
        return marked

    def caption_counts(self, chosen: Mask) -> NDArray[np.intp]:
        """For each word of the vocabulary, how many of the chosen captions hold it."""
        kept, size = chosen[self.caption], max(len(self.vocabulary), 1)
        pairs = np.sort(self.caption[kept].astype(np.int64) * size + self.words[kept])
        distinct = pairs[np.diff(pairs, prepend=-1) != 0]
        return np.bincount(distinct % size, minlength=len(self.vocabulary))
