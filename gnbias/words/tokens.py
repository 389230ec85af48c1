"""Captions as the captioners read and write them: lower case, with no punctuation."""

from collections.abc import Iterable
from itertools import pairwise

from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption
from gnbias.words.text import POSSESSIVE, article_for


def tokenize(text: str, lexicon: Lexicon) -> list[str]:
    """Words, but a phrase such as "man made" is one token, so that "man" need not be one."""
    caption = Caption(text, lexicon)
    tokens: list[str] = []
    joins_next = False
    for at, term in enumerate(caption.texts):
        if joins_next:
            tokens[-1] += f" {term}"
        elif term in lexicon.not_about_gender:
            tokens.append(detokenize([term]))
        else:
            tokens += term.split()
        use = caption.uses.get(at)
        joins_next = use == "set_phrase" or (
            use == "of_animal" and term in lexicon.gendered and caption.after(at, lexicon.animals)
        )
    return tokens


def detokenize(tokens: Iterable[str]) -> str:
    return " ".join(tokens).replace(f" {POSSESSIVE}", POSSESSIVE)


def with_right_articles(tokens: list[str]) -> list[str]:
    return [
        article_for(following) if token in ("a", "an") else token
        for token, following in pairwise(tokens)
    ] + tokens[-1:]
