"""The one parser: from a caption to the people whom it speaks of.

1. reader.py cuts the text into terms.
2. mentions.py and pronouns.py judge each word for a person from its neighbours.
3. chains.py decides which mentions are the same people.
"""

from typing import NamedTuple

from gnbias.base.labels import Label
from gnbias.words.chains import IGNORED, Cast, Chain, Mention
from gnbias.words.lexicon import Lexicon
from gnbias.words.mentions import place_of, start_of_modifiers, start_of_phrase, use_of
from gnbias.words.pronouns import role_of, sign_of
from gnbias.words.reader import Terms
from gnbias.words.text import require_caption_length

_GROUP = 3  # people, at least
_LONGEST_QUANTITY = 3  # words, as in "a couple of"


class Size(NamedTuple):
    """How many people a noun names, and the term where its phrase begins."""

    at_least: int
    is_exact: bool
    first: int


class Caption(Terms):
    """A parsed caption. Its numbers are places among its terms."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        require_caption_length(text, repr(text[:30]))
        super().__init__(text, lexicon)
        self.uses = {
            at: use_of(self, at) for at, term in enumerate(self.texts) if term in lexicon.meanings
        }
        self.places = [at for at, use in self.uses.items() if use not in IGNORED]
        self.mentions: dict[int, Mention] = {}
        last_used: dict[str, int] = {}
        for number, at in enumerate(self.places):
            term = self.texts[at]
            self.mentions[at] = Mention(
                self.uses[at],
                place_of(self, at),
                role_of(self, at),
                sign_of(self, at),
                lexicon.meanings[term],
                number > 0 and self.sentences[at] != self.sentences[self.places[number - 1]],
                number - last_used.get(term, number),
            )
            last_used[term] = number
        self.cast = Cast(list(self.mentions.values()))
        self.chains = self.cast.chains
        self.chain_at = {self.places[each]: chain for each, chain in self.cast.chain_of.items()}

    @property
    def genders(self) -> set[Label]:
        return self.cast.genders

    @property
    def names_several(self) -> bool:
        return self.cast.names_several

    def members(self, chain: Chain) -> list[int]:
        return [self.places[each] for each in chain.members]

    def head(self, chain: Chain) -> int | None:
        return None if chain.head is None else self.places[chain.head]

    def first_describer(self, at: int) -> int:
        """The place of "female" for the noun of "a female tennis player"; else the noun's own."""
        number = self.places.index(at)
        while number and self.uses[self.places[number - 1]] == "of_noun":
            number -= 1
        return self.places[number]

    def modifiers_start(self, at: int) -> int:
        return start_of_modifiers(self, self.first_describer(at))

    def phrase_start(self, at: int) -> int:
        return start_of_phrase(self, self.first_describer(at))

    def size(self, at: int) -> Size:
        lexicon, term, stop = self.lexicon, self.texts[at], self.modifiers_start(at)
        if not self.mentions[at].plural:
            return Size(1, True, self.phrase_start(at))
        if term in lexicon.collectives:
            count = lexicon.counts.get(("a", term))
            return Size(count or _GROUP, bool(count), self.phrase_start(at))
        if term[0].isdecimal():  # a tag, such as "2boys"
            return Size(int(term[0]), True, at)
        for first in range(max(stop - _LONGEST_QUANTITY, 0), stop):
            quantity = tuple(self.texts[first:stop])
            if self.sentences[first] == self.sentences[at]:
                if quantity in lexicon.counts:
                    return Size(lexicon.counts[quantity], True, first)
                if quantity in lexicon.groups:
                    return Size(_GROUP, False, first)
        if stop < at and self.texts[stop].isdecimal():
            return Size(max(int(self.texts[stop][:4]), 2), True, stop)
        return Size(2, self.before(stop, ("both",)), self.phrase_start(at))
