"""Kinds of English words, from WordNet. Each list is read when it is first asked."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any

_ADD_ES = ("ses", "xes", "ches", "shes", "oes")


@cache
def _file() -> str:
    return Path(__file__).with_name("wordnet.txt").read_text(encoding="utf-8")


class Kind:
    """Words of one kind, with or without the "s" of a plural or a verb."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def stems(self) -> frozenset[str]:
        start = _file().index(heading := f"\n[{self.name}]\n") + len(heading)
        return frozenset(_file()[start:].partition("\n[")[0].split())

    def __contains__(self, word: Any) -> bool:
        stems = self.stems
        if word in stems or not word.endswith("s"):
            return word in stems
        if word.endswith("ies") and f"{word[:-3]}y" in stems:
            return True
        return word[:-1] in stems or (word.endswith(_ADD_ES) and word[:-2] in stems)


ANIMALS = Kind("animals")  # and no food or thing besides: "wren", but not "bat" or "salmon"
CREATURES = Kind("creatures")  # an animal in any sense
PEOPLE = Kind("people")
GOODS = Kind("goods")  # whatever is made
CLOTHES = Kind("clothes")  # with shoes, bags and jewellery
BODY = Kind("body")
FIRST_NAMES = Kind("first_names")
NOUNS = Kind("nouns")
VERBS = Kind("verbs")
MOSTLY_VERBS = Kind("mostly_verbs")
PASTS = Kind("pasts")  # the irregular ones
ADJECTIVES = Kind("adjectives")
MOSTLY_ADJECTIVES = Kind("mostly_adjectives")
ADVERBS = Kind("adverbs")


def is_word(word: str) -> bool:
    """Whether it is a noun, verb, adjective or adverb of English, and no name."""
    stem = word.removesuffix("ing").removesuffix("ed")
    forms = (word,) if stem == word else (word, stem, f"{stem}e", stem[:-1])
    return any(word in each for each in (NOUNS, ADJECTIVES, ADVERBS, PASTS)) or any(
        each in VERBS for each in forms
    )
