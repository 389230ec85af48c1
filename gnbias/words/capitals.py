"""What a capital says: a sentence begins, the writer slipped, or this is a name or a title."""

from typing import Literal

from gnbias.words import wordnet
from gnbias.words.goods import is_acting, is_for_sale, is_thing
from gnbias.words.grammar import (
    AUXILIARIES,
    DETERMINERS,
    ENDS_IN_ED,
    ENDS_IN_ING,
    ENDS_IN_S,
    PRESENT_VERBS,
    english,
)
from gnbias.words.names import has_name_before
from gnbias.words.terms import Terms
from gnbias.words.text import BREAK, COMMA, HYPHEN, POSSESSIVE, STOP

Presence = Literal["someone", "nobody", "unsure"]

_MOST_ADJECTIVES = 6
_INDEFINITE = english.singular_articles | english.quantifiers
_SMALL_IN_TITLES = (english.prepositions | {"a", "an", "the", "and"}) - {"by"}
_COUNTING = english.singular_articles | {"some", "several", "many"}
_NO_OFFICE = english.royals | english.plain_nouns
_PICTURES = english.pictures | english.stock_words


def judge_noun(words: Terms, at: int, last_person: int | None) -> Presence:
    """By its capitals alone. `last_person` is the latest gendered word that did name someone."""
    if not words.is_upper(at):
        return "someone"
    if _is_in_work(words, at):
        return "nobody"
    is_office = words.texts[at].endswith(("ess", "man")) and not words.at(at, _NO_OFFICE)
    if is_office and words.marked(at, STOP) and words.after(at, wordnet.FIRST_NAMES):
        return "someone"  # "Actress Jane Russell"
    if _begins_sentence(words, at):  # "Queen at Wembley" is a name, and "A queen" is not
        return "unsure" if words.at(at, english.royals) else "someone"
    is_joined = words.before(at, ("and", "or")) or "&" in words.gap(at)  # "Man and Woman"
    if is_joined and last_person in (at - 1, at - 2) and words.is_upper(last_person or 0):
        return "someone"
    if is_title(words, at):
        return _noun_in_title(words, at, last_person)
    return _noun_in_sentence(words, at)


def judge_pronoun(words: Terms, at: int, last_person: int | None) -> Presence:
    if words.marked(at + 1, HYPHEN) and words.is_upper(at + 1):  # "He-Man"
        return "nobody"
    if not words.is_upper(at) or (_begins_sentence(words, at) and words.has_capital(at)):
        return "someone"
    is_subject = words.at(at, words.lexicon.pronouns_as["subject"]) and words.has_capital(at)
    is_sentence = words.marked(at, STOP) and words.gap(words.sentence(at).stop)[:1] in (".", "!")
    if is_subject and is_sentence:
        return "someone"
    if not is_title(words, at):
        return "unsure" if _stands_out(words, at) else "someone"
    if last_person in words.part(at) and words.is_upper(last_person or 0):
        return "someone"
    # A headline: "Ada Lovelace Shows Her Engine".
    earlier = range(words.part(at).start, at)
    has_verb = any(words.at(e, ENDS_IN_S) and words.at(e, wordnet.MOSTLY_VERBS) for e in earlier)
    is_headline = has_verb and has_name_before(words, at) and not words.after(at, ("and",))
    is_active = not earlier and words.after(at, english.be) and is_acting(words, at + 1)
    return "someone" if is_headline or is_active or _is_description(words, at) else "unsure"


def _stands_out(words: Terms, at: int) -> bool:
    """Whether it is shouted, or is beside another capital, in a text of small letters."""
    is_first = words.marked(at, BREAK) or words.before(at, english.subordinators)
    is_joined = words.is_upper(at - 1) and not is_first
    is_joined |= words.is_upper(at + 1) and not words.marked(at + 1, BREAK)
    return (is_joined or not words.has_capital(at)) and not words.text.isupper()


def is_title(words: Terms, at: int) -> bool:
    """Whether the words around it have capitals, but for the small ones."""
    part = words.part(at)
    stretch = part if len(part) > 1 else words.around(at)
    counted = [
        each
        for each in stretch
        if words.texts[each].isalpha() and not words.marked(each, HYPHEN)
        if not words.at(each, words.lexicon.closed_words)
        if not (words.at(each, _PICTURES) and words.is_upper(each))
    ]
    capitals = [words.is_upper(each) for each in counted if each > stretch.start]
    is_lower = counted[:1] == [stretch.start] and not words.is_upper(stretch.start)
    return sum(capitals) > 3 * capitals.count(False) and not is_lower


def _begins_sentence(words: Terms, at: int) -> bool:
    """Whether its place alone explains its capital."""
    if at != words.part(at).start:
        return False
    if words.term(at + 1).isalpha() and not (
        words.is_upper(at + 1) or words.at(at + 1, _SMALL_IN_TITLES | {"by"})
    ):
        return True
    if is_title(words, at):
        return False
    following = at + 1 + words.after(at, (POSSESSIVE,))
    is_before_capital = words.is_upper(following) and not words.marked(following, BREAK)
    return (
        not is_before_capital
        or words.at(at, words.lexicon.pronouns)
        or words.at(following, _PICTURES)
    )


def _is_in_work(words: Terms, at: int) -> bool:
    """As in "Men in Black poster" and "Girl with a Pearl Earring by Vermeer"."""
    stop, part = at + 1, words.part(at)
    while stop in part and (words.is_upper(stop) or words.at(stop, _SMALL_IN_TITLES)):
        stop += 1
    is_signed = words.at(stop, ("by",)) and words.is_upper(stop + 1) and words.is_upper(stop - 1)
    is_work = words.at(stop, english.works) and words.is_upper(stop - 1)
    is_stock = not english.stock_words.isdisjoint(words.texts)
    return (is_signed or is_work) and not is_stock and not words.marked(stop, BREAK)


def _noun_in_sentence(words: Terms, at: int) -> Presence:
    """The writer slipped in "A young Girl flies a kite", but not in "the Isle of Man"."""
    lexicon, first = words.lexicon, _start_of_adjectives(words, at)
    is_counted = _is_counted(words, first) or words.before(first, ("his", "her", "their"))
    if not (is_counted or words.at(at, english.plain_nouns)):
        return "nobody"
    last = at + words.after(at, (POSSESSIVE,))
    if words.at(at, lexicon.adjectives) or words.after(last, lexicon.people):
        return "someone"
    is_first = _is_first_said(words, first - words.before(first, DETERMINERS))
    if not (is_counted or is_first):
        return "nobody"
    if is_acting(words, last) or words.after(last, PRESENT_VERBS | AUXILIARIES):
        return "someone"
    is_name = words.is_upper(last + 1) and not words.at(last + 1, lexicon.closed_words)
    if (is_name and not words.marked(last + 1, STOP | COMMA)) or words.after(at, ("of",)):
        return "nobody"
    if is_thing(words, last + 1, plural=words.at(at, lexicon.plurals)):
        return "someone" if last > at and is_counted else "nobody"
    is_in_name = first < at and words.is_upper(at - 1)  # "Little Women on a shelf"
    is_subject = is_counted and words.marked(first - 1, STOP)
    return "unsure" if is_in_name and not is_subject else "someone"


def _noun_in_title(words: Terms, at: int, last_person: int | None) -> Presence:
    lexicon, first, part = words.lexicon, _start_of_adjectives(words, at), words.part(at)
    if words.after(at, ("of", "called", "named")):
        return "nobody"
    is_stock = not english.stock_words.isdisjoint(words.texts)
    is_of_thing = words.after(at, (POSSESSIVE,)) and not words.after(at + 1, wordnet.BODY)
    is_work = is_of_thing or not english.works.isdisjoint(words.texts)
    if is_work and not (is_stock or words.text.isupper()):
        return "unsure" if words.at(at, english.plain_nouns) else "nobody"
    is_counted = _is_counted(words, first)
    opening = first - (is_counted or words.before(first, DETERMINERS))
    if last_person in part and (opening < first or words.before(first, english.prepositions)):
        return "someone"
    is_plain, is_active = words.at(at, english.plain_nouns), _says_what_they_do(words, at)
    if _is_description(words, at) and (is_counted or (is_plain and is_active)):
        is_all = opening == part.start and at + 1 not in part  # "A Few Good Men"
        return "unsure" if is_all and first < at else "someone"
    is_one = not (
        words.at(at, lexicon.plurals) or words.at(at, english.royals) or is_for_sale(words, at)
    )
    if is_one and is_plain and is_acting(words, at) and words.after(at + 1, ("a", "an")):
        return "someone"
    is_described = words.at(at, lexicon.adjectives) and not is_for_sale(words, at)
    if _is_first_said(words, opening):
        if words.after(at, english.be) and is_acting(words, at + 1):
            return "someone"
        if opening == first or is_counted:
            is_one &= is_plain or words.texts[at].endswith("man")
            is_shown = words.before(opening, ("of",)) or is_stock
            if is_shown or is_described or is_acting(words, at) or (is_one and is_active):
                return "someone"
    elif is_stock and is_plain and not is_thing(words, at + 1, plural=False):
        return "someone"
    is_whole = not words.after(at, (POSSESSIVE,)) and not words.marked(at, HYPHEN)
    return "unsure" if is_plain and is_whole and not is_for_sale(words, at) else "nobody"


def _is_description(words: Terms, at: int) -> bool:
    """Whether this part, for all its capitals, begins as a description does."""
    part = words.part(at)
    if words.text.isupper() and not {"a", "an", "is", "are"}.isdisjoint(words.texts):
        return True
    is_announced = words.at(part.start, ("there", "this")) and words.after(part.start, english.be)
    is_counted = words.at(part.start, _COUNTING) or words.at(part.start, words.lexicon.numbers)
    return is_announced or is_counted


def _is_counted(words: Terms, first: int) -> bool:
    return words.before(first, _INDEFINITE) or words.before(first, words.lexicon.numbers)


def _is_first_said(words: Terms, first: int) -> bool:
    """Whether a phrase here opens its part. "Portrait of" and "Group of" may come before it."""
    if words.before(first, ("of",)):
        return words.before(first - 1, _PICTURES) or words.before(first - 1, english.amounts)
    is_first = first == words.part(first).start or words.marked(first, COMMA)
    return is_first or words.before(first, english.stock_words)


def _start_of_adjectives(words: Terms, at: int) -> int:
    """Of the words before it that could say what someone looks like, or what they are."""
    lexicon, first = words.lexicon, at
    kinds = (lexicon.modifiers, wordnet.ADJECTIVES, wordnet.PEOPLE, ENDS_IN_ED, ENDS_IN_ING)
    while at - first < _MOST_ADJECTIVES and not words.marked(first, BREAK):
        if words.at(first - 1, lexicon.closed_words) or words.at(first - 1, _PICTURES):
            break
        is_joined = words.marked(first, HYPHEN) and first < at
        if not (
            is_joined
            or words.at(first - 1, english.adjectives)
            or any(words.at(first - 1, e) for e in kinds)
        ):
            break
        first -= 1
    return first


def _says_what_they_do(words: Terms, at: int) -> bool:
    if words.after(at, ("and",)):
        return words.after(at + 1, words.lexicon.people) or words.after(at + 1, DETERMINERS)
    if words.after(at, ENDS_IN_S) and words.after(at, wordnet.MOSTLY_VERBS):
        return words.after(at, PRESENT_VERBS) or not words.after(at, wordnet.GOODS)
    kinds = (AUXILIARIES, PRESENT_VERBS, english.prepositions - {"of", "for"})
    return is_acting(words, at) or any(words.after(at, each) for each in kinds)
