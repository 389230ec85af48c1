"""Take gender out of a caption (thesis 4.1)."""

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.parse import Caption
from gnbias.words.rewrite import Rewriting, Rewritten
from gnbias.words.text import MAX_CAPTION_CHARACTERS, split_words


def neutralize(text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None) -> str:
    """The caption with no word that gives a person a gender. All else stays as it was typed."""
    return neutralized(text, style=style, lexicon=lexicon).text


def neutralized(
    text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None
) -> Rewritten:
    """The same, with what had to be left. An animal's "his" becomes "its"."""
    lexicon = lexicon or Lexicon.read()
    # A changed word can change how its neighbours are read, so go on until nothing changes.
    while True:
        caption = Caption(text, lexicon)
        neutral = dict.fromkeys(range(len(caption.chains)), Label.INDETERMINATE)
        rewriting = Rewriting(caption, neutral, Style(style))
        rewriting.make_animals_it()
        result = rewriting.result()
        is_final = result.text == text or len(result.text) > MAX_CAPTION_CHARACTERS
        if is_final or not _may_be_gendered(result.text, lexicon):
            return result
        text = result.text


def _may_be_gendered(text: str, lexicon: Lexicon) -> bool:
    return not lexicon.gendered_words.isdisjoint(word.text for word in split_words(text))
