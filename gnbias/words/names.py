"""People's names, known by their capitals."""

from collections.abc import Sequence

from gnbias.words import wordnet
from gnbias.words.grammar import DETERMINERS, english
from gnbias.words.terms import Terms
from gnbias.words.text import BREAK, COMMA, STOP

_BEFORE_PLACES = (english.prepositions - {"of", "with"}) | DETERMINERS


def is_named(words: Terms, mentions: Sequence[int]) -> bool:
    """Whether the text gives a name to the person with these mentions."""
    lexicon = words.lexicon
    if words.at(mentions[0], lexicon.pronouns):
        return has_name_before(words, mentions[0])
    for at in mentions:
        if words.at(at, lexicon.titles):
            return True
        if words.at(at, lexicon.pronouns) or words.at(at, lexicon.plurals):
            continue
        following = at + 1 + words.after(at, ("named", "called"))
        is_aside = words.marked(following, COMMA) and not words.marked(following, STOP)
        if (is_aside or not words.marked(following, BREAK)) and name_at(words, following):
            stop = _end_of_capitals(words, following)
            # Not "a man, Paris, France", nor "hands a boy Lego bricks".
            if not is_aside or (words.at(following, wordnet.FIRST_NAMES) and stop < len(words)):
                return not words.at(stop, wordnet.GOODS) or words.at(stop, wordnet.VERBS)
        if _follows_name(words, at):
            return True
    return False


def has_name_before(words: Terms, at: int) -> bool:
    """Whether a person's name stands anywhere before this place."""
    for each in filter(words.has_capital, range(at)):
        is_within = words.has_capital(each - 1) and not words.marked(each, BREAK)
        may_begin = not is_within or words.at(each, wordnet.FIRST_NAMES)
        if may_begin and not words.before(each, _BEFORE_PLACES) and name_at(words, each):
            return True
    return False


def _follows_name(words: Terms, at: int) -> bool:
    """As in "Ada Lovelace, a young woman" and "Ada Lovelace is a woman"."""
    article = next((e for e in range(at - 1, at - 5, -1) if words.at(e, ("a", "an", "the"))), None)
    if article is None:
        return False
    is_predicate = words.before(article, ("is", "was"))
    if not is_predicate and not words.marked(article, COMMA):
        return False
    first = stop = article - is_predicate
    while words.has_capital(first - 1) and (first == stop or not words.marked(first, BREAK)):
        first -= 1
    is_subject = first < stop and words.marked(first, STOP) and name_at(words, first)
    return is_subject and (is_predicate or stop - first > 1)


def _end_of_capitals(words: Terms, at: int) -> int:
    stop = at
    while words.has_capital(stop) and not words.at(stop, words.lexicon.closed_words):
        stop += 1
        if words.marked(stop, BREAK):
            break
    return stop


def name_at(words: Terms, at: int) -> bool:
    name = words.texts[at : _end_of_capitals(words, at)]
    if not name or name[0] in words.lexicon.gendered or name[-1] in words.lexicon.mentionable:
        return False
    if name[0] in wordnet.FIRST_NAMES and not (len(name) == 1 and name[0] in wordnet.NOUNS):
        return True
    if not wordnet.is_word(name[0]):
        return True
    # "Grace Hopper", unless every word has a capital.
    return len(name) > 1 and any(
        not words.has_capital(each) and not words.at(each, words.lexicon.closed_words)
        for each in words.sentence(at)
    )
