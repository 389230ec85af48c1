"""Find who a caption speaks of: its person nouns, its pronouns, and what only looks like them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Noun, Phrase, PronounRole
from gnbias.words.text import POSSESSIVE, Word, joins, require_caption_length, split_words

SINGULAR_ARTICLES = ("a", "an", "one")
LONGEST_COMPOUND = 4  # words, as in "professional cross country skier"


@dataclass(frozen=True)
class Span:
    """Words `first` up to, and without, `stop`."""

    first: int
    stop: int


@dataclass(frozen=True)
class Mention(Span):
    noun: Noun
    describes_next: bool = False  # "female" in "a female skier": a gender, but no further person


@dataclass(frozen=True)
class Pronoun(Span):
    role: PronounRole
    gender: Label
    of_animal: bool


class Caption:
    """A parsed caption. Rules look only at neighbouring words: there is no tagger.

    readings.py relies on how far they look, and a test holds the two together.
    """

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        require_caption_length(text, repr(text[:30]))
        self.text = text
        self.lexicon = lexicon
        self.words: list[Word] = split_words(text)
        self._texts = tuple([word.text for word in self.words])
        self.mentions: list[Mention] = []
        self.pronouns: list[Pronoun] = []
        self.pairs: list[Span] = []  # "bride and groom"
        self.set_phrases: list[Span] = []  # "man made", "mother elephant"
        self.animals: list[Span] = []
        matches = list(self._matches())
        self._sort_matches(matches)
        self._drop_animal_kin()
        self.mentions = [self._with_use(mention) for mention in self.mentions]
        self.pronouns = [
            self._pronoun(span)
            for span, phrase in matches
            if len(phrase) == 1 and phrase[0] in lexicon.pronoun_genders
        ]

    @property
    def people(self) -> list[Mention]:
        return [mention for mention in self.mentions if not mention.describes_next]

    @property
    def names_several(self) -> bool:
        people = self.people
        return bool(self.pairs) or len(people) > 1 or any(each.noun.plural for each in people)

    @property
    def genders(self) -> set[Label]:
        found = {gender for _, gender in self.gendered_spans()}
        return (found | {Label.MALE, Label.FEMALE} if self.pairs else found) - {Label.INDETERMINATE}

    def gendered_spans(self) -> list[tuple[Span, Label]]:
        """What gives a person a gender. A pair gives both, and is marked indeterminate."""
        spans: list[tuple[Span, Label]] = [
            (mention, mention.noun.gender)
            for mention in self.mentions
            if mention.noun.gender is not Label.INDETERMINATE
        ]
        spans += [(each, each.gender) for each in self.pronouns if not each.of_animal]
        return spans + [(pair, Label.INDETERMINATE) for pair in self.pairs]

    def phrase(self, span: Span) -> Phrase:
        return self._texts[span.first : span.stop]

    def characters(self, span: Span) -> tuple[int, int]:
        return self.words[span.first].start, self.words[span.stop - 1].end

    def after(self, index: int) -> str:
        """The word after word `index`, or "" where punctuation or the end comes first."""
        return self.words[index + 1].text if self._joined(index) else ""

    def before(self, index: int) -> str:
        return self.words[index - 1].text if self._joined(index - 1) else ""

    def start_of_modifiers(self, index: int) -> int:
        while self.before(index) in self.lexicon.modifiers:
            index -= 1
        return index

    def _joined(self, index: int) -> bool:
        if not 0 <= index < len(self.words) - 1:
            return False
        return joins(self.text[self.words[index].end : self.words[index + 1].start])

    def _matches(self) -> Iterator[tuple[Span, Phrase]]:
        """The longest known phrase at each place, left to right."""
        starts, spellings, taken = self.lexicon.first_words, self.lexicon.file.spellings, 0
        for first, (word, _, _) in enumerate(self.words):
            could_match = first >= taken and (word in starts or word in spellings)
            if could_match and (match := self._longest_at(first)):
                yield match
                taken = match[0].stop

    def _longest_at(self, first: int) -> tuple[Span, Phrase] | None:
        lexicon, word = self.lexicon, self.words[first].text
        limit = first + 1
        while limit - first < lexicon.first_words.get(word, 1) and self._joined(limit - 1):
            limit += 1
        for stop in range(limit, first, -1):
            phrase = self.phrase(Span(first, stop))
            is_verb = phrase in lexicon.not_before_an_object and (
                self.after(stop - 1) in lexicon.file.articles
            )
            if phrase in lexicon.phrases and not is_verb:
                return Span(first, stop), phrase
        meant = (lexicon.file.spellings.get(word, "").removesuffix(POSSESSIVE),)
        return (Span(first, first + 1), meant) if meant in lexicon.nouns else None

    def _sort_matches(self, matches: list[tuple[Span, Phrase]]) -> None:
        lexicon = self.lexicon
        self.animals = [span for span, phrase in matches if phrase in lexicon.animal_is_plural]
        animal_stops = {span.first: span.stop for span in self.animals}
        for span, phrase in matches:
            if phrase in lexicon.not_about_gender:
                self.set_phrases.append(span)
            elif phrase in lexicon.pairs:
                self.pairs.append(span)
            elif phrase not in lexicon.nouns or self._names_nobody(span, phrase):
                continue
            elif (
                phrase in lexicon.also_animals
                and span.stop in animal_stops
                and self._joined(span.stop - 1)
            ):
                if lexicon.nouns[phrase].gender is not Label.INDETERMINATE:
                    self.set_phrases.append(Span(span.first, animal_stops[span.stop]))
            else:
                self.mentions.append(Mention(span.first, span.stop, lexicon.nouns[phrase]))

    def _names_nobody(self, span: Span, phrase: Phrase) -> bool:
        """A verb ("to groom a horse") or a quantity ("a couple of cats")."""
        file, following = self.lexicon.file, self.after(span.stop - 1)
        if self.words[span.first].text in file.also_verbs and following in file.articles:
            follows_subject = any(each.stop == span.first for each in self.mentions + self.animals)
            return follows_subject or self.before(span.first) == "to"
        if phrase[0] not in file.collectives:
            return False
        counts_something = (following,) in self.lexicon.phrases and following not in file.articles
        return following == "of" or counts_something

    def _drop_animal_kin(self) -> None:
        """In "a baby elephant and its mother", no word names a person."""
        also_animals = self.lexicon.also_animals
        if not self.animals or any(self.phrase(each) not in also_animals for each in self.mentions):
            return
        describes_animal = any((self.before(each.first),) in also_animals for each in self.animals)
        self.mentions = [
            mention
            for mention in self.mentions
            if not describes_animal and not self._belongs_to_animal(mention)
        ]

    def _belongs_to_animal(self, mention: Mention) -> bool:
        owner = self.before(mention.first)
        is_owned = owner == "its" or owner in self.lexicon.pronoun_genders
        return is_owned and self.animals[0].first < mention.first

    def _with_use(self, mention: Mention) -> Mention:
        if self._describes_next(mention):
            return replace(mention, describes_next=True)
        is_mistyped_singular = (  # "a young women"
            self.phrase(mention)[-1].endswith("men")
            and self.before(self.start_of_modifiers(mention.first)) in SINGULAR_ARTICLES
            and self.after(mention.stop - 1) != POSSESSIVE
        )
        if is_mistyped_singular:
            return replace(mention, noun=replace(mention.noun, plural=False))
        return mention

    def _describes_next(self, mention: Mention) -> bool:
        lexicon, last = self.lexicon, mention.stop - 1
        is_adjective = " ".join(self.phrase(mention)) in lexicon.file.adjectives
        if is_adjective and self.after(last) in ("and", "or"):  # "male and female skiers"
            partner = next((each for each in self.mentions if each.first == last + 2), None)
            ends_list = partner and self.after(partner.stop - 1) not in ("and", "or")
            return bool(partner and ends_list and self._describes_next(partner))
        head = next((each for each in self.mentions if each.first > last), None)
        if head and self.start_of_modifiers(head.first) <= last + 1 and self._joined(last):
            # "a woman skier" and "women skiers" agree in number; "a man nurses a drink" does not.
            return is_adjective or head.noun.plural == mention.noun.plural
        if not is_adjective:
            return False
        if self.after(last) in lexicon.file.described_nouns:
            return True
        # "a female cross country skier". In doubt it is a noun, since dropping one loses a person.
        return (
            head is not None
            and head.first - last <= LONGEST_COMPOUND
            and all(self._could_be_noun(self.after(index)) for index in range(last, head.first - 1))
            and self._joined(head.first - 1)
        )

    @staticmethod
    def looks_like_verb(word: str) -> bool:
        return word.endswith(("ing", "ed", "s")) and not word.endswith("ss")

    def _could_be_noun(self, word: str) -> bool:
        return word in self.lexicon.modifiers or not (
            not word or self.looks_like_verb(word) or word in self.lexicon.function_words
        )

    def _pronoun(self, span: Span) -> Pronoun:
        lexicon, word = self.lexicon, self.words[span.first].text
        gender = lexicon.pronoun_genders[word]
        roles = [role for role, row in lexicon.file.pronouns.items() if row.form(gender) == word]
        if len(roles) > 1:  # "her" and "his" each have two uses
            is_possessive = self.starts_noun_phrase(span.first, lenient="object" not in roles)
            roles.sort(key=lambda role: (role == "possessive") != is_possessive)
        people_before = any(each.first < span.first for each in self.mentions + self.pairs)
        of_animal = not people_before and any(each.first < span.first for each in self.animals)
        return Pronoun(span.first, span.stop, roles[0], gender, of_animal)

    def starts_noun_phrase(self, index: int, *, lenient: bool) -> bool:
        """Whether a noun phrase follows word `index`. `lenient` takes any -ing word for one."""
        lexicon, following = self.lexicon, self.after(index)
        if not following:
            rest = self.text[self.words[index].end :].lstrip()
            return rest[:1] in ('"', "“", "'", "/") and index < len(self.words) - 1
        if following == "or" and self.after(index + 1) in lexicon.pronoun_genders:
            return self.starts_noun_phrase(index + 2, lenient=True)
        if following in lexicon.function_words:
            return following == "next" and self.after(index + 1) != "to"
        return lenient or not following.endswith("ing") or following in lexicon.file.ing_nouns
