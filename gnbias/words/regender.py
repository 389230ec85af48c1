"""Correct a caption about one person, whose label is known."""

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.parse import Caption
from gnbias.words.rewrite import Rewriting


def regender(text: str, label: Label, *, lexicon: Lexicon | None = None) -> str:
    """Correct a caption that gives one person another gender than `label`; leave any other."""
    caption = Caption(text, lexicon or Lexicon.read())
    if caption.names_several or caption.genders <= {label}:
        return text
    return Rewriting(caption, {0: label}, Style.NATURAL).result().text
