"""Whether captions are in English. In any other language, gnbias would find no bias at all."""

import re
from collections.abc import Sequence
from functools import lru_cache

from gnbias.base.plurals import counted
from gnbias.words import wordnet
from gnbias.words.grammar import FUNCTION_WORDS
from gnbias.words.lexicon import Lexicon

SAMPLE = 400  # captions
_MOST_FOREIGN = 0.25  # of the sample; names and codes make a few of any set look foreign
_FIRST_CHARACTERS = 300
_WORD = re.compile(r"[^\W\d_]{2,}")  # "a" and "o" are words in many languages
_NOT_WORDS = re.compile(r"<[^<>]*>|&#?\w+;|[!-~]*[/@#\d][!-~]*|['’]\w{1,2}\b")
# Hardly another language has these, so most captions need no dictionary. "The" begins names.
_ONLY_ENGLISH = frozenset({"the", "with", "and", "his", "their", "this", "from", "some", "she"})
_PLAINLY_ENGLISH = re.compile(
    r"^\W*(an?|two|three) .*(\b(on|of|is|in|at)|ing)\b"
    r"|(?<![^\W\d_])(wom[ae]n|girl|guy|lady|ladie|people|\dboy)s?(?![^\W_])"
)
_LAST_LATIN = "ɏ"
# The log odds that another language needs over English. Each English word raises them.
_LEAD, _LEAD_FOR_A_WORD = 2, 2


def is_english(text: str) -> bool:
    """In doubt it is: names, tags and codes belong to no language."""
    start = text[:_FIRST_CHARACTERS]
    if not _ONLY_ENGLISH.isdisjoint(start.split()) or _PLAINLY_ENGLISH.search(start.lower()):
        return True
    words = _WORD.findall(_NOT_WORDS.sub(" ", start))
    unknown = [each for each in words if not _is_known(each.lower())]
    # Letters are counted, since Chinese has no spaces between its words.
    if 2 * sum(len(each) for each in unknown if max(each) > _LAST_LATIN) > sum(map(len, words)):
        return False
    # Names are in no dictionary either, and mislead the model.
    if len(words) < 3 or 5 * len(unknown) < len(words) or not any(map(str.islower, unknown)):
        return True
    from py3langid import rank  # here, since it takes a second to load

    scores = dict(rank(" ".join(words)))
    known = sum(len(each) > 3 and each not in unknown for each in words)
    return bool(max(scores.values()) - scores["en"] < _LEAD + _LEAD_FOR_A_WORD * known)


@lru_cache(maxsize=2**16)
def _is_known(word: str) -> bool:
    return word in FUNCTION_WORDS or word in Lexicon.read().person_words or wordnet.is_word(word)


def language_warning(captions: Sequence[str]) -> str | None:
    """For captions of which many are not English. Give all of them, or an even sample."""
    step = max(len(captions) / SAMPLE, 1)
    chosen = (captions[int(n * step)] for n in range(min(len(captions), SAMPLE)))
    sample = [text for text in chosen if _WORD.search(text)]
    foreign = [text for text in sample if not is_english(text)]
    if len(foreign) <= _MOST_FOREIGN * len(sample):
        return None
    return (
        f"{'Most' if 2 * len(foreign) > len(sample) else 'Many'} of the captions do not seem to be "
        f"English: {len(foreign):,} of {counted(len(sample), 'caption')} checked, such as "
        f"“{' '.join(foreign[0].split())[:60]}”. gnbias knows only English words, so it misses "
        "the gender in those."
    )
