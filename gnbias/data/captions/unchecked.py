"""Text that may hold a gender, and cannot be read as one caption."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gnbias.data.ids import ImageId
from gnbias.words.lexicon import Lexicon
from gnbias.words.text import MAX_CAPTION_CHARACTERS, split_words

if TYPE_CHECKING:  # it brings Pillow, and every command imports this file
    from gnbias.data.sample import Sample

TOO_LONG = f"it has more than {MAX_CAPTION_CHARACTERS:,} characters"
IN_PROMPT = "it has a gendered word before a chat marker, such as 'ASSISTANT:'"
# As much as fits: all that is left, or up to a sentence's end, or up to a space.
_PIECE = re.compile(
    "|".join(
        rf".{{1,{MAX_CAPTION_CHARACTERS}}}{end}" for end in (r"\Z", r"(?<=[.!?]\s)", r"(?<=\s)", "")
    ),
    re.DOTALL,
)


class Unchecked(NamedTuple):
    image_id: ImageId
    text: str
    cause: str


def unchecked(sample: "Sample", lexicon: Lexicon) -> list[Unchecked]:
    """Nothing tells a prompt from a caption that holds a chat marker, so both are listed."""
    long = [each for each in sample.captions if len(each) > MAX_CAPTION_CHARACTERS]
    gendered = [
        each
        for each in sample.prompts
        if any(word.text in lexicon.gendered_words for word in split_words(each))
    ]
    return [
        *(Unchecked(sample.id, each, TOO_LONG) for each in long),
        *(Unchecked(sample.id, each, IN_PROMPT) for each in gendered),
    ]


def all_neutral(text: str, reword: Callable[[str], str]) -> str:
    """A text of any length, reworded in pieces that are short enough."""
    return "".join(map(reword, _PIECE.findall(text)))
