"""Which words of each caption mean which numbered box, and what became of them."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import NamedTuple

from gnbias.base.labels import Reason
from gnbias.correction.comparison import Comparison
from gnbias.correction.results import CorrectedReferent
from gnbias.ui.marking import Piece, mark
from gnbias.words.lexicon import Lexicon
from gnbias.words.text import Word, split_words

Spans = Sequence[tuple[int, int]]


class Stretch(NamedTuple):
    """One mention, or the text between two. Referents and people are numbered from 1."""

    pieces: list[Piece]
    referent: int | None = None
    people: Sequence[int] = ()


class Explained(NamedTuple):
    before: str
    after: str  # empty where the words were only taken out
    is_changed: bool
    reason: Reason
    people: Sequence[int]


class Mentions:
    def __init__(
        self, result: Comparison, linked: Sequence[CorrectedReferent], lexicon: Lexicon
    ) -> None:
        """`linked` are the same referents, with boxes also where the policy needed none."""
        self._result, self._lexicon = result, lexicon
        numbers = {person.box: number for number, person in enumerate(result.people, start=1)}
        self._people = [
            sorted(numbers[box] for box in own.boxes or other.boxes)
            for own, other in zip(result.referents, linked, strict=True)
        ]

    def runs(
        self, text: str, *, against: str | None = None, are_linked: bool = True
    ) -> list[Stretch]:
        """`text` is the caption that was corrected, or a rewriting of it, if `are_linked`."""
        pieces = mark(text, self._lexicon, against=against)
        spans = self._spans(text) if are_linked else []
        owners = {at: n for n, own in enumerate(spans) for span in own for at in range(*span)}
        starts = accumulate((len(piece.text) for piece in pieces), initial=0)
        runs = []
        for n, group in groupby(zip(starts, pieces, strict=False), lambda at: owners.get(at[0])):
            own = [piece for _, piece in group]
            runs.append(Stretch(own) if n is None else Stretch(own, n + 1, self._people[n]))
        return runs

    def explained(self) -> list[Explained]:
        final, found = self._result.final, self._result.referents
        after = [[final[start:end] for start, end in own] for own in self._spans(final)]
        return [
            Explained(_listed(each.words), _listed(new), each.is_changed, each.reason, people)
            for each, new, people in zip(found, after, self._people, strict=True)
        ]

    def _spans(self, text: str) -> list[Spans]:
        """Where each referent's mentions are in a rewriting, found by lining up the words."""
        result = self._result
        old = split_words(result.baseline if result.policy else result.neutral)
        new = split_words(text)
        matcher = SequenceMatcher(None, [w.text for w in old], [w.text for w in new], False)
        became: dict[int, list[Word]] = {}  # by where the old word starts
        for _, start, stop, new_start, new_stop in matcher.get_opcodes():
            block = new[new_start:new_stop]
            for n, word in enumerate(old[start:stop]):
                became[word.start] = [block[n]] if len(block) == stop - start else block

        def moved(spans: Spans) -> Spans:
            mentions = ([w for at in range(*span) for w in became.get(at, ())] for span in spans)
            return [(words[0].start, words[-1].end) for words in mentions if words]

        return [moved(each.spans) for each in result.referents]


def _listed(words: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(word.lower() for word in words))
