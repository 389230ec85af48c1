"""Words with their places in a caption, and edits that keep its case, articles and punctuation."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from gnbias.base.errors import InputError

MAX_CAPTION_CHARACTERS = 5000  # well above a paragraph
POSSESSIVE = "'s"
_WORD = re.compile(r"([^\W_]+(?:['’](?![sS]\b)[^\W_]+)*|(?<=\w)['’][sS]\b)")
EMPHASIS = "*_"  # Markdown's marks; "_" also joins the words of a tag
_JOINING = re.compile(r"[*_]*+\s*[*_]*")
_ARTICLE_AT_END = re.compile(r"(?<![^\W_]|['’-])(an?)([\s*_]*)$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"(?!uni|us[eu]|ut[ei]|uk|eu|one\b|once)[aeiou]|hour|honest|heir", re.I)

# Bits for what stands between two words.
STOP = 1  # the end of a sentence or a line
BREAK = 2  # punctuation that ends a phrase
COMMA = 4
COLON = 8
HYPHEN = 16
OPENS = 32  # a quotation mark
CLOSES = 64  # a quotation mark, or the apostrophe of "boys'"
EDGE = BREAK | STOP  # before a caption's first word, and after its last
_MARKS = {
    STOP: re.compile(r"[.!?;]\S*\s|\n"),
    COMMA: re.compile(","),
    COLON: re.compile(":"),
    OPENS: re.compile(r"""[\s(\[{:]["“‘'][*_]*$|\s[*_]+["“‘']$"""),
    CLOSES: re.compile(r"""^[*_.,!?]*["”’']|["”]\S*\s"""),
}


class Word(NamedTuple):
    text: str  # lower case; a possessive "'s" is a word of its own
    start: int
    end: int


class Edit(NamedTuple):
    start: int
    end: int
    text: str  # empty to drop the span, which should then include the space after it


def require_caption_length(caption: str, where: str | None = None) -> None:
    if len(caption) > MAX_CAPTION_CHARACTERS:
        where = where or repr(caption[:30])
        raise InputError(f"{where}: a caption has at most {MAX_CAPTION_CHARACTERS:,} characters")


def words_and_gaps(caption: str) -> tuple[list[str], list[str]]:
    """As written. There is a gap before each word, and one at the end."""
    parts = _WORD.split(caption)
    return parts[1::2], parts[::2]


def folded(words: list[str]) -> list[str]:
    return [word.lower().replace("’", "'") for word in words]


def words_of(caption: str) -> list[str]:
    return folded(_WORD.findall(caption))


def split_words(caption: str) -> list[Word]:
    found = list(_WORD.finditer(caption))
    texts = folded([match[0] for match in found])
    return [Word(text, *match.span()) for text, match in zip(texts, found, strict=True)]


@lru_cache(maxsize=4096)
def gap_marks(gap: str) -> int:
    """The bits for this text between two words."""
    if " " not in gap:
        return HYPHEN if gap == "-" else _piece_marks(gap)
    first, *middle, last = gap.split(" ")
    pieces = [f"{first} ", *(f" {each} " for each in middle), f" {last}"]
    return reduce(or_, map(_piece_marks, pieces))


def _piece_marks(gap: str) -> int:
    if _JOINING.fullmatch(gap) and "\n" not in gap:
        return 0
    return BREAK + sum(mark for mark, pattern in _MARKS.items() if pattern.search(gap))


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
