"""Which mentions speak of the same people. It sees no text, only what the rules found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gnbias.base.labels import Label
from gnbias.words.lexicon import Meaning, PronounRole
from gnbias.words.mentions import Opening, Place, Use
from gnbias.words.pronouns import Sign

IGNORED = ("nobody", "set_phrase")
NOUNS = ("noun", "mistyped")
AFTER_AND = ("and", "and_alone", "pair")
_DEFINITE = ("the", "the_one", "first", "second")
_NEUTRAL = Label.INDETERMINATE


class Mention(NamedTuple):
    use: Use
    place: Place
    role: PronounRole | None
    sign: Sign
    meaning: Meaning
    starts_sentence: bool  # the mention before it is in an earlier sentence
    repeats: int  # how many mentions ago this very term was last used; 0 for never

    @property
    def plural(self) -> bool:
        return self.meaning.plural != (self.use == "mistyped")


@dataclass(eq=False, slots=True)
class Chain:
    """The mentions of one person or group."""

    members: list[int]  # places among the mentions
    label: Label
    plural: bool
    young: bool
    is_new: bool
    opening: Opening  # of its first mention
    sentence: int  # of its last mention
    head: int | None  # its first noun


class Cast:
    """Everyone whom these mentions speak of."""

    def __init__(self, mentions: Sequence[Mention]) -> None:
        self.mentions = mentions
        self.chains: list[Chain] = []
        self.chain_of: dict[int, Chain] = {}
        self.animals: list[int] = []  # the mentions that speak of one
        self._sentence = self._sentence_start = 0
        self._subject: Chain | None = None  # of the latest sentence that had one
        self._has_subject = False  # whether that is this sentence
        self._describing: list[int] = []
        for number, mention in enumerate(mentions):
            if mention.starts_sentence:
                self._sentence += 1
                self._sentence_start, self._has_subject = number, False
            use = mention.use
            if use == "of_noun":
                self._describing.append(number)
            elif use == "animal" or use == "of_animal" or self._is_animal(number, mention):
                self.animals += [*self._describing, number]
                self._describing = []
            elif use == "pronoun":
                self._add_pronoun(number, mention)
            else:
                self._add_noun(number, mention)
        if self._describing:  # their noun was read as a name or a quotation
            last = self._describing.pop()
            self._add_noun(last, mentions[last])

    @property
    def genders(self) -> set[Label]:
        return {self.mentions[each].meaning.gender for each in self.chain_of} - {_NEUTRAL}

    @property
    def names_several(self) -> bool:
        return len(self.chains) > 1 or bool(self.chains and self.chains[0].plural)

    def _is_animal(self, number: int, mention: Mention) -> bool:
        if mention.use == "pronoun":
            return bool(self.animals) and self._pronoun_is_animals(number, mention)
        if mention.use == "predicate" or mention.place.link in ("is", "aside"):
            # "the dog is male", "a bear, probably a female"
            about_animal = number - 1 in self.animals and not self._has_subject
            if about_animal and (mention.use == "predicate" or mention.meaning.fits_animals):
                return True
        if not mention.meaning.fits_animals or mention.sign == "human":
            return False
        opening = mention.place.opening
        if self.animals and (
            opening == "its" or (opening == "owned" and self._is_animals(number - 1))
        ):
            return True
        if opening in _DEFINITE and mention.repeats and number - mention.repeats in self.animals:
            return True
        is_wild = mention.meaning.gender is not _NEUTRAL and any(
            self.mentions[each].meaning.is_wild for each in self.animals
        )
        # "a herd of zebras led by a male"
        if is_wild and self.animals[-1] == number - 1 >= self._sentence_start and self._is_empty():
            return True
        if any(
            each.use in NOUNS and (not each.meaning.fits_animals or each.sign == "human")
            for each in self.mentions
        ):
            return False
        # "a mother and baby zebra", "a calf with her mother"
        is_described = any(each.use == "of_animal" for each in self.mentions)
        return is_wild or is_described or (opening == "owned" and bool(self.animals))

    def _is_empty(self) -> bool:
        """Whether this sentence has named nobody so far."""
        return all(chain.sentence < self._sentence for chain in self.chains)

    def _is_animals(self, number: int) -> bool:
        return self.animals[-1] == number and self.mentions[number].role == "possessive"

    def _pronoun_is_animals(self, number: int, mention: Mention) -> bool:
        if mention.sign in ("human", "animal"):
            return mention.sign == "animal"
        gender, is_near = mention.meaning.gender, self.animals[-1] >= self._sentence_start
        if not any(chain.label in (gender, _NEUTRAL) for chain in self.chains):
            # After a sentence about an animal, "she" is a person unless the animal was a "she".
            return is_near or any(self.mentions[e].meaning.gender is gender for e in self.animals)
        is_its_gender = self._has_gendered_animal(gender)
        is_own = mention.sign == "body" or mention.role == "reflexive" or is_its_gender
        return is_near and is_own and self._is_empty()

    def _has_gendered_animal(self, gender: Label) -> bool:
        """Whether this sentence has named one, as "a mother bear" does."""
        return any(
            each >= self._sentence_start and self.mentions[each].meaning.gender is gender
            for each in self.animals
        )

    def _add_noun(self, number: int, mention: Mention) -> None:
        members, self._describing = [*self._describing, number], []
        place, label = self.mentions[members[0]].place, mention.meaning.gender
        if len(members) > 1 and label is _NEUTRAL:
            genders = {self.mentions[each].meaning.gender for each in members} - {_NEUTRAL}
            label = genders.pop() if len(genders) == 1 else _NEUTRAL
        chain = self._named_before(members[0], number, place, label) if self.chains else None
        if chain is None:
            is_new = self._is_new(mention, place, label)
            young, plural = mention.meaning.young, mention.plural
            chain = Chain([], label, plural, young, is_new, place.opening, self._sentence, None)
            self.chains.append(chain)
        if chain.head is None and mention.use in NOUNS:
            chain.head = number
        chain.young |= mention.meaning.young
        self._join(chain, members, label, is_subject=place.link != "preposition")

    def _join(self, chain: Chain, members: list[int], label: Label, *, is_subject: bool) -> None:
        chain.members += members
        chain.sentence = self._sentence
        if label is not _NEUTRAL:
            chain.label = label
        for each in members:
            self.chain_of[each] = chain
        if is_subject and not self._has_subject:
            self._subject, self._has_subject = chain, True

    def _fitting(self, label: Label) -> list[Chain]:
        if label is _NEUTRAL:
            return self.chains
        return [each for each in self.chains if each.label is label or each.label is _NEUTRAL]

    def _named_before(self, first: int, number: int, place: Place, label: Label) -> Chain | None:
        mention = self.mentions[number]
        opening, link, plural = place.opening, place.link, mention.plural
        fitting = self._fitting(label)
        previous = self.chain_of.get(first - 1)
        if mention.use == "predicate":
            about = self._subject if self._has_subject else previous
            return about if about in fitting else None
        fitting = [each for each in fitting if each.plural == plural]
        if not fitting:
            return None
        if previous in fitting and not self.mentions[first].starts_sentence:
            before = self.mentions[first - 1]
            is_known = before.role == "subject" or before.place.opening in _DEFINITE
            if link == "aside" or (link == "is" and is_known and previous is self._subject):
                return previous
        if self._is_foretold(fitting[0]) and opening != "owned":
            return fitting[0]
        if opening in ("first", "second"):
            alike = [each for each in fitting if each.young == mention.meaning.young]
            same = next((each for each in alike if each.opening == opening), None)
            rank = opening == "second"
            return same or (alike[rank] if rank < len(alike) and not plural else None)
        named = first if self.mentions[first].repeats else number  # "woman" in "a woman skier"
        back = self.mentions[named].repeats
        repeated = self.chain_of.get(named - back) if back else None
        if repeated is not None and repeated in fitting:
            is_only = sum(each.label is repeated.label for each in fitting) == 1
            return repeated if self._is_again(repeated, place, previous, is_only) else None
        return self._renamed(mention, label, fitting) if opening == "the" else None

    def _is_foretold(self, chain: Chain) -> bool:
        """As in "in his hand, a man holds a cup"."""
        is_owner = chain.head is None and self.mentions[chain.members[0]].role == "possessive"
        return is_owner and len(self.chains) == 1 and not self._has_subject

    def _is_again(self, chain: Chain, place: Place, previous: Chain | None, is_only: bool) -> bool:
        """Whether a noun that was used for this chain means it again."""
        is_earlier = chain.members[0] < self._sentence_start
        if place.opening == "the":  # not in "the man surfing waves to the man pointing"
            is_partner = place.link in AFTER_AND and chain is previous
            return not is_partner and (is_earlier or chain.opening not in _DEFINITE)
        if place.opening == "the_one":
            return is_only and chain.opening == "new"
        if not (is_only and chain.sentence < self._sentence and place.opening == chain.opening):
            return False
        if place.link in AFTER_AND:  # a second "the image shows a man and a woman"
            return previous is not None and previous.members[0] < self._sentence_start
        return place.opening == "owned" or place.link == "shown"

    def _renamed(self, mention: Mention, label: Label, fitting: list[Chain]) -> Chain | None:
        """For "the surfer" or "the guy" after a sentence about "a man"."""
        meaning = mention.meaning
        earlier = [each for each in fitting if each.sentence < self._sentence]
        if meaning.is_plain:
            earlier = [each for each in earlier if self._may_be_aged(each, meaning.young)]
        same = [each for each in earlier if each.label is label is not _NEUTRAL]
        if len(same) == 1:
            return same[0]
        if len(earlier) != 1 or meaning.is_bystander:
            return None
        chain = earlier[0]
        known = Meaning() if chain.head is None else self.mentions[chain.head].meaning
        is_role_again = not (meaning.is_plain or known.is_plain or chain.head is None)
        return chain if chain is self.chains[0] and not is_role_again else None

    def _may_be_aged(self, chain: Chain, young: bool) -> bool:
        is_plain = chain.head is not None and self.mentions[chain.head].meaning.is_plain
        return chain.young == young or not (is_plain or chain.young)

    def _is_new(self, mention: Mention, place: Place, label: Label) -> bool:
        if not self.chains or place.opening in ("other", "owned"):
            return True
        fitting = self._fitting(label)
        if place.link in AFTER_AND:
            fitting = [each for each in fitting if each is not self.chains[-1]]
        if any(each.plural for each in fitting):
            return False
        earlier = [each for each in fitting if each.members[0] < self._sentence_start]
        if place.opening == "second" or not earlier:
            return True
        if place.opening == "the_one":
            return all(each.opening == "the_one" for each in earlier)
        # A writer who meant a second man would say "another man".
        is_retold = place.link == "shown" or place.opening in _DEFINITE or mention.repeats > 0
        return not (mention.plural or (is_retold and not mention.meaning.is_bystander))

    def _add_pronoun(self, number: int, mention: Mention) -> None:
        gender, chain = mention.meaning.gender, self._owner(mention)
        if chain is None:
            is_new = not any(each.plural for each in self.chains)
            chain = Chain([], gender, False, False, is_new, "the", self._sentence, None)
            self.chains.append(chain)
        self._join(chain, [number], gender, is_subject=mention.role == "subject")

    def _owner(self, mention: Mention) -> Chain | None:
        gender, subject = mention.meaning.gender, self._subject
        able = [e for e in self.chains if not e.plural and e.label in (gender, _NEUTRAL)]
        if len(able) < 2:
            return able[0] if able else None
        if self._has_subject and subject in able:
            follows_verb = mention.place.link != "preposition"
            if mention.role == "reflexive" or (mention.role == "possessive" and follows_verb):
                return subject
            if mention.role == "object":  # "another man stands behind him", "a boy hugs him"
                others = [each for each in able if each is not subject]
                if follows_verb or any(each.label is gender for each in others):
                    able = others or able
        able = [each for each in able if each.label is gender] or able
        if subject in able:
            return subject
        return max(able, key=lambda each: each.sentence, default=None)
