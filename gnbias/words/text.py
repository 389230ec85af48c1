"""Words with their places in a caption, and edits that keep its case, articles and punctuation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gnbias.base.errors import InputError

MAX_CAPTION_CHARACTERS = 5000  # well above a paragraph; the rules slow down with its square
POSSESSIVE = "'s"
_WORD = re.compile(r"(?<=\w)['’][sS]\b|[^\W_]+(?:['’](?![sS]\b)[^\W_]+)*")
EMPHASIS = "*_"  # Markdown's marks; "_" also joins the words of a tag
_JOINING = re.compile(r"-|[*_]*+\s*[*_]*")
_ARTICLE_AT_END = re.compile(r"(?<![^\W_]|['’-])(an?)([\s*_]*)$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"(?!uni|us[eu]|ut[ei]|uk|eu|one\b|once)[aeiou]|hour|honest|heir", re.I)
_IRREGULAR_VERBS = {
    "is": "are", "was": "were", "has": "have", "does": "do", "goes": "go", "isn't": "aren't",
    "wasn't": "weren't", "hasn't": "haven't", "doesn't": "don't", "lies": "lie", "ties": "tie",
    "focuses": "focus", "skis": "ski",
}  # fmt: skip
_UNINFLECTED_VERBS = re.compile(
    r"(can|could|will|would|may|might|must|should|had|did|got|sat|made|took|went|held|fell|rode"
    r"|ate|stood|threw|caught|found|\w\w+[^e]ed|\w\w+ing)(n't|'t)?"
)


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


def joins(gap: str) -> bool:
    """Whether two words with this between them are in one phrase."""
    return gap == " " or bool(_JOINING.fullmatch(gap))


def article_for(text: str) -> str:
    return "an" if _VOWEL_SOUND.match(text) else "a"


def apply_edits(caption: str, edits: Iterable[Edit]) -> str:
    """Make edits that do not overlap. Each takes the case of what it replaces."""
    shouting = caption.isupper()
    for start, end, text in sorted(edits, reverse=True):
        before, old, after = caption[:start], caption[start:end], caption[end:]
        if shouting or (old.isupper() and len(old) > 1 and text):
            text = text.upper()
        elif old[:1].isupper() and text:
            text = text[0].upper() + text[1:]
        elif old.lstrip(EMPHASIS)[:1].isupper() and not before.strip(EMPHASIS).strip():
            after = re.sub(r"^[*_]*.", lambda start: start[0].upper(), after)
        caption = _agree_article(before, text + after, shouting) + text + after
    return caption


def _agree_article(before: str, following: str, shouting: bool) -> str:
    match = _ARTICLE_AT_END.search(before)
    if not match:
        return before
    ending = article_for(following.lstrip(f"{EMPHASIS} "))[1:]
    return before[: match.start() + 1] + (ending.upper() if shouting else ending) + match[2]


def plural_verb(verb: str) -> str:
    """The form after "they" of a verb that followed "he"."""
    if verb in _IRREGULAR_VERBS:
        return _IRREGULAR_VERBS[verb]
    if verb.endswith("ies"):
        return verb[:-3] + "y"
    if verb.endswith(("sses", "shes", "ches", "xes", "zzes")):
        return verb[:-2]
    return verb[:-1] if verb.endswith("s") and not verb.endswith("ss") else verb


def singular_verb(verb: str) -> str:
    """The form after "he" of a verb that followed "they"."""
    for singular, plural in _IRREGULAR_VERBS.items():
        if verb == plural:
            return singular
    if _UNINFLECTED_VERBS.fullmatch(verb):
        return verb
    if re.search("[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z")) else "s")
