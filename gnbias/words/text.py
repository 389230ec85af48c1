"""Words with their places in a caption, and edits that keep its case, articles and punctuation."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from gnbias.base.errors import InputError

MAX_CAPTION_CHARACTERS = 5000  # well above a paragraph
POSSESSIVE = "'s"
_WORD = re.compile(r"(?<=\w)['’][sS]\b|[^\W_]+(?:['’](?![sS]\b)[^\W_]+)*")
EMPHASIS = "*_"  # Markdown's marks; "_" also joins the words of a tag
_JOINING = re.compile(r"[*_]*+\s*[*_]*")
_ARTICLE_AT_END = re.compile(r"(?<![^\W_]|['’-])(an?)([\s*_]*)$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"(?!uni|us[eu]|ut[ei]|uk|eu|one\b|once)[aeiou]|hour|honest|heir", re.I)
_SENTENCE_END = re.compile(r"[.!?;]\S*\s|\n")
_OPENING_QUOTE = re.compile(r"""[\s(\[{:]["“‘'][*_]*$|\s[*_]+["“‘']$""")
_CLOSING_QUOTE = re.compile(r"""^[*_.,!?]*["”’']|["”]\S*\s""")

# Bits for what stands before a word, and for its case.
BREAK = 1  # punctuation that ends a phrase
STOP = 2  # the end of a sentence or a line
COMMA = 4
COLON = 8
HYPHEN = 16
OPENS = 32  # a quotation mark
CLOSES = 64  # a quotation mark, or the apostrophe of "boys'"
CAPITAL = 128
EDGE = BREAK | STOP  # before a caption's first word, and after its last


class Word(NamedTuple):
    text: str  # lower case; a possessive "'s" is a word of its own
    start: int
    end: int


class Edit(NamedTuple):
    start: int
    end: int
    text: str  # empty to drop the span, which should then include the space after it


def require_caption_length(caption: str, where: str) -> None:
    if len(caption) > MAX_CAPTION_CHARACTERS:
        raise InputError(f"{where}: a caption has at most {MAX_CAPTION_CHARACTERS:,} characters")


def split_words(caption: str) -> list[Word]:
    return [
        Word(match[0].lower().replace("’", "'"), *match.span()) for match in _WORD.finditer(caption)
    ]


def words_of(caption: str) -> list[str]:
    """The texts of `split_words`, without the cost of their places."""
    return [word.lower() for word in _WORD.findall(caption.replace("’", "'"))]


@lru_cache(maxsize=4096)
def gap_marks(gap: str) -> int:
    """The bits for this text between two words."""
    if " " not in gap:
        return HYPHEN if gap == "-" else _piece_marks(gap)
    # Piece by piece, so that a corpus, which is cut at spaces, finds the same.
    first, *middle, last = gap.split(" ")
    pieces = [f"{first} ", *(f" {each} " for each in middle), f" {last}"]
    return reduce(or_, map(_piece_marks, pieces))


def _piece_marks(gap: str) -> int:
    if _JOINING.fullmatch(gap) and "\n" not in gap:
        return 0
    return (
        BREAK
        | STOP * bool(_SENTENCE_END.search(gap))
        | COMMA * ("," in gap)
        | COLON * (":" in gap)
        | OPENS * bool(_OPENING_QUOTE.search(gap))
        | CLOSES * bool(_CLOSING_QUOTE.search(gap))
    )


def case_mark(written: str) -> int:
    return CAPITAL * (written[0].isupper() and not written[1:2].isupper())


def article_for(text: str) -> str:
    return "an" if _VOWEL_SOUND.match(text) else "a"


def apply_edits(caption: str, edits: Iterable[Edit]) -> str:
    """Make edits that do not overlap. Each takes the case of what it replaces."""
    shouting = caption.isupper()
    for start, end, text in sorted(set(edits), reverse=True):
        before, old, after = caption[:start], caption[start:end], caption[end:]
        if shouting or (old.isupper() and len(old) > 1 and text):
            text = text.upper()
        elif old[:1].isupper() and text:
            text = _capitalised(text)
        elif not text and old.lstrip(EMPHASIS)[:1].isupper() and _begins_sentence(before):
            after = _capitalised(after)
        caption = _agree_article(before, text + after, shouting) + text + after
    return caption


def _capitalised(text: str) -> str:
    return re.sub(r"^[*_]*.", lambda start: start[0].upper(), text)


def _begins_sentence(before: str) -> bool:
    return not before.rstrip(f"{EMPHASIS} ")[-1:].isalnum()


def _agree_article(before: str, following: str, shouting: bool) -> str:
    match = _ARTICLE_AT_END.search(before, max(len(before) - 20, 0))
    if not match or not following.lstrip(f"{EMPHASIS} ")[:1].isalnum():
        return before
    ending = article_for(following.lstrip(f"{EMPHASIS} "))[1:]
    return before[: match.start() + 1] + (ending.upper() if shouting else ending) + match[2]
