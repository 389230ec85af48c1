"""Take gender out of a caption (thesis 4.1)."""

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.parse import Caption
from gnbias.words.rewrite import Rewriting, Rewritten
from gnbias.words.text import MAX_CAPTION_CHARACTERS, require_caption_length, words_of


def neutralize(text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None) -> str:
    """The caption with no word that gives a person a gender. All else stays as it was typed."""
    return neutralized(text, style=style, lexicon=lexicon).text


def neutralized(
    text: str, *, style: Style = Style.NATURAL, lexicon: Lexicon | None = None
) -> Rewritten:
    """The same, with what had to be left. An animal's "his" becomes "its"."""
    lexicon, style = lexicon or Lexicon.read(), Style(style)
    require_caption_length(text)
    result = Rewritten(text, {})
    # A changed word can change how its neighbours are read, so go on until nothing changes.
    while not lexicon.gendered_words.isdisjoint(words_of(text)):
        caption = Caption(text, lexicon)
        neutral = dict.fromkeys(range(len(caption.chains)), Label.INDETERMINATE)
        rewriting = Rewriting(caption, neutral, style)
        rewriting.make_animals_it()
        result = rewriting.result()
        if result.text == text or len(result.text) > MAX_CAPTION_CHARACTERS:
            break
        text = result.text
    return result
