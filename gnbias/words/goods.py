"""Gendered nouns that say what kind of thing something is: "women's shoes", "a princess cake"."""

from gnbias.words import wordnet
from gnbias.words.grammar import (
    ADVERBS,
    DETERMINERS,
    ENDS_IN_ED,
    ENDS_IN_ING,
    ENDS_IN_S,
    PRESENT_VERBS,
    english,
)
from gnbias.words.names import name_at
from gnbias.words.terms import Terms
from gnbias.words.text import BREAK, CLOSES, COMMA, HYPHEN, PART, POSSESSIVE, STOP

_LONGEST_PHRASE = 6  # words before a noun, or after it
_OPENERS = DETERMINERS | english.quantifiers | {POSSESSIVE}
_JOINING = english.prepositions | {"and"}
# A list of keywords has none of these.
_IN_SENTENCES = (DETERMINERS | english.be | english.subordinators) - {"one", POSSESSIVE}
_IN_SENTENCES |= {"across", "behind", "beside", "into", "near", "next", "onto", "through"}


def is_kind_of_thing(words: Terms, at: int) -> bool:
    lexicon = words.lexicon
    is_plain, plural = words.at(at, english.plain_nouns), words.at(at, lexicon.plurals)
    if is_plain and not plural and words.before(at, english.singular_articles):
        return words.marked(at, HYPHEN)  # "a one-man show"; most are just "a man"
    if words.at(at, lexicon.adjectives):  # mentions.py judges what these describe
        return is_for_sale(words, at)
    first, last = _start_of_words(words, at), at
    while words.after(last, ("and", "or")) and words.after(last + 1, lexicon.gendered):
        last += 2
    if is_possessive(words, last):
        return _is_owner_of_kind(words, first, last)
    if not is_plain and _is_figurative(words, at):
        return True
    is_named = not (plural or words.is_upper(at)) and words.goes_on(at) and name_at(words, at + 1)
    if is_named or words.before(first, english.owners):  # "the actress Emma Stone", "his wife"
        return False
    if plural and _names_category(words, first, last):
        return True
    if _is_known(words, first):
        return not (is_plain or plural) and _describes_thing(words, last)
    return _is_bare_kind(words, first, at, last)


def _names_category(words: Terms, first: int, at: int) -> bool:
    """With its apostrophe left out: "girls tennis match", "a pair of ladies gloves"."""
    if words.after(at, english.sports) and not words.after(at, wordnet.VERBS):
        return not words.after(at + 1, words.lexicon.people)
    is_counted = _is_known(words, first) and not words.before(first, ("of",))
    is_worn = words.after(at, wordnet.CLOTHES) and is_thing(words, at + 1, plural=True)
    return is_worn and not is_counted


def _is_bare_kind(words: Terms, first: int, at: int, last: int) -> bool:
    """For a noun with no article or number."""
    is_plain, plural = words.at(at, english.plain_nouns), words.at(at, words.lexicon.plurals)
    if words.after(at, ("of",)) and words.after(at + 1, ("the",)) and not plural:
        return is_plain or _describes_thing(words, at + 3)  # "mother of the bride dress"
    is_keywords = _is_keywords(words, at)
    if (plural or not is_plain) and words.before(first, ("for",)):
        is_placed = words.after(last, ("to", "who", "in", "on", "at")) and not is_keywords
        return not (is_acting(words, last) or is_placed)
    if is_keywords:
        return not _is_subject_of_keywords(words, at, last)
    return not is_plain and _describes_thing(words, last)


def is_acting(words: Terms, at: int) -> bool:
    """As in "women running in a park", but not in "women running shoes"."""
    verb = words.term(at + 1)
    if not words.after(at, ENDS_IN_ING) or (verb in wordnet.NOUNS and not wordnet.is_verb(verb)):
        return False
    if verb + words.term(at + 2) in wordnet.COMPOUNDS and not words.at(at, english.plain_nouns):
        return False  # "Brother sewing machine"
    is_kind = words.at(at, words.lexicon.plurals) and words.goes_on(at + 1)
    return not (is_kind and is_for_sale(words, at))


def is_for_sale(words: Terms, at: int) -> bool:
    """Whether these are keywords for something to wear or give, which nobody is said to have."""
    if not _is_keywords(words, at):
        return False
    part = words.part(at)
    for each in part if len(part) > 2 else words.around(at):
        if each > at and (words.at(each, ("in", "with")) or words.at(each, english.human_verbs)):
            return False
        is_ware = any(words.at(each, e) for e in (wordnet.CLOTHES, english.clothes, english.wares))
        if is_ware and not words.after(each, words.lexicon.people):  # not "fashion model"
            return True
    return False


def is_thing(words: Terms, at: int, *, plural: bool) -> bool:
    """Whether the word here, after a noun of this number, goes on its phrase and is no verb."""
    if not words.goes_on(at - 1) or _is_verb(words, at, plural):
        return False
    if words.texts[at] + words.term(at + 1) in wordnet.COMPOUNDS:
        return not words.at(at - 1, english.plain_nouns)
    last = at
    while last - at < _LONGEST_PHRASE:
        kinds = (ADVERBS, ENDS_IN_ING, english.stock_words, words.lexicon.people)
        if any(words.at(last, each) for each in kinds):  # "man kite surfing"
            return False
        if not words.goes_on(last):
            break
        last += 1
    is_noun = words.at(last, wordnet.NOUNS) or not wordnet.is_word(words.texts[last])
    return last > at or (is_noun and not words.at(last, wordnet.MOSTLY_ADJECTIVES))


def _is_verb(words: Terms, at: int, plural: bool) -> bool:
    term = words.texts[at]
    if term in ENDS_IN_ED or term in wordnet.PASTS or term in PRESENT_VERBS:
        return True
    if term not in wordnet.VERBS:  # perhaps a mistyped one
        return term.isalpha() and not (plural or words.is_upper(at) or wordnet.is_word(term))
    if words.after(at, DETERMINERS - {"that"}) or (term in ENDS_IN_S and not plural):
        return (
            term not in wordnet.CLOTHES
            or words.after(at, _OPENERS)
            or words.after(at, english.prepositions)
        )
    if term in ENDS_IN_S or (term in wordnet.CLOTHES and term != "wear"):
        return False
    return plural or (term in wordnet.MOSTLY_VERBS and term not in wordnet.GOODS)


def _start_of_words(words: Terms, at: int) -> int:
    """Back to a small word, a verb or a break. "Men and" does not stop it."""
    lexicon, first = words.lexicon, at
    while at - first < _LONGEST_PHRASE and not words.marked(first, BREAK):
        if words.before(first, ("and", "or")) and words.before(first - 1, lexicon.people):
            first -= 2
            continue
        is_action = words.at(first - 1, ENDS_IN_ING) and words.before(first - 1, lexicon.people)
        if (
            is_action
            or words.at(first - 1, lexicon.closed_words)
            or words.at(first - 1, PRESENT_VERBS)
        ):
            break
        first -= 1
    return first


def _is_known(words: Terms, first: int) -> bool:
    """Whether an article or a number says that the phrase means particular ones."""
    if words.before(first, _OPENERS) or words.before(first, words.lexicon.numbers):
        return True
    is_counted = words.at(first, ("1",)) and words.after(first, words.lexicon.people)
    return is_counted or (words.before(first, ("of",)) and words.before(first - 1, english.amounts))


def _is_keywords(words: Terms, at: int) -> bool:
    part = words.part(at)
    is_sentence = words.gap(part.stop).rstrip() == "." and not words.is_upper(part.stop - 1)
    return not is_sentence and _IN_SENTENCES.isdisjoint(words.texts[part.start : part.stop])


def is_possessive(words: Terms, at: int) -> bool:
    is_marked = words.gap(at + 1).startswith(("'", "’")) and words.marked(at + 1, CLOSES)
    is_bare = words.at(at, words.lexicon.bare_possessives)
    return is_marked or is_bare or words.at(at + 1, (POSSESSIVE, "s"))


def _is_owner_of_kind(words: Terms, first: int, at: int) -> bool:
    """ "The women's shoes" and "woman's hand" are someone's, and "women's shoes" are nobody's."""
    owned = at + 1 + words.at(at + 1, (POSSESSIVE, "s"))
    is_plural = words.at(at, words.lexicon.plurals) or words.at(at, ("mens", "womens"))
    if is_plural and not english.sports.isdisjoint(
        words.texts[owned + 1 : owned + _LONGEST_PHRASE]
    ):
        return not words.before(first, english.singular_articles)  # "the men's 100 m final"
    # In "A Space Odyssey Women's Shirt" and "Seiko 5 mens watch", the first word is of a name.
    is_in_name = any(words.has_capital(each) for each in range(max(first, 1), at + 1))
    is_in_name |= first > 1 and words.term(first - 1).isdecimal()
    is_known = _is_known(words, first) and not words.before(first, ("of",))
    if is_known and not (is_plural and is_in_name):
        return False
    if is_for_sale(words, at):
        return True
    head = owned + (words.at(owned, wordnet.ADJECTIVES) and words.after(owned, wordnet.BODY))
    if words.at(head, wordnet.BODY) and not words.after(head, wordnet.GOODS):
        return False
    return is_plural or (words.is_upper(owned) and not words.text.isupper())


def _is_figurative(words: Terms, at: int) -> bool:
    """As in "king of the hill", "prince william" and "a queen on a chess board"."""
    if not words.at(at, english.royals):
        return False
    is_name = words.goes_on(at) and not wordnet.is_word(words.texts[at + 1])
    if is_name or words.after(at, ("of",)) or words.after(at, wordnet.FIRST_NAMES):
        return True
    if not words.at(at, ("king", "kings", "queen", "queens")):
        return False
    is_active = is_acting(words, at) or words.after(at, english.human_verbs)
    return not is_active and (
        _is_keywords(words, at) or not english.games_and_beds.isdisjoint(words.texts)
    )


def _describes_thing(words: Terms, at: int) -> bool:
    """As in "a cowboy outfit". After "and", "a man and wife eat" has a plural verb."""
    is_second = words.before(_start_of_words(words, at), ("and",)) or words.before(at, ("and",))
    plural = is_second or words.at(at, words.lexicon.plurals)
    return is_thing(words, at + 1, plural=plural) and not (plural and words.after(at, wordnet.BODY))


def _is_subject_of_keywords(words: Terms, at: int, last: int) -> bool:
    """With no article and perhaps no verb: "woman on beach", but "nike women air max"."""
    is_plain = words.at(at, english.plain_nouns)
    plural = last > at or words.at(at, words.lexicon.plurals)
    if words.texts[at][0].isdecimal() or (is_plain and not plural and not words.goes_on(at)):
        return True  # as tags are: "2boys", "smiling woman, red dress"
    if words.after(last, ENDS_IN_ING) and words.at(last + 1, wordnet.NOUNS):
        return is_acting(words, last)
    if is_for_sale(words, at):
        return is_acting(words, last) or words.after(last, PRESENT_VERBS | {"wear", "in", "with"})
    is_shown = not english.stock_words.isdisjoint(words.texts)
    if not is_plain:  # "bride in park", but "wright brothers" and "mum flowers"
        signs = (
            english.prepositions - {"of"},
            PRESENT_VERBS,
            wordnet.PASTS,
            ENDS_IN_ED,
            wordnet.BODY,
            ("and",),
        )
        is_tag = words.marked(at, BREAK) and words.marked(last + 1, COMMA | STOP | PART)
        is_active = is_acting(words, last) or any(words.after(last, each) for each in signs)
        is_active |= words.after(last, ENDS_IN_S) and words.after(last, wordnet.MOSTLY_VERBS)
        is_described = words.before(at, wordnet.MOSTLY_ADJECTIVES) or words.before(at, ENDS_IN_ING)
        is_whole = (is_described or words.before(at, _JOINING)) and not words.goes_on(last)
        return is_active or is_tag or is_whole or (is_shown and not plural)
    if plural and words.after(last, ENDS_IN_ED) and words.goes_on(last + 1):  # "ladies beaded belt"
        return words.after(last + 1, ADVERBS) or words.after(last + 1, ENDS_IN_ING)
    if plural and words.after(last, wordnet.NOUNS):
        verbs = (wordnet.MOSTLY_VERBS.stems, english.bare_verbs, wordnet.PASTS, ADVERBS)
        is_verb = words.after(last, wordnet.VERBS) and words.after(last + 1, english.prepositions)
        is_active = words.after(last + 1, ENDS_IN_ING) or words.after(last, words.lexicon.people)
        return (
            is_verb
            or is_active
            or any(words.after(last, each) for each in verbs)
            or not words.goes_on(last)
        )
    if is_thing(words, last + 1, plural=plural):
        return not plural and (is_shown or words.after(at, wordnet.VERBS))
    if plural and words.marked(last + 1, BREAK) and words.before(at, wordnet.GOODS):
        return words.before(at, wordnet.ADJECTIVES) or words.before(at, ENDS_IN_ING)
    return True
