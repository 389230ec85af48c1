"""Whether a gendered word says that someone is there, and whether it may then be changed."""

from gnbias.words import capitals, wordnet
from gnbias.words.capitals import Presence
from gnbias.words.goods import is_acting, is_kind_of_thing, is_possessive, is_thing
from gnbias.words.grammar import AUXILIARIES, DETERMINERS, PRESENT_VERBS, english
from gnbias.words.terms import Terms
from gnbias.words.text import BREAK, COMMA, HYPHEN, PART, POSSESSIVE

_MOST_BETWEEN = 3  # words, as in "the first Black British woman"
_ONE = ("man", "woman", "boy", "girl")
_SEEN = (english.prepositions - {"for", "of"}) | (PRESENT_VERBS - english.be)


def is_plainly_someone(words: Terms, at: int) -> bool:
    """As most are, which spares them every other question: "a man", "a young girl", "his"."""
    texts, marks = words.texts, words.marks
    if marks[at] or marks[at + 1] & HYPHEN or words.is_upper(at):
        return False
    if texts[at] in words.lexicon.pronouns:
        return texts[at - 1] != "for" and not words.at(at + 1, english.honours)
    article = at - 1 - (texts[at - 1] in words.lexicon.modifiers and not marks[at - 1])
    is_one = texts[at] in _ONE and texts[article] in ("a", "an")
    return is_one and not words.at(at + 1, ("only",))


def presence(words: Terms, at: int, last_person: int | None) -> Presence:
    """`last_person` is the place of the latest gendered word that did name someone."""
    lexicon = words.lexicon
    if words.at(at, lexicon.pronouns):
        if words.after(at, english.honours) or (last_person is None and _is_gift(words, at)):
            return "nobody"
        return capitals.judge_pronoun(words, at, last_person)
    if words.at(at, lexicon.titles):
        return "someone" if _is_title_of_name(words, at) else "nobody"
    if words.at(at - 1, english.fields) and words.at(at, lexicon.adjectives):
        return "someone"
    if words.before(at, english.naming) or _is_in_compound(words, at):
        return "nobody"
    if is_kind_of_thing(words, at):
        is_one = words.at(at, _ONE) and not is_possessive(words, at)
        is_one &= not words.marked(at, HYPHEN)
        return "unsure" if is_one and not words.is_upper(at + 1) else "nobody"  # "woman red dress"
    by_capitals = capitals.judge_noun(words, at, last_person)
    return "unsure" if by_capitals == "someone" and _is_unlikely(words, at) else by_capitals


def _is_unlikely(words: Terms, at: int) -> bool:
    """Whether the text advertises, and says nothing of what this person does."""
    if words.at(at, words.lexicon.adjectives) and words.marked(at, PART) and not words.goes_on(at):
        return at > 0  # "Sunbird - male"
    if english.selling.isdisjoint(words.texts):
        return False
    sentence = words.sentence(at)
    said = set(words.texts[sentence.start : sentence.stop])
    if english.selling.isdisjoint(said) or not said.isdisjoint(("a", "an")):
        return False
    return not (is_acting(words, at + words.after(at, english.be)) or words.after(at, _SEEN))


def _is_in_compound(words: Terms, at: int) -> bool:
    """As in "woman-owned" and "man-eating", but not in "mother-in-law" or "father-son"."""
    kinds = (words.lexicon.closed_words, words.lexicon.people, english.looking, ("only", "like"))
    return words.marked(at + 1, HYPHEN) and not any(words.at(at + 1, each) for each in kinds)


def _is_gift(words: Terms, at: int) -> bool:
    """As in "gifts for her"."""
    is_ware = words.before(at - 1, english.wares) or words.before(at - 1, wordnet.CLOTHES)
    is_bare = DETERMINERS.isdisjoint(words.texts[words.part(at).start : at])
    return words.before(at, ("for",)) and not words.goes_on(at) and is_ware and is_bare


def _is_title_of_name(words: Terms, at: int) -> bool:
    """As in "Mrs. Lee waves", but not in "a Mr. Coffee machine" or "Mr & Mrs cake topper"."""
    lexicon, last = words.lexicon, at + 1
    if any(words.at(last, each) for each in (("",), lexicon.mentionable, lexicon.closed_words)):
        return False
    is_in_name = words.before(at, DETERMINERS) or (words.is_upper(at - 1) and at > 1)
    if is_in_name or capitals.is_title(words, at):
        return False
    if words.at(at, english.unsure_titles) and not (words.has_capital(at) and words.is_upper(last)):
        return False
    if not words.is_upper(last):
        return not words.is_upper(at) and not wordnet.is_word(words.texts[last])
    while words.is_upper(last + 1) and not words.marked(last + 1, BREAK):
        last += 1
    return not is_thing(words, last + 1, plural=False)


def is_the_point(words: Terms, at: int) -> bool:
    """As in "the first woman to row across", "an all-female crew" and "why women vote"."""
    lexicon = words.lexicon
    if not words.at(at, english.plain_nouns):
        return False
    if words.after(at, ("only",)) and (words.marked(at + 1, HYPHEN) or not words.goes_on(at + 1)):
        return True
    if words.before(at, ("all",)) and (words.at(at, lexicon.adjectives) or words.goes_on(at)):
        return words.marked(at, HYPHEN) or words.before(at - 1, DETERMINERS)
    return _is_general(words, at) if words.at(at, lexicon.plurals) else _is_ranked(words, at)


def _is_general(words: Terms, at: int) -> bool:
    """Whether a plural means a whole gender, and not some who are doing something."""
    if is_acting(words, at + words.after(at, english.be)):
        return False
    if words.before(at, english.generalising) or words.after(at, ("should", "must")):
        return True
    if words.before(at, english.prepositions) and not english.topics.isdisjoint(words.texts):
        return True
    if words.before(at - 1, ("most",)) and words.before(at - 2, ("the",)):
        return True
    if at and not words.goes_on(at - 2):  # an article or a number comes before it
        return False
    # "to encourage men to talk"
    if words.after(at, ("to",)) and words.after(at + 1, wordnet.MOSTLY_VERBS.stems):
        return wordnet.is_verb(words.term(at - 1)) and not words.before(at, wordnet.ADJECTIVES)
    return words.after(at, english.liking)


def _is_ranked(words: Terms, at: int) -> bool:
    if english.ranks.isdisjoint(words.texts):
        return False
    for rank in range(at - 1, at - 2 - _MOST_BETWEEN, -1):
        if words.before(rank + 1, english.ranks):
            break
        if not words.before(rank + 1, wordnet.ADJECTIVES):
            return False
    else:
        return False
    if not (words.before(rank, DETERMINERS | {POSSESSIVE}) or words.marked(rank, BREAK)):
        return False
    if words.at(rank, ("only", "sole")) or words.after(at, ("ever", "elected")):
        return True
    if words.after(at, ("to",)) and words.after(at + 1, wordnet.VERBS):
        return True
    # "The first man sits, and the second stands" only counts them.
    is_active = is_acting(words, at) or words.after(at, AUXILIARIES | PRESENT_VERBS)
    is_one_of_several = not (english.seconds | english.others).isdisjoint(words.texts)
    return not (is_active or is_one_of_several or words.marked(at + 1, COMMA))
