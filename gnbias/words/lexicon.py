"""The lexicon file, checked and indexed for look-up."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from gnbias.base.errors import NewerFormatError
from gnbias.base.labels import Label
from gnbias.base.settings import Settings, read_toml
from gnbias.words.text import split_words

FORMAT = 1
DEFAULT_LEXICON = Path(__file__).with_name("lexicon.toml")

Phrase = tuple[str, ...]
PronounRole = Literal["subject", "object", "possessive", "independent", "reflexive"]
_Entry = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\w[^/]*(/\w[^/]*)?$")]


class Style(StrEnum):
    NATURAL = "natural"
    THESIS = "thesis"


def inflect(entry: str, plural: bool) -> str:
    """One side of "one/many"."""
    return entry.split("/")[-1 if plural else 0]


class NounRow(Settings):
    neutral: _Entry
    thesis: _Entry | None = None
    male: list[_Entry] = []
    female: list[_Entry] = []
    inject: bool = False
    young: bool = False

    @model_validator(mode="after")
    def _can_inject(self) -> Self:
        if self.inject and not (self.male and self.female):
            raise ValueError("inject needs both a male and a female noun")
        return self

    def neutral_in(self, style: Style) -> str:
        return self.thesis if style is Style.THESIS and self.thesis else self.neutral

    def gendered(self, gender: Label) -> list[str]:
        return self.male if gender is Label.MALE else self.female


class PronounRow(Settings):
    male: _Entry
    female: _Entry
    natural: _Entry
    thesis: _Entry

    def form(self, column: Label | Style) -> str:
        return str(getattr(self, column.value))


class LexiconFile(Settings):
    format: int
    nouns: list[NounRow]
    pronouns: dict[PronounRole, PronounRow]
    people: list[_Entry] = []
    young_people: list[_Entry] = []
    collectives: list[_Entry] = []
    adjectives: list[_Entry] = []
    described_nouns: list[_Entry] = []
    not_about_gender: list[_Entry] = []
    not_before_an_object: list[_Entry] = []
    not_people: list[_Entry] = []
    animals: list[_Entry] = []
    also_animals: list[_Entry] = []
    also_verbs: list[_Entry] = []
    modifiers: list[_Entry] = []
    function_words: list[_Entry] = []
    articles: list[_Entry] = []
    ing_nouns: list[_Entry] = []
    groups: list[_Entry] = []
    counts: dict[_Entry, int] = {}
    pairs: dict[_Entry, _Entry] = {}
    spellings: dict[_Entry, _Entry] = {}


@dataclass(frozen=True)
class Noun:
    """What a phrase for people means."""

    plural: bool
    gender: Label = Label.INDETERMINATE
    row: NounRow | None = None
    young: bool = False


class Lexicon:
    def __init__(self, file: LexiconFile) -> None:
        self.file = file
        self.nouns = _index_nouns(file)
        self.animal_is_plural = dict(form for entry in file.animals for form in _forms(entry))
        self.not_about_gender = _phrases(file.not_about_gender)
        self.not_before_an_object = _phrases(file.not_before_an_object)
        self.not_people = _phrases(file.not_people)
        self.also_animals = _phrases(file.also_animals)
        self.groups = _phrases(file.groups)
        self.counts = {_phrase(text): count for text, count in file.counts.items()}
        self.pairs = {_phrase(text): neutral for text, neutral in file.pairs.items()}
        self.function_words = frozenset(file.function_words)
        self.modifiers = frozenset(file.modifiers)
        self.pronoun_genders = {
            row.form(gender): gender
            for row in file.pronouns.values()
            for gender in (Label.MALE, Label.FEMALE)
        }
        self.phrases = frozenset((pronoun,) for pronoun in self.pronoun_genders).union(
            self.nouns, self.animal_is_plural, self.not_about_gender, self.not_people, self.pairs
        )
        # The length of the longest phrase that each word begins.
        self.first_words = {phrase[0]: len(phrase) for phrase in sorted(self.phrases, key=len)}

    @classmethod
    def read(cls, path: Path | None = None) -> "Lexicon":
        """The lexicon in this TOML file, or the default one."""
        return cls.from_values(read_toml(path), path) if path else _default()

    @classmethod
    def from_values(cls, values: object, source: object) -> "Lexicon":
        NewerFormatError.check(values, FORMAT, source)
        return cls(LexiconFile.checked(values, source))

    def is_gendered(self, token: str) -> bool:
        """Whether this token could give a person a gender."""
        phrase = _phrase(self.file.spellings.get(token, token).removesuffix("'s"))
        noun = self.nouns.get(phrase)
        if noun:
            return noun.gender is not Label.INDETERMINATE
        return token in self.pronoun_genders or phrase in self.pairs


@cache
def _default() -> Lexicon:
    return Lexicon.read(DEFAULT_LEXICON)


def _phrase(text: str) -> Phrase:
    return tuple(word.text for word in split_words(text))


def _phrases(texts: Iterable[str]) -> frozenset[Phrase]:
    return frozenset(map(_phrase, texts))


def _forms(entry: str) -> list[tuple[Phrase, bool]]:
    return [(_phrase(form), index > 0) for index, form in enumerate(entry.split("/"))]


def _index_nouns(file: LexiconFile) -> dict[Phrase, Noun]:
    """The first entry for a phrase wins, so "person" belongs to man and woman, not to guy."""
    nouns: dict[Phrase, Noun] = {}

    def add(entry: str, gender: Label, row: NounRow | None, young: bool) -> None:
        for phrase, plural in _forms(entry):
            nouns.setdefault(phrase, Noun(plural, gender, row, young))

    for row in file.nouns:
        for gender in (Label.MALE, Label.FEMALE):
            for entry in row.gendered(gender):
                add(entry, gender, row, row.young)
        for style in Style:
            add(row.neutral_in(style), Label.INDETERMINATE, row, row.young)
    for entry in file.people:
        add(entry, Label.INDETERMINATE, None, False)
    for entry in file.young_people:
        add(entry, Label.INDETERMINATE, None, True)
    for entry in file.collectives:
        nouns.setdefault(_phrase(entry), Noun(plural=True))
    return nouns
