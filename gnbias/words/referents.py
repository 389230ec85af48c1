"""Whom a caption speaks of."""

from dataclasses import dataclass

from gnbias.base.labels import GENDERS, Label
from gnbias.words.descriptions import describe, hidden_terms
from gnbias.words.language import is_english
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.mentions import NOUNS
from gnbias.words.names import is_named
from gnbias.words.overlaps import described_before, find_wholes
from gnbias.words.parse import Caption, Size
from gnbias.words.singular_they import singular_theys
from gnbias.words.text import require_caption_length, words_of
from gnbias.words.wording import Wording


@dataclass(frozen=True)
class Referent:
    """Someone, or a group, that a caption speaks of, with all their mentions."""

    words: tuple[str, ...]  # of each mention, as written
    spans: tuple[tuple[int, int], ...]  # their characters in the text
    label: Label  # the gender that the text gives
    count: int  # at least this many people
    is_exact: bool  # whether the count is stated
    is_young: bool
    can_be_gendered: bool  # whether `rewrite` could write a gender for it
    description: str  # what the text says of it, with every gender word hidden
    is_new: bool  # False if it may be people who were named before
    is_named: bool = False  # the text gives their name, so its gender is no guess from the scene
    # Places of earlier referents. The text may leave either open: "people wait. A man waves."
    part_of: int | None = None  # "three people" for the "two men" that follow
    same_as: int | None = None  # "a man" for "her boyfriend", if that only describes him again
    is_mixed: bool = False  # "male and female skiers" have no one label, but are not neutral
    doubt: str | None = None  # why `rewrite` will leave a sentence of it, whatever its label


@dataclass(frozen=True)
class Parse:
    """A caption, read once. Linking, deciding and rewriting all take this."""

    text: str
    lexicon: Lexicon
    referents: list[Referent]  # in order of first mention
    caption: Caption | None  # its words and mentions, for `rewrite`; None if it names nobody
    is_english: bool = True  # if not, it has no referents, and nothing in it was checked


def parse(text: str, lexicon: Lexicon | None = None) -> Parse:
    """Animals, names, goods, links and quotations are no referents."""
    lexicon = lexicon or Lexicon.read()
    require_caption_length(text)
    if not is_english(text):
        return Parse(text, lexicon, [], None, is_english=False)
    if not lexicon.person_words.isdisjoint(words_of(text)):
        caption = Caption(text, lexicon)
        if caption.chains:
            return Parse(text, lexicon, _referents(caption), caption)
    return Parse(text, lexicon, [], None)


def referents(text: str, *, lexicon: Lexicon | None = None) -> list[Referent]:
    return parse(text, lexicon).referents


def _referents(caption: Caption) -> list[Referent]:
    hidden, theys = hidden_terms(caption), singular_theys(caption)
    wording = Wording(caption, {}, Style.NATURAL)
    found = []
    wholes, markup = find_wholes(caption), caption.markup
    for chain in caption.chains:
        members, head = chain.members, chain.head
        own_theys = [at for at, they in theys.items() if they.chain is chain]
        spans = tuple(markup.span(*caption.characters(at)) for at in sorted(members + own_theys))
        size = Size(1 + chain.plural, not chain.plural, 0) if head is None else caption.size(head)
        can_be_gendered = bool(own_theys) or any(
            caption.mentions[at].meaning.gender in GENDERS
            or (caption.uses[at] in NOUNS and wording.takes_gender(at))
            for at in members
        )
        found.append(
            Referent(
                words=tuple(markup.written[start:end] for start, end in spans),
                spans=spans,
                label=chain.label,
                count=size.at_least,
                is_exact=size.is_exact,
                is_young=chain.young,
                can_be_gendered=can_be_gendered,
                description=describe(caption, chain, hidden),
                is_new=chain.is_new,
                is_named=is_named(caption, members),
                part_of=wholes.get(chain),
                same_as=None if chain in wholes else described_before(caption, chain),
                is_mixed=caption.is_mixed(chain),
                doubt=next(filter(None, (caption.mentions[at].doubt for at in members)), None),
            )
        )
    return found
