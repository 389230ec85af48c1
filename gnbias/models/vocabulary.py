"""A captioner's tokens and their numbers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

PAD, START, END, UNKNOWN = range(4)
_SPECIAL = ["<pad>", "<start>", "<end>", "<unknown>"]


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._numbers = {token: number for number, token in enumerate(self.tokens)}

    @classmethod
    def count(
        cls,
        captions: Iterable[Sequence[str]],
        *,
        min_count: int,
        exclude: Callable[[str], bool] = lambda token: False,
    ) -> "Vocabulary":
        counts = Counter(token for caption in captions for token in caption)
        kept = [token for token, n in counts.items() if n >= min_count and not exclude(token)]
        return cls(_SPECIAL + sorted(kept, key=lambda token: (-counts[token], token)))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, caption: Sequence[str]) -> list[int]:
        return [START, *(self._numbers.get(token, UNKNOWN) for token in caption), END]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in numbers if number > UNKNOWN]
