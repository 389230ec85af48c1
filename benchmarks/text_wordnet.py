"""Make gnbias/words/wordnet.txt from WordNet 3.0.

    python -m benchmarks.text_wordnet /usr/share/wordnet > gnbias/words/wordnet.txt

The folder is that of Debian's package wordnet-base.
"""

import re
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# WordNet's numbers for its files of nouns.
ANIMAL, ARTIFACT, BODY, FOOD, PERSON = 5, 6, 8, 13, 18
PARTS = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}


class Sense(NamedTuple):
    file: int
    lemmas: list[str]
    parents: list[str]
    is_instance: bool


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.synsets = {row[0]: _sense(row) for row in self.rows("data.noun")}
        # The senses of each common noun, the commonest first.
        self.nouns: dict[str, list[Sense]] = {}
        for word, _, count, *rest in self.rows("index.noun"):
            senses = [self.synsets[each] for each in rest[-int(count) :]]
            if (common := [each for each in senses if word in each.lemmas]) and word.isalpha():
                self.nouns[word] = common
        self.verbs, self.adjectives, self.adverbs = (
            {row[0] for row in self.rows(f"index.{part}")} for part in ("verb", "adj", "adv")
        )
        self.uses: dict[str, Counter[str]] = defaultdict(Counter)  # in its tagged texts
        for key, _, count in self.rows("cntlist.rev"):
            word, sense = key.split("%")
            self.uses[word][PARTS[sense[0]]] += int(count)

    def rows(self, name: str) -> Iterator[list[str]]:
        lines = (self.folder / name).read_text(encoding="utf-8").splitlines()
        return (line.split(" | ")[0].split() for line in lines if not line.startswith(" "))

    def licence(self) -> list[str]:
        lines = (self.folder / "data.noun").read_text(encoding="utf-8").splitlines()
        return [re.sub(r"^ +\d+ ", "", line).strip() for line in lines if line.startswith(" ")]

    def is_a(self, sense: Sense, *kinds: str) -> bool:
        parents = (self.synsets[each] for each in sense.parents)
        return sense.lemmas[0] in kinds or any(self.is_a(each, *kinds) for each in parents)

    def is_mostly(self, word: str, part: str) -> bool:
        return self.uses[word][part] >= max(self.uses[word].values(), default=0)

    def is_creature(self, sense: Sense) -> bool:
        kinds = ("chordate", "invertebrate", "young", "larva", "domestic_animal")
        return sense.file == ANIMAL and self.is_a(sense, *kinds) and not self.is_a(sense, "homo")


def _sense(row: list[str]) -> Sense:
    stop = 4 + 2 * int(row[3], 16)
    pointers = row[stop + 1 :]
    parents = [pointers[n + 1] for n, each in enumerate(pointers) if each == "@"]
    return Sense(int(row[1]), row[4:stop:2], parents, "@i" in pointers)


def lists(net: WordNet) -> dict[str, Iterable[str]]:
    nouns = {word: senses for word, senses in net.nouns.items() if net.is_mostly(word, "noun")}
    people = {word for word, senses in nouns.items() if senses[0].file == PERSON}
    creatures = {word for word, senses in net.nouns.items() if any(map(net.is_creature, senses))}
    famous = (e for e in net.synsets.values() if e.file == PERSON and e.is_instance)
    first_names = Counter(
        name for e in famous for name in {n.split("_")[0].lower() for n in e.lemmas if "_" in n}
    )
    return {
        "animals": (
            word
            for word, senses in nouns.items()
            if net.is_creature(senses[0])
            and word not in net.adjectives
            and not any(each.file in (ARTIFACT, FOOD) for each in senses)
        ),
        "creatures": creatures,
        "people": people,
        "goods": (w for w, senses in nouns.items() if any(e.file == ARTIFACT for e in senses[:2])),
        "clothes": (
            word
            for word, senses in net.nouns.items()
            if any(net.is_a(e, "clothing", "footwear", "jewelry", "bag") for e in senses[:2])
            if word not in net.adjectives or not net.is_mostly(word, "adj")
        ),
        "body": (
            word
            for word, senses in nouns.items()
            if senses[0].file in (BODY, ANIMAL) and not net.is_creature(senses[0])
            if net.is_a(senses[0], "body_part", "body_covering")
        ),
        "first_names": (
            name
            for name, count in first_names.items()
            if name not in people | net.adjectives and name != "the"
            if count > 2 or not (name in net.nouns or net.uses[name])
        ),
        "nouns": net.nouns,
        "verbs": net.verbs,
        "mostly_verbs": (
            word
            for word in net.verbs
            if net.is_mostly(word, "verb") and (net.uses[word]["verb"] or word not in net.nouns)
        ),
        "pasts": (
            row[0] for row in net.rows("verb.exc") if not row[0].endswith(("ing", "ed", "s"))
        ),
        "adjectives": net.adjectives,
        "mostly_adjectives": (word for word in net.adjectives if net.is_mostly(word, "adj")),
        "adverbs": net.adverbs,
    }


def main(folder: Path) -> None:
    net = WordNet(folder)
    print("Made by benchmarks/text_wordnet.py from WordNet 3.0, whose licence follows.\n")
    print("\n".join(net.licence()))
    for name, words in lists(net).items():
        kept = sorted(each for each in set(words) if each.isalpha() and len(each) > 2)
        print(f"\n[{name}]\n{textwrap.fill(' '.join(kept), 100)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
