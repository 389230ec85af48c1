"""Change a pronoun together with the verb that agrees with it."""

from collections.abc import Callable, Iterator

from gnbias.words.parse import Caption
from gnbias.words.text import POSSESSIVE, Edit

_ADVERBS = ("also", "still", "just", "then", "now", "always", "never")
_VERBS_IN_LY = ("fly", "apply", "rally", "reply", "supply")


def verb_edits(caption: Caption, subject: int, conjugate: Callable[[str], str]) -> Iterator[Edit]:
    """Conjugate the verb after word `subject`, and those joined to it: "sits and eats"."""
    index = subject
    while verb := caption.after(index):
        index += 1
        if verb in _ADVERBS or (verb.endswith("ly") and verb not in _VERBS_IN_LY):
            continue
        if any(span.first == index for span in caption.mentions + caption.pairs):
            return  # a noun, which has an edit of its own
        word = caption.words[index]
        if verb == POSSESSIVE:
            yield Edit(word.start + 1, word.end, "re")
            return
        is_auxiliary = verb in ("is", "are", "was", "were", "has", "have", "had")
        if verb in caption.lexicon.function_words and not is_auxiliary:
            return
        yield Edit(word.start, word.end, conjugate(verb))
        if caption.after(index) != "and":
            return
        index += 1
