"""What the audit counts of each caption. Worker processes import this, so it stays light."""

from collections.abc import Sequence
from typing import NamedTuple

from gnbias.base.labels import GENDERS, Label
from gnbias.words.lexicon import Lexicon
from gnbias.words.mentions import NOUNS
from gnbias.words.parse import Caption

_MALE, _FEMALE = GENDERS


class Facts(NamedTuple):
    """What is true of a caption. None of it is, if it names nobody."""

    male: bool  # it has a word of this gender
    female: bool
    one: bool  # it names exactly one person
    one_group: bool  # it has exactly one referent, of several people
    several: bool
    plain_noun: bool  # such as "man", "kid" or "person", and not just "skier"
    man_and_woman: bool
    man_first: bool  # as in "a man and (a) woman"
    woman_first: bool


def facts_of(caption: Caption) -> Facts:
    genders: set[Label] = set()
    singular: list[Label | None] = []
    order: list[tuple[Label | None, ...]] = []
    is_plain = False
    for at in caption.chain_at:
        mention = caption.mentions[at]
        gender = mention.meaning.gender
        genders.add(gender)
        is_plain |= mention.meaning.is_plain
        if mention.use in NOUNS and not mention.plural:
            singular.append(gender)
            if mention.follows == "and_alone":
                order.append(tuple(singular[-2:]))
            elif mention.follows == "pair":  # "bride and groom" is a fixed phrase
                singular[-2:] = [None]
    chains, male, female = caption.chains, _MALE in genders, _FEMALE in genders
    several = caption.names_several or (male and female)
    one = bool(chains) and not several
    one_group = len(chains) == 1 and chains[0].plural and not (male and female)
    both = _MALE in singular and _FEMALE in singular
    man_first, woman_first = (_MALE, _FEMALE) in order, (_FEMALE, _MALE) in order
    return Facts(male, female, one, one_group, several, is_plain, both, man_first, woman_first)


def packed_facts(texts: Sequence[str], lexicon: Lexicon) -> bytes:
    """A byte for each fact of each caption."""
    # Correcting can take a caption past the limit.
    return b"".join([bytes(facts_of(Caption(each, lexicon, any_length=True))) for each in texts])
