"""Take gender out of a caption (thesis 4.1)."""

from collections.abc import Iterator

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style, inflect
from gnbias.words.parse import Caption, Mention
from gnbias.words.pronouns import verb_edits
from gnbias.words.text import POSSESSIVE, Edit, apply_edits, plural_verb


def neutralize(text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None) -> str:
    """The caption with no word that gives a person a gender. All else stays as it was typed."""
    caption, style = Caption(text, lexicon or Lexicon.read()), Style(style)
    edits = [
        _noun_edit(caption, mention, style)
        for mention in caption.mentions
        if mention.noun.gender is not Label.INDETERMINATE
    ]
    edits += [
        Edit(*caption.characters(pair), caption.lexicon.pairs[caption.phrase(pair)])
        for pair in caption.pairs
    ]
    return apply_edits(text, [*edits, *_pronoun_edits(caption, style)])


def _noun_edit(caption: Caption, mention: Mention, style: Style) -> Edit:
    if mention.describes_next:
        joins_another = caption.after(mention.stop - 1) in ("and", "or")
        kept = caption.words[mention.stop + joins_another]
        return Edit(caption.words[mention.first].start, kept.start, "")
    assert mention.noun.row is not None
    neutral = inflect(mention.noun.row.neutral_in(style), mention.noun.plural)
    return replace_noun(caption, mention, neutral)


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
            yield Edit(start, caption.words[pronoun.first + 2].start, "")
            continue
        # An animal is "it" in either style.
        column = Style.THESIS if pronoun.of_animal else style
        yield Edit(start, end, caption.lexicon.file.pronouns[pronoun.role].form(column))
        if pronoun.role == "subject" and column is Style.NATURAL:
            yield from verb_edits(caption, pronoun.first, plural_verb)
