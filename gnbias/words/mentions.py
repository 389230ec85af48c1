"""What a word for a person does where it stands, judged from the words around it."""

from dataclasses import dataclass
from typing import Literal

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
from gnbias.words.lexicon import Meaning, PronounRole
from gnbias.words.pronouns import Cue, cue_of, role_of
from gnbias.words.terms import Terms
from gnbias.words.text import (
    BREAK,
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
_OPENERS = DETERMINERS | english.quantifiers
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
NOUNS = ("noun", "mistyped")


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
Follows = Literal[
    "none",
    "preposition",
    "and",  # another person, and "and"
    "and_alone",  # the same, with at most "a" between: "a man and a woman"
    "pair",  # the rest of "bride and groom"
    "is",
    "aside",  # "who is", or ", possibly"
    "shown",  # "the image shows"
]
AFTER_AND = ("and", "and_alone", "pair")


@dataclass(eq=False, slots=True)
class Mention:
    """A word that stands for a person or an animal, or describes one."""

    at: int  # its place among the terms
    sentence: int
    use: Use
    meaning: Meaning
    plural: bool
    previous: "Mention | None"
    repeated: "Mention | None"  # the last that used this very term
    opening: Opening = "new"
    follows: Follows = "none"
    role: PronounRole | None = None
    cue: Cue = "none"


def find_mentions(words: Terms) -> tuple[dict[int, Use], dict[int, Mention]]:
    """The use of each word that might be a mention, and those that are, by their places."""
    lexicon, meanings = words.lexicon, words.lexicon.meanings
    uses: dict[int, Use] = {}
    mentions: dict[int, Mention] = {}
    last_used: dict[str, Mention] = {}
    mention = None
    for at, term in enumerate(words.texts):
        if term not in meanings:
            continue
        use = uses[at] = _use_of(words, at)
        if use in ("nobody", "set_phrase"):
            continue
        meaning = meanings[term]
        plural = meaning.plural != (use == "mistyped")
        mention = Mention(
            at, words.sentences[at], use, meaning, plural, mention, last_used.get(term)
        )
        mentions[at] = last_used[term] = mention
        if use == "pronoun":
            mention.role = role_of(words, at)
            mention.follows = "preposition" if words.before(at, english.prepositions) else "none"
        elif use != "animal":
            first = start_of_phrase(words, at)
            mention.opening = _opening(words, first, at)
            mention.follows = _follows(words, first, at)
        if use == "pronoun" or term in lexicon.also_animals:
            mention.cue = cue_of(words, at)
    return uses, mentions


def _use_of(words: Terms, at: int) -> Use:
    lexicon, term = words.lexicon, words.texts[at]
    if term in lexicon.animals:
        return "nobody" if words.before(at, english.not_animals_after) else "animal"
    if is_quoted(words, at):
        return "nobody"
    if term in lexicon.pronouns:
        return "pronoun"
    if term in lexicon.titles:
        return "noun" if _is_title(words, at) else "nobody"
    if term in lexicon.set_phrases and _begins_set_phrase(words, at):
        return "set_phrase"
    if term in lexicon.gendered and words.has_capital(at) and _is_name(words, at):
        return "nobody"
    if _is_verb(words, at) or (term in lexicon.collectives and _is_quantity(words, at)):
        return "nobody"
    if term in lexicon.also_animals and _describes_animal(words, at):
        return "of_animal"
    if term in lexicon.adjectives:
        return _use_of_adjective(words, at)
    if _describes_occupation(words, at):
        return "of_part"
    if term in lexicon.plurals and term in lexicon.gendered:
        return _use_of_plural(words, at)
    if _describes_noun(words, at):
        return "of_noun"
    return _use_of_singular(words, at) if term in lexicon.ending_in_man else "noun"


def _use_of_singular(words: Terms, at: int) -> Use:
    first = at - words.before(at, words.lexicon.modifiers)
    if not words.before(first, words.lexicon.numbers) or words.at(first - 2, ("number",)):
        return "noun"
    return "nobody" if words.before(first - 1, ("a",)) else "mistyped"  # "a two man tent"


def is_quoted(words: Terms, at: int) -> bool:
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


def _is_title(words: Terms, at: int) -> bool:
    if words.at(at, english.unsure_titles):
        return words.has_capital(at) and words.has_capital(at + 1)
    return not words.at(at + 1, ("",))


def _begins_set_phrase(words: Terms, at: int) -> bool:
    """As in "a man made lake", but not in "a man made a pizza"."""
    for phrase in words.lexicon.set_phrases[words.texts[at]]:
        last = at + len(phrase) - 1
        if tuple(words.texts[at : last + 1]) == phrase:
            is_broken = any(words.marked(each, BREAK) for each in range(at + 1, last + 1))
            if not is_broken and not words.after(last, words.lexicon.articles):
                return True
    return False


def _is_name(words: Terms, at: int) -> bool:
    """As in "a Girl Scout" or "Old Man Winter", unless every word has a capital."""
    lexicon = words.lexicon
    last = at + words.after(at, (POSSESSIVE,))
    begins = (
        words.has_capital(last + 1)
        and words.goes_on(last)
        and not any(
            words.at(last + 1, each)
            for each in (ENDS_IN_ING, _NOT_IN_NAMES, lexicon.mentionable, lexicon.modifiers)
        )
    )
    ends = (
        words.has_capital(at - 1)
        and not words.marked(at, BREAK)
        and not words.marked(at - 1, STOP)
        and not any(
            words.at(at - 1, each)
            for each in (lexicon.closed_words, lexicon.modifiers, _NOT_IN_NAMES, ENDS_IN_ING)
        )
    )
    # "the film Pretty Woman"
    ends |= (
        words.has_capital(at - 1)
        and words.before(at, lexicon.modifiers)
        and words.before(at - 1, english.works)
    )
    if not (begins or ends):
        return words.before(at, english.works)
    return any(
        not (words.has_capital(each) or words.at(each, ("",)))
        and (words.at(each, PRESENT_VERBS) or not words.at(each, lexicon.closed_words))
        for each in range(at - _LONGEST_COMPOUND, at + _LONGEST_COMPOUND + 1)
    ) or (words.before(at, DETERMINERS) and not words.has_capital(at - 1))


def _is_verb(words: Terms, at: int) -> bool:
    """As in "to groom a horse"."""
    lexicon = words.lexicon
    return (
        words.texts[at] in lexicon.also_verbs
        and words.after(at, lexicon.articles)
        and (
            words.before(at, ("to", "they"))
            or (words.before(at, lexicon.mentionable) and not words.before(at, english.owners))
        )
    )


def _is_quantity(words: Terms, at: int) -> bool:
    """As in "a couple of cats"."""
    lexicon = words.lexicon
    is_before_noun = words.after(at, lexicon.mentionable) and not words.after(at, lexicon.pronouns)
    return is_before_noun or words.after(at, ("of",))


def _describes_animal(words: Terms, at: int) -> bool:
    lexicon = words.lexicon
    if words.at(at, lexicon.adjectives):
        if words.after(at, _AND_OR) and words.after(at + 1, lexicon.adjectives):
            at += 2
        if words.after(at, english.adjectives) or words.after(at, lexicon.also_animals):
            at += 1
    return words.after(at, lexicon.animals)


def _describes_noun(words: Terms, at: int) -> bool:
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


def _describes_occupation(words: Terms, at: int) -> bool:
    """ "A woman scientist", but not "a mother scientist", whose noun says more than a gender."""
    if words.texts[at] in ("woman", "lady", "man"):
        return words.after(at, english.occupations)
    return words.texts[at] in ("women", "men") and words.after(at, _OCCUPATIONS_PLURAL)


def end_of_adjective(words: Terms, at: int) -> int:
    """After "female-looking", but not in "a female looking at a cake"."""
    is_joined = words.after(at, english.looking) and (
        words.marked(at + 1, HYPHEN) or words.at(at, words.lexicon.looks)
    )
    return at + is_joined


def _use_of_adjective(words: Terms, at: int) -> Use:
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


def _is_predicate(words: Terms, at: int) -> bool:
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


def _use_of_plural(words: Terms, at: int) -> Use:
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


def start_of_modifiers(words: Terms, at: int) -> int:
    """The first of the words that describe this noun: "tall" in "the tall, bearded man"."""
    lexicon, first = words.lexicon, at
    while at - first < _LONGEST_COMPOUND:
        term = words.term(first - 1)
        if term in lexicon.closed_words or term in lexicon.mentionable or term in english.depicting:
            break
        is_listed = term in lexicon.modifiers or term in english.adjectives
        if words.marked(first, BREAK) and not (
            first < at and is_listed and words.marked(first, COMMA)
        ):
            break
        if not is_listed and term in LIKE_A_VERB:
            is_participle = term in ENDS_IN_ED or term in ENDS_IN_ING
            if not is_participle or not (
                words.marked(first - 1, HYPHEN)
                or words.before(first - 1, DETERMINERS)
                or words.at(first - 2, lexicon.modifiers)
            ):
                break
        first -= 1
    return first


def start_of_phrase(words: Terms, at: int) -> int:
    """Where this noun's phrase begins, with its article or number."""
    first = start_of_modifiers(words, at)
    first -= words.before(first, words.lexicon.numbers)
    return first - words.before(first, _OPENERS)


def _opening(words: Terms, first: int, at: int) -> Opening:
    term, second = words.texts[first], words.term(first + 1)
    if term in english.definite_articles:
        if second in english.seconds:
            return "second"
        if second == "first":
            return "first"
        if second in english.others:
            return "other"
        return "the_one" if second in english.contrasts or is_restricted(words, at) else "the"
    if term in english.owners:
        return "its" if term == "its" else "owned"
    is_other = term in english.others or (first < at and second in english.others)
    return "other" if is_other else "new"


def is_restricted(words: Terms, at: int) -> bool:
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


def _follows(words: Terms, first: int, at: int) -> Follows:
    if words.marked(first, BREAK):
        return "shown" if words.marked(first, COLON) else "none"
    lexicon, term = words.lexicon, words.texts[first - 1]
    if term in english.prepositions:
        return "shown" if term == "of" and words.at(first - 2, english.pictures) else "preposition"
    if term == "and" and words.at(first - 2, lexicon.people):
        if first == at and any(
            tuple(words.texts[max(at + 1 - len(pair), 0) : at + 1]) == pair
            for pair in lexicon.pairs
        ):
            return "pair"
        is_alone = first == at or (first == at - 1 and words.at(first, ("a",)))
        return "and_alone" if is_alone else "and"
    if term in english.depicting:
        return "shown"
    if term in english.hedges and words.marked(first - 1, BREAK):
        return "aside"
    verb = first - 1 - (term in ADVERBS)
    if not words.at(verb, english.be) or words.at(verb - 1, ("there", "here")):
        return "none"
    if words.after(at, (POSSESSIVE,)):
        return "none"
    if words.at(verb, (POSSESSIVE,)) and not words.at(verb - 1, lexicon.pronouns):
        return "none"
    return "aside" if words.at(verb - 1, ("who",)) or words.at(verb - 3, ("who",)) else "is"
