"""Take gender out of a caption (thesis 4.1)."""

import re
from collections.abc import Callable, Iterator

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style, inflect
from gnbias.words.parse import Caption, Mention, Span
from gnbias.words.text import EMPHASIS, POSSESSIVE, Edit, apply_edits, article_for, plural_verb

_ADVERBS = ("also", "still", "just", "then", "now", "always", "never")
_VERBS_IN_LY = ("fly", "apply", "rally", "reply", "supply")
# What stands before "female" in "Gender: female", and in "the riders are probably female".
_AFTER_FIELD = re.compile(r"\b(gender|sex)([*_\"' ]*[:=|]|\b[\w ]{0,40}\b(is|be)\b)[\W_]*$", re.I)
_AFTER_TO_BE = re.compile(
    r"\b(?:(?P<plural>are|were|appear to be|seem to be)|is|was|be|appears|seems|looks|s?he['’]s)"
    r"(?: (?:\w+ly|also|all|both|either|\w*male or))*[ *_]+$",
    re.IGNORECASE,
)


def neutralize(text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None) -> str:
    """The caption with no word that gives a person a gender. All else stays as it was typed."""
    caption, style = Caption(text, lexicon or Lexicon.read()), Style(style)
    gendered = [each for each in caption.mentions if each.noun.gender is not Label.INDETERMINATE]
    edits = [_noun_edit(caption, each, style) for each in gendered if not each.describes_next]
    edits += [_drop(caption, span) for span in _describing(caption, gendered)]
    edits += [
        Edit(*caption.characters(pair), caption.lexicon.pairs[caption.phrase(pair)])
        for pair in caption.pairs
    ]
    return apply_edits(text, [*edits, *_pronoun_edits(caption, style)])


def _describing(caption: Caption, mentions: list[Mention]) -> list[Span]:
    """Runs of words that only describe the next, as in "male and female skiers"."""
    spans: list[Span] = []
    for mention in mentions:
        if mention.describes_next:
            first = (
                spans.pop().first if spans and spans[-1].stop == mention.first else mention.first
            )
            joins_another = caption.after(mention.stop - 1) in ("and", "or")
            spans.append(Span(first, mention.stop + joins_another))
    return spans


def _noun_edit(caption: Caption, mention: Mention, style: Style) -> Edit:
    assert mention.noun.row is not None
    neutral = inflect(mention.noun.row.neutral_in(style), mention.noun.plural)
    return _predicate_edit(caption, mention, style) or replace_noun(caption, mention, neutral)


def _predicate_edit(caption: Caption, mention: Mention, style: Style) -> Edit | None:
    """For "female" in "the rider is female", where a bare "person" would not be English."""
    lexicon, following = caption.lexicon, caption.after(mention.stop - 1)
    is_adjective = " ".join(caption.phrase(mention)) in lexicon.file.adjectives
    if not (is_adjective and mention.noun.row):
        return None
    start, end = caption.characters(mention)
    before = caption.text[max(start - 80, 0) : start]
    if _AFTER_FIELD.search(before):
        return Edit(start, end, "unspecified")
    verb = _AFTER_TO_BE.search(before)
    if not verb or not (following in {"", *lexicon.function_words} or following.endswith("ing")):
        return None
    noun = inflect(mention.noun.row.neutral_in(style), plural=bool(verb["plural"]))
    return Edit(start, end, noun if verb["plural"] else f"{article_for(noun)} {noun}")


def _drop(caption: Caption, span: Span) -> Edit:
    """Take out words that another follows, and leave Markdown's marks in pairs."""
    text, (start, end) = caption.text, caption.characters(span)
    gap = text[end : caption.words[span.stop].start]
    if not any(map(str.isspace, gap)):  # "male_focus"
        return Edit(start, end + len(gap), "")
    opened, stop = len(text[:start].rstrip(EMPHASIS)), end + len(gap.rstrip(EMPHASIS))
    marks = re.findall(f"[{EMPHASIS}]+", text[opened:stop])
    if len(marks) % 2 == 0:  # "a **male** umpire"
        return Edit(opened, stop, "")
    if opened < start:  # "a **male umpire**"
        return Edit(start, stop, "")
    if gap[0] in EMPHASIS:  # "**a male** umpire"
        return Edit(len(text[:start].rstrip()), end, "")
    return Edit(start, stop, marks[-1])  # "male and **female skiers**"


def replace_noun(caption: Caption, mention: Mention, noun: str) -> Edit:
    """Put `noun` in the mention's place, with the possessive ending that it needs."""
    start, end = caption.characters(mention)
    last_word, rest = caption.words[mention.stop - 1], caption.text[end:]
    ends_in_s = mention.noun.plural and noun.endswith("s")
    if last_word.text in caption.lexicon.file.spellings:
        return Edit(start, end, noun + ("'" if ends_in_s else POSSESSIVE))
    if caption.after(mention.stop - 1) == POSSESSIVE:
        return Edit(start, end + 2, noun + rest[0]) if ends_in_s else Edit(start, end, noun)
    closes_quote = any(mark in f" {caption.text[:start]}" for mark in (" '", "‘"))
    if rest[:1] in ("'", "’") and last_word.text.endswith("s") and not (closes_quote or ends_in_s):
        return Edit(start, end + 1, f"{noun}{rest[0]}s")
    return Edit(start, end, noun)


def _pronoun_edits(caption: Caption, style: Style) -> Iterator[Edit]:
    places = {pronoun.first for pronoun in caption.pronouns}
    for pronoun in caption.pronouns:
        start, end = caption.characters(pronoun)
        if caption.after(pronoun.first) == "or" and pronoun.first + 2 in places:  # "his or her"
            yield _drop(caption, Span(pronoun.first, pronoun.first + 2))
            continue
        # An animal is "it" in either style.
        column = Style.THESIS if pronoun.of_animal else style
        yield Edit(start, end, caption.lexicon.file.pronouns[pronoun.role].form(column))
        if pronoun.role == "subject" and column is Style.NATURAL:
            yield from verb_edits(caption, pronoun.first, plural_verb)


def verb_edits(caption: Caption, subject: int, conjugate: Callable[[str], str]) -> Iterator[Edit]:
    """Conjugate the verb after word `subject`, and those joined to it: "sits and eats"."""
    index = subject
    while verb := caption.after(index):
        index += 1
        if verb in _ADVERBS or (verb.endswith("ly") and verb not in _VERBS_IN_LY):
            continue
        if any(span.first == index for span in caption.mentions + caption.pairs):
            return  # a noun, which has an edit of its own
        word = caption.words[index]
        if verb == POSSESSIVE:
            yield Edit(word.start + 1, word.end, "re")
            return
        is_auxiliary = verb in ("is", "are", "was", "were", "has", "have", "had")
        if verb in caption.lexicon.function_words and not is_auxiliary:
            return
        yield Edit(word.start, word.end, conjugate(verb))
        if caption.after(index) != "and":
            return
        index += 1
