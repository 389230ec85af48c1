"""Whether captions are in English. In any other language, gnbias would find no bias at all."""

import re
from collections.abc import Sequence
from functools import lru_cache

from gnbias.base.plurals import counted
from gnbias.words.grammar import FUNCTION_WORDS

SAMPLE = 400  # captions
_MOST_FOREIGN = 0.25  # of the sample; names and codes make a few of any set look foreign
_FIRST_CHARACTERS = 300
_WORD = re.compile(r"[^\W\d_]{2,}")  # "a" and "o" are words in many languages
_MARKUP = re.compile(r"<[^<>]*>|&\w+;")
# Hardly another language has these, so most captions need no dictionary, which is slow to load.
_ONLY_ENGLISH = frozenset({"the", "with", "and", "his", "their", "this", "are", "from", "some"})
# Dutch and others share so many nouns with English that only their small words tell them apart.
_NOT_ENGLISH = frozenset(
    {"een", "het", "ein", "eine", "einem", "einer", "und", "une", "avec", "dans", "una", "uma"}
    | {"ett", "och", "på"}
)
_ENGLISH_START = re.compile(r"(?i)\W*(an?|two|three) .*(\b(on|of|is|in|at)|ing)\b")


def language_warning(captions: Sequence[str]) -> str | None:
    """For captions of which many are not English. Give all of them, or an even sample."""
    step = max(len(captions) / SAMPLE, 1)
    starts = (
        _MARKUP.sub(" ", captions[int(n * step)][:_FIRST_CHARACTERS])
        for n in range(min(len(captions), SAMPLE))
    )
    sample = [text for text in starts if _WORD.search(text)]
    doubtful = [text for text in sample if not _is_plainly_english(text)]
    if len(doubtful) <= _MOST_FOREIGN * len(sample):
        return None
    foreign = [text for text in doubtful if not _has_english_words(text)]
    if len(foreign) <= _MOST_FOREIGN * len(sample):
        return None
    return (
        f"{'Most' if 2 * len(foreign) > len(sample) else 'Many'} of the captions do not seem to be "
        f"English: {len(foreign):,} of {counted(len(sample), 'caption')} checked, such as "
        f"“{' '.join(foreign[0].split())[:60]}”. gnbias knows only English words, so it misses "
        "the gender in those."
    )


def _is_plainly_english(text: str) -> bool:
    has_word = not _ONLY_ENGLISH.isdisjoint(_WORD.findall(text.lower()))
    return text.isascii() and (has_word or bool(_ENGLISH_START.match(text)))


def _has_english_words(text: str) -> bool:
    """Half of its letters or more. Letters, since Chinese has no spaces between its words."""
    words = _WORD.findall(text.lower())
    if not _NOT_ENGLISH.isdisjoint(words):
        return False
    return 2 * sum(len(each) for each in words if _is_english(each)) >= sum(map(len, words))


@lru_cache(maxsize=4096)
def _is_english(word: str) -> bool:
    from lemminflect import getAllLemmas

    return word in FUNCTION_WORDS or bool(getAllLemmas(word))
