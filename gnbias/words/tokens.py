"""Captions as the captioners read and write them: lower case, with no punctuation."""

from collections.abc import Iterable

from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption
from gnbias.words.text import POSSESSIVE


def tokenize(text: str, lexicon: Lexicon) -> list[str]:
    """Words, but a phrase such as "man made" is one token, so that "man" need not be one."""
    caption = Caption(text, lexicon)
    tokens = [word.text for word in caption.words]
    for span in reversed(caption.set_phrases):
        tokens[span.first : span.stop] = [detokenize(caption.phrase(span))]
    return tokens


def detokenize(tokens: Iterable[str]) -> str:
    return " ".join(tokens).replace(f" {POSSESSIVE}", POSSESSIVE)
