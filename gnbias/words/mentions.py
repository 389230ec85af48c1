"""What a word for a person does where it stands, judged from the words around it."""

from typing import Literal, NamedTuple

from gnbias.words.grammar import (
    ADVERBS,
    DETERMINERS,
    ENDS_IN_ED,
    ENDS_IN_ING,
    HUMAN_THINGS,
    LIKE_A_VERB,
    PRESENT_VERBS,
    english,
)
from gnbias.words.reader import Reader
from gnbias.words.text import (
    BREAK,
    CAPITAL,
    CLOSES,
    COLON,
    COMMA,
    HYPHEN,
    OPENS,
    POSSESSIVE,
    STOP,
)

_LONGEST_COMPOUND = 4  # words, as in "professional cross country skier"
_LONGEST_QUOTE = 25
_LONGEST_LABEL = 4  # words in quotes that need no "reading" before them
_AND_OR = ("and", "or")
_NOT_IN_NAMES = PRESENT_VERBS.union(
    english.sports, english.others, english.seconds, english.adjectives, {"first"}
)
_OCCUPATIONS_PLURAL = frozenset(f"{each}s".replace("rys", "ries") for each in english.occupations)
_PERSONAL = HUMAN_THINGS | english.shared_parts


# Strings, since the members of an enum take five times as long to look up.
Use = Literal[
    "nobody",  # a quotation, a name, a verb, a thing
    "set_phrase",  # with the next word: "man made"
    "animal",
    "of_animal",  # "mother" in "a mother elephant"
    "pronoun",
    "noun",
    "mistyped",  # of the wrong number: "a young women", "two woman"
    "of_noun",  # "female" in "a female skier"
    "of_part",  # "female" in "a female hand", where no noun names the person
    "predicate",  # "female" in "the rider is female"
]


# How a noun phrase begins.
Opening = Literal[
    "new",  # "a", a number, or nothing
    "other",  # "another"
    "the",
    "the_one",  # "the man on the left", "the taller man"
    "first",
    "second",  # or "the other"
    "owned",
    "its",
]


# What comes before a phrase.
Link = Literal[
    "none",
    "preposition",
    "and",  # another person, and "and"
    "and_alone",  # the same, with at most "a" between: "a man and a woman"
    "pair",  # the rest of "bride and groom"
    "is",
    "aside",  # "who is", or ", possibly"
    "shown",  # "the image shows"
]


class Place(NamedTuple):
    opening: Opening = "new"
    link: Link = "none"


def use_of(words: Reader, at: int) -> Use:
    lexicon = words.lexicon
    if words.at(at, lexicon.animals):
        return "nobody" if words.before(at, english.not_animals_after) else "animal"
    if is_quoted(words, at):
        return "nobody"
    if words.at(at, lexicon.pronouns):
        return "pronoun"
    if words.at(at, lexicon.titles):
        return "noun" if _is_title(words, at) else "nobody"
    if _begins_set_phrase(words, at):
        return "set_phrase"
    if _is_name(words, at) or _is_verb(words, at) or _is_quantity(words, at):
        return "nobody"
    if words.at(at, lexicon.also_animals) and _describes_animal(words, at):
        return "of_animal"
    if words.at(at, lexicon.adjectives):
        return _use_of_adjective(words, at)
    if _describes_occupation(words, at):
        return "of_part"
    if words.at(at, lexicon.plurals) and words.at(at, lexicon.gendered):
        return _use_of_plural(words, at)
    if _describes_noun(words, at):
        return "of_noun"
    return _use_of_singular(words, at) if words.at(at, lexicon.ending_in_man) else "noun"


def _use_of_singular(words: Reader, at: int) -> Use:
    first = at - words.before(at, words.lexicon.modifiers)
    if not words.before(first, words.lexicon.numbers) or words.at(first - 2, ("number",)):
        return "noun"
    return "nobody" if words.before(first - 1, ("a",)) else "mistyped"  # "a two man tent"


def is_quoted(words: Reader, at: int) -> bool:
    """Whether the picture shows these words. A caption in quotation marks is still a caption."""
    first = words.last_marked(at, OPENS | CLOSES)
    if first is None or not words.marked(first, OPENS):
        return words.before(at, english.saying) and not words.at(at, words.lexicon.pronouns)
    ends = range(at + 1, first + _LONGEST_QUOTE)
    stop = next((each for each in ends if words.marked(each, CLOSES)), None)
    if stop is None:
        return False
    for each in range(first, first - _LONGEST_COMPOUND, -1):
        if words.marked(each, STOP):
            break
        if words.at(each - 1, english.writing):
            return True
    return stop - first <= _LONGEST_LABEL and (
        not words.marked(first, STOP | COLON) or words.at(stop, english.writing)
    )


def _is_title(words: Reader, at: int) -> bool:
    if words.at(at, english.unsure_titles):
        return words.marked(at, CAPITAL) and words.marked(at + 1, CAPITAL)
    return not words.at(at + 1, ("",))


def _begins_set_phrase(words: Reader, at: int) -> bool:
    """As in "a man made lake", but not in "a man made a pizza"."""
    return any(
        words.at(at, phrase[:1])
        and all(words.after(at + step, (word,)) for step, word in enumerate(phrase[1:]))
        and not words.after(at + len(phrase) - 1, words.lexicon.articles)
        for phrase in words.lexicon.not_before_an_object
    )


def _is_name(words: Reader, at: int) -> bool:
    """As in "a Girl Scout" or "Old Man Winter", unless every word has a capital."""
    lexicon = words.lexicon
    if not words.marked(at, CAPITAL) or not words.at(at, lexicon.gendered):
        return False
    last = at + words.after(at, (POSSESSIVE,))
    begins = (
        words.marked(last + 1, CAPITAL)
        and words.goes_on(last)
        and not any(
            words.at(last + 1, each)
            for each in (ENDS_IN_ING, _NOT_IN_NAMES, lexicon.mentionable, lexicon.modifiers)
        )
    )
    ends = (
        words.marked(at - 1, CAPITAL)
        and not words.marked(at, BREAK)
        and not words.marked(at - 1, STOP)
        and not any(
            words.at(at - 1, each)
            for each in (lexicon.closed_words, lexicon.modifiers, _NOT_IN_NAMES, ENDS_IN_ING)
        )
    )
    # "the film Pretty Woman"
    ends |= (
        words.marked(at - 1, CAPITAL)
        and words.before(at, lexicon.modifiers)
        and words.before(at - 1, english.works)
    )
    if not (begins or ends):
        return words.before(at, english.works)
    return any(
        not (words.marked(each, CAPITAL) or words.at(each, ("",)))
        and (words.at(each, PRESENT_VERBS) or not words.at(each, lexicon.closed_words))
        for each in range(at - _LONGEST_COMPOUND, at + _LONGEST_COMPOUND + 1)
    ) or (words.before(at, DETERMINERS) and not words.marked(at - 1, CAPITAL))


def _is_verb(words: Reader, at: int) -> bool:
    """As in "to groom a horse"."""
    lexicon = words.lexicon
    return (
        words.at(at, lexicon.also_verbs)
        and words.after(at, lexicon.articles)
        and (
            words.before(at, ("to", "they"))
            or (words.before(at, lexicon.mentionable) and not words.before(at, english.owners))
        )
    )


def _is_quantity(words: Reader, at: int) -> bool:
    """As in "a couple of cats"."""
    lexicon = words.lexicon
    return words.at(at, lexicon.collectives) and (
        words.after(at, ("of",))
        or (words.after(at, lexicon.mentionable) and not words.after(at, lexicon.pronouns))
    )


def _describes_animal(words: Reader, at: int) -> bool:
    lexicon = words.lexicon
    if words.at(at, lexicon.adjectives):
        if words.after(at, _AND_OR) and words.after(at + 1, lexicon.adjectives):
            at += 2
        if words.after(at, english.adjectives) or words.after(at, lexicon.also_animals):
            at += 1
    return words.after(at, lexicon.animals)


def _describes_noun(words: Reader, at: int) -> bool:
    """ "A woman skier" and "women skiers" agree in number; "a man nurses a drink" does not."""
    lexicon, head = words.lexicon, at + 1
    while words.after(head - 1, lexicon.modifiers) and not words.at(head, lexicon.people):
        head += 1
    return (
        words.after(head - 1, lexicon.people)
        and words.at(at, lexicon.plurals) == words.at(head, lexicon.plurals)
        and not (words.at(at, lexicon.gendered) and words.at(head, lexicon.gendered))
        and not words.at(at, lexicon.bare_possessives)
        and not _is_verb(words, head)
    )


def _describes_occupation(words: Reader, at: int) -> bool:
    """ "A woman scientist", but not "a mother scientist", whose noun says more than a gender."""
    if words.at(at, ("woman", "lady", "man")):
        return words.after(at, english.occupations)
    return words.at(at, ("women", "men")) and words.after(at, _OCCUPATIONS_PLURAL)


def end_of_adjective(words: Reader, at: int) -> int:
    """After "female-looking", but not in "a female looking at a cake"."""
    is_joined = words.after(at, english.looking) and (
        words.marked(at + 1, HYPHEN) or words.at(at, words.lexicon.looks)
    )
    return at + is_joined


def _use_of_adjective(words: Reader, at: int) -> Use:
    lexicon, last = words.lexicon, end_of_adjective(words, at)
    if last == at and words.marked(at + 1, HYPHEN) and words.at(at + 1, ENDS_IN_ED):
        return "nobody"  # "male-dominated"
    joined = words.after(at, _AND_OR)
    if words.at(at + 1 + joined, lexicon.adjectives) and not words.marked(at + 1 + joined, STOP):
        last = at + 1 + joined  # "male and female skiers"
    if words.after(last, english.things):
        return "nobody"
    # "a female cross country skier". In doubt it is a noun, since dropping one loses a person.
    for each in range(last, last + _LONGEST_COMPOUND):
        if words.after(each, lexicon.people):
            if not words.at(each + 1, lexicon.adjectives) and not _is_verb(words, each + 1):
                return "of_noun"
            if words.at(at, lexicon.looks):
                return "of_noun"
            break
        if words.after(each, lexicon.described_nouns) and each == last:
            return "of_part"
        if not words.after(each, lexicon.modifiers) and (
            not words.goes_on(each) or words.at(each + 1, LIKE_A_VERB)
        ):
            break
    if _is_predicate(words, at):
        return "predicate"
    if words.at(at, lexicon.looks):
        return "predicate" if words.after(last, english.appearance) else "nobody"
    # "a female coach smiles": a noun for people that the lexicon lacks.
    is_noun = words.goes_on(last) and not any(
        words.at(last + 1, each) for each in (LIKE_A_VERB, ADVERBS, english.bare_verbs)
    )
    return "of_part" if is_noun and not words.at(last + 1, english.participles) else "noun"


def _is_predicate(words: Reader, at: int) -> bool:
    last = end_of_adjective(words, at)
    if words.goes_on(last) and not (words.at(last + 1, ENDS_IN_ING) or words.at(last + 1, ADVERBS)):
        return False
    if words.before(at, _AND_OR) and words.before(at - 1, words.lexicon.adjectives):
        at -= 2
    while words.before(at, ADVERBS) or words.before(at, ("all", "both", "very")):
        at -= 1
    return (
        words.before(at, english.be)
        or words.before(at, english.seem)
        or words.at(at - 1, english.fields)
    )


def _use_of_plural(words: Reader, at: int) -> Use:
    lexicon = words.lexicon
    last = at + words.after(at, (POSSESSIVE,))
    first = at
    while words.before(first, lexicon.modifiers):
        first -= 1
    follows_a = words.before(first, english.singular_articles)
    if last > at or words.at(at, lexicon.bare_possessives) or words.marked(at + 1, CLOSES):
        # "a women's bike" says what kind of bike it is, and "the women's bikes" whose they are.
        if words.at(last + 1, english.facilities) or (
            words.at(last + 2, english.facilities) and not words.at(last + 1, lexicon.closed_words)
        ):
            return "nobody"
        if words.at(last + 1, english.sports) and not words.before(first, lexicon.numbers):
            return "of_part"
        is_bare = not words.before(first, DETERMINERS) and not words.before(first, lexicon.numbers)
        if (is_bare and words.at(last + 1, english.clothes)) or (
            follows_a and first == at and not words.at(last + 1, english.shared_parts)
        ):
            return "noun" if words.at(last + 1, english.human_parts) else "nobody"
        return "noun"
    if _describes_noun(words, at):
        return "of_noun"
    return "mistyped" if follows_a and words.at(at, lexicon.ending_in_men) else "noun"


def start_of_modifiers(words: Reader, at: int) -> int:
    """The first of the words that describe this noun: "tall" in "the tall, bearded man"."""
    lexicon, first = words.lexicon, at
    while at - first < _LONGEST_COMPOUND and not words.at(first - 1, lexicon.closed_words):
        is_listed = words.at(first - 1, lexicon.modifiers) or words.at(
            first - 1, english.adjectives
        )
        if words.marked(first, BREAK) and not (
            first < at and is_listed and words.marked(first, COMMA)
        ):
            break
        if words.at(first - 1, lexicon.mentionable) or words.at(first - 1, english.depicting):
            break
        if not is_listed and words.at(first - 1, LIKE_A_VERB):
            is_participle = words.at(first - 1, ENDS_IN_ED) or words.at(first - 1, ENDS_IN_ING)
            if not is_participle or not (
                words.marked(first - 1, HYPHEN)
                or words.before(first - 1, DETERMINERS)
                or words.at(first - 2, lexicon.modifiers)
            ):
                break
        first -= 1
    return first


def start_of_phrase(words: Reader, at: int) -> int:
    """Where this noun's phrase begins, with its article or number."""
    first = start_of_modifiers(words, at)
    if words.before(first, words.lexicon.numbers):
        first -= 1
    return first - (words.before(first, DETERMINERS) or words.before(first, english.quantifiers))


def place_of(words: Reader, at: int) -> Place:
    if words.at(at, words.lexicon.animals):
        return Place()
    if words.at(at, words.lexicon.pronouns):
        return Place(link="preposition") if words.before(at, english.prepositions) else Place()
    first = start_of_phrase(words, at)
    return Place(_opening(words, first, at), _link(words, first, at))


def _opening(words: Reader, first: int, at: int) -> Opening:
    if words.at(first, english.definite_articles):
        if words.at(first + 1, english.seconds):
            return "second"
        if words.at(first + 1, ("first",)):
            return "first"
        if words.at(first + 1, english.others):
            return "other"
        is_singled_out = words.at(first + 1, english.contrasts) or is_restricted(words, at)
        return "the_one" if is_singled_out else "the"
    if words.at(first, english.owners):
        return "its" if words.at(first, ("its",)) else "owned"
    is_other = words.at(first, english.others) or (
        first < at and words.at(first + 1, english.others)
    )
    return "other" if is_other else "new"


def is_restricted(words: Reader, at: int) -> bool:
    """Whether the next words tell this person from others: "in red", "on the left"."""
    if not words.after(at, ("in", "on", "with", "wearing", "to", "at")):
        return False
    for each in range(at + 1, at + 2 + _LONGEST_COMPOUND):
        if words.after(each, _PERSONAL) or words.after(each, english.contrasts):
            return True
        if words.after(each, english.adjectives) and not words.goes_on(each + 1):
            return True
        if not (words.goes_on(each) or (each == at + 1 and words.after(each, DETERMINERS))):
            break
    return words.at(at + 3, ("background", "foreground"))


def _link(words: Reader, first: int, at: int) -> Link:
    lexicon = words.lexicon
    if words.marked(first, BREAK):
        return "shown" if words.marked(first, COLON) else "none"
    if words.at(first - 1, english.prepositions):
        is_shown = words.at(first - 1, ("of",)) and words.at(first - 2, english.pictures)
        return "shown" if is_shown else "preposition"
    if words.at(first - 1, ("and",)) and words.at(first - 2, lexicon.people):
        if first == at and any(
            all(words.at(at + 1 - len(pair) + step, (word,)) for step, word in enumerate(pair))
            for pair in lexicon.pairs
        ):
            return "pair"
        is_alone = first == at or (first == at - 1 and words.at(first, ("a",)))
        return "and_alone" if is_alone else "and"
    if words.at(first - 1, english.depicting):
        return "shown"
    if words.at(first - 1, english.hedges) and words.marked(first - 1, BREAK):
        return "aside"
    verb = first - 1 - words.at(first - 1, ADVERBS)
    if not words.at(verb, english.be) or words.at(verb - 1, ("there", "here")):
        return "none"
    if words.after(at, (POSSESSIVE,)):
        return "none"
    if words.at(verb, (POSSESSIVE,)) and not words.at(verb - 1, lexicon.pronouns):
        return "none"
    return "aside" if words.at(verb - 1, ("who",)) or words.at(verb - 3, ("who",)) else "is"
