"""The noun that a mention gets, and the edits that put it in or take words out."""

import re
from collections.abc import Mapping

from gnbias.base.labels import GENDERS, Label
from gnbias.words.chains import Chain
from gnbias.words.lexicon import Lexicon, NounRow, Style, inflect
from gnbias.words.mentions import NOUNS
from gnbias.words.parse import Caption
from gnbias.words.text import EMPHASIS, POSSESSIVE, Edit

NEUTRAL = Label.INDETERMINATE


class Wording:
    """A caption, and the labels that some of its referents are to get instead of their own."""

    def __init__(self, caption: Caption, wanted: Mapping[Chain, Label], style: Style) -> None:
        self.caption, self.lexicon = caption, caption.lexicon
        self.wanted, self.style = wanted, style

    def changes(self, at: int) -> bool:
        """Whether this word for a person is to be replaced or dropped."""
        label, noun = self.wanted.get(self.caption.chain_at[at]), self.caption.texts[at]
        gender = self.lexicon.meanings[noun].gender
        if label is None or label is gender:
            return False
        if gender in GENDERS:
            return True
        is_neutral = self.caption.chain_at[at].label is NEUTRAL
        return is_neutral and self.caption.uses[at] in NOUNS and self.takes_gender(at)

    def takes_gender(self, at: int) -> bool:
        """Whether this neutral noun has gendered forms. "Skier" has none."""
        term = self.caption.texts[at]
        row = self.lexicon.noun_of[term].row
        if row is None or not row.inject:
            return False
        return self.style is Style.NATURAL or term in row.neutral_in(self.style).split("/")

    def entry(self, at: int) -> str:
        """The "one/many" that this noun becomes, or stays."""
        term = self.caption.texts[at]
        row = self.lexicon.noun_of[term].row
        if row is None:
            return term
        if not self.changes(at):
            own = (row.neutral, row.thesis or "", *row.male, *row.female)
            return next((each for each in own if term in each.split("/")), term)
        label = self.wanted[self.caption.chain_at[at]]
        if label is NEUTRAL:
            return row.neutral_in(self.style)
        return counterpart(self.lexicon, term, label)

    def noun(self, at: int) -> str:
        return inflect(self.entry(at), self.caption.mentions[at].plural)

    def adult(self, at: int) -> str | None:
        """ "Adult" for "man", for places where "person" would say nothing."""
        term, adults = self.caption.texts[at], self.lexicon.noun_of.get("adult")
        fits = term in self.lexicon.gendered and term not in self.lexicon.adjectives
        if not (fits and adults and adults.row and self.entry(at) == self.lexicon.anyone):
            return None
        others = (each for each in self.caption.sentence(at) if each in self.caption.chain_at)
        if any(self.caption.at(e, self.lexicon.gendered) and not self.changes(e) for e in others):
            return None  # "a man and an adult" would be odd
        return adults.row.neutral if self.style is Style.NATURAL else None


def counterpart(lexicon: Lexicon, term: str, label: Label) -> str:
    """The entry of this gender for a noun: "aunt" for "uncle", and "batter" for "batsman"."""
    row = lexicon.noun_of[term].row
    assert row is not None
    if row.thesis and not row.inject:  # "guy" is an everyday word, and "gal" is not
        row = _neutral_row(lexicon, row)
    entries = row.gendered(label)
    if term in lexicon.adjectives or term.removesuffix("s") in lexicon.adjectives:
        adjectives = [each for each in entries if inflect(each, False) in lexicon.adjectives]
        entries = entries if term in lexicon.looks else adjectives or entries
    own = row.female if label is Label.MALE else row.male
    if not row.inject and len(own) == len(entries):
        return next(
            (new for old, new in zip(own, entries, strict=True) if term in old.split("/")),
            entries[0],
        )
    return entries[0] if entries else row.neutral


def _neutral_row(lexicon: Lexicon, row: NounRow) -> NounRow:
    return lexicon.noun_of[inflect(row.neutral, False).replace("-", " ")].row or row


def replace_noun(caption: Caption, at: int, noun: str, *, first: int | None = None) -> Edit:
    """Put `noun` in this one's place, or from `first` on, with the possessive ending it needs."""
    start, end = caption.characters(at if first is None else first, at)
    term, rest = caption.texts[at], caption.text[end:]
    ends_in_s = (caption.mentions[at].plural or first is not None) and noun.endswith("s")
    if term in caption.lexicon.bare_possessives:
        return Edit(start, end, noun + ("'" if ends_in_s else POSSESSIVE))
    if caption.after(at, (POSSESSIVE,)) and rest[0] in "'’":
        return Edit(start, end + 2, noun + rest[0]) if ends_in_s else Edit(start, end, noun)
    closes_quote = any(mark in f" {caption.text[:start]}" for mark in (" '", "‘"))
    if rest[:1] in ("'", "’") and term.endswith("s") and not (closes_quote or ends_in_s):
        return Edit(start, end + 1, f"{noun}{rest[0]}s")
    return Edit(start, end, noun)


def drop(caption: Caption, first: int, last: int) -> Edit:
    """Take out terms that another follows, and leave Markdown's marks in pairs."""
    text, (start, end) = caption.text, caption.characters(first, last)
    gap = caption.gap(last + 1)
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


def balanced(caption: Caption, edit: Edit) -> Edit:
    """An edit of several words, which gives back any Markdown mark that it would leave single."""
    text, (start, end, new) = caption.text, edit
    marks = re.findall(r"\*+|(?<!\w)_+|_+(?!\w)", text[start:end])
    if len(marks) % 2 == 0:
        return edit
    is_open = len(re.findall(r"\*+|(?<!\w)_+|_+(?!\w)", text[:start])) % 2
    return Edit(start, end, new + marks[0] if is_open else marks[-1] + new)


def is_describer(caption: Caption, at: int) -> bool:
    return at in caption.chain_at and caption.uses[at] in ("of_noun", "of_part")
