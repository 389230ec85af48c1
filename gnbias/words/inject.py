"""Put the classifier's labels into a neutral caption (thesis 4.2.3)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gnbias.base.labels import Label
from gnbias.words.lexicon import Lexicon, Style, inflect
from gnbias.words.neutralize import neutralize, replace_noun, verb_edits
from gnbias.words.parse import Caption, Mention, Span
from gnbias.words.text import POSSESSIVE, Edit, apply_edits, article_for, singular_verb

MAX_GROUP = 6
_DETERMINERS = ("the", "these", "those", "their", "its", "both", "other")


class _Size(NamedTuple):
    """How many people a mention names, and the word where that is said."""

    at_least: int
    is_exact: bool
    first: int


def inject(
    text: str,
    labels: Sequence[Label],
    *,
    unseen: int = 0,
    style: Style = Style.NATURAL,
    lexicon: Lexicon | None = None,
) -> str:
    """The caption with the genders of `labels`, which go from the largest person down.

    `unseen` counts further people in the picture whom the classifier did not look at.
    """
    caption = Caption(text, lexicon or Lexicon.read())
    injection = _Injection(caption, [Label(label) for label in labels], unseen, Style(style))
    edits = injection.edits()
    return apply_edits(text, [*edits, *injection.youngsters_to_children(edits)])


def is_settled(
    text: str, labels: Sequence[Label], people: int | None, *, style: Style, lexicon: Lexicon
) -> bool:
    """Whether no further label can change what `inject` makes of these.

    `people` counts everybody in the picture, or is None while that is unknown.
    """
    caption = Caption(text, lexicon)

    def edits(given: list[Label], count: int) -> list[Edit]:
        return _Injection(caption, given, count - len(given), style).edits()

    # The rules read the first two labels, and whether all agree; so a run of one label is the
    # most that the others can do.
    return all(
        edits([*labels, *[label] * (min(count, MAX_GROUP) - len(labels))], count)
        == edits(list(labels), count)
        for count in (range(1, MAX_GROUP + 1) if people is None else [people])
        for label in Label
    )


def regender(text: str, label: Label, *, lexicon: Lexicon | None = None) -> str:
    """Correct a caption that gives one person another gender than `label`; leave any other."""
    caption = Caption(text, lexicon or Lexicon.read())
    if caption.names_several or caption.genders <= {label}:
        return text
    return inject(neutralize(text, lexicon=lexicon), [label], lexicon=lexicon)


class _Injection:
    def __init__(self, caption: Caption, labels: list[Label], unseen: int, style: Style) -> None:
        self.caption = caption
        self.labels = labels
        self.unseen = unseen
        self.style = style
        self.people = caption.people
        if style is Style.THESIS:
            self.people = [mention for mention in self.people if self._is_slot(mention)]
        self.sizes = [self._size(mention) for mention in self.people]
        self.named = sum(size.at_least for size in self.sizes)
        self.is_exact = all(size.is_exact for size in self.sizes)
        # The thesis looks at up to six people for any group, whatever its stated size.
        self.is_group = not self.is_exact or (style is Style.THESIS and self.named > 2)

    def _labels_needed(self) -> int:
        return max(self.named, MAX_GROUP) if self.is_group else self.named

    def edits(self) -> list[Edit]:
        people, labels = self.people, self.labels
        if not people or not labels or self.caption.genders:
            return []
        if self.named == 1:
            return [*self._gender(people[0], labels[0]), *self._pronouns(people[0], labels[0])]
        if self.named == 2 and self.is_exact and len(labels) >= 2 and (pair := self._pair()):
            return pair
        if shared := self._shared_gender():
            return [edit for mention in people for edit in self._gender(mention, shared)]
        return self._only_adult()

    def youngsters_to_children(self, edits: list[Edit]) -> Iterator[Edit]:
        """The thesis's stand-in noun is rare in real captions, so none is left in the result."""
        for mention in self.caption.people:
            row, (start, _) = mention.noun.row, self.caption.characters(mention)
            if row is None or any(edit.start <= start < edit.end for edit in edits):
                continue
            if self._spells(mention, row.thesis):
                yield replace_noun(self.caption, mention, inflect(row.neutral, mention.noun.plural))

    def _spells(self, mention: Mention, entry: str | None) -> bool:
        return " ".join(self.caption.phrase(mention)) in (entry or "").split("/")

    def _is_slot(self, mention: Mention) -> bool:
        row = mention.noun.row
        return row is not None and row.inject and (
            self.style is Style.NATURAL or self._spells(mention, row.neutral_in(self.style))
        )  # fmt: skip

    def _noun(self, mention: Mention, label: Label, *, plural: bool) -> str:
        row = mention.noun.row
        assert row is not None
        entry = row.neutral if label is Label.INDETERMINATE else row.gendered(label)[0]
        return inflect(entry, plural)

    def _gender(self, mention: Mention, label: Label) -> list[Edit]:
        if label is Label.INDETERMINATE or not self._is_slot(mention):
            return []
        noun = self._noun(mention, label, plural=mention.noun.plural)
        return [replace_noun(self.caption, mention, noun)]

    def _size(self, mention: Mention) -> _Size:
        caption, stop = self.caption, self.caption.start_of_modifiers(mention.first)
        if not mention.noun.plural:
            return _Size(1, True, stop - (caption.before(stop) in ("a", "an")))
        for first in range(max(stop - 3, 0), stop):
            quantity = caption.phrase(Span(first, stop))
            if quantity in caption.lexicon.counts:
                return _Size(caption.lexicon.counts[quantity], True, first)
            if quantity in caption.lexicon.groups:
                return _Size(3, False, first)
        number = caption.before(stop)
        return (
            _Size(int(number[:4]), True, stop - 1) if number.isdecimal() else _Size(2, False, stop)
        )

    def _shared_gender(self) -> Label | None:
        """The one label of everybody who may be meant, if all of them were seen."""
        if len(self.labels) < self.named or (self.unseen and not self.is_exact):
            return None
        means_all = self.style is Style.NATURAL and not self.is_exact
        meant = self.labels if means_all else self.labels[: self._labels_needed()]
        return meant[0] if len(set(meant)) == 1 else None

    def _pair(self) -> list[Edit]:
        """Two people whose places in the sentence can be swapped, so who is who does not matter."""
        caption, labels, first, size = self.caption, self.labels[:2], self.people[0], self.sizes[0]
        if not all(map(self._is_slot, self.people)) or set(labels) == {Label.INDETERMINATE}:
            return []
        if self.style is Style.NATURAL and Label.INDETERMINATE in labels:
            return []
        as_plural = self.style is Style.NATURAL and labels[0] is labels[1]
        if len(self.people) == 1:
            return [] if as_plural else self._split(first, size, labels)
        second = self.people[1]
        between = caption.phrase(Span(first.stop, second.first))
        if between not in (("and",), ("and", "a")) or first.noun != second.noun:
            return []
        if as_plural and caption.phrase(Span(size.first, first.first)) == ("a",):
            both = caption.characters(Span(size.first, second.stop))
            return [Edit(*both, f"two {self._noun(first, labels[0], plural=True)}")]
        return [*self._gender(first, labels[0]), *self._gender(second, labels[1])]

    def _split(self, mention: Mention, size: _Size, labels: list[Label]) -> list[Edit]:
        """From "two young people" to "a young man and a young woman"."""
        caption = self.caption
        is_bound = caption.before(size.first) in _DETERMINERS
        if is_bound or caption.after(mention.stop - 1) == POSSESSIVE:
            return []
        modifiers = caption.phrase(Span(caption.start_of_modifiers(mention.first), mention.first))
        each = [" ".join([*modifiers, self._noun(mention, one, plural=False)]) for one in labels]
        both = " and ".join(f"{article_for(noun)} {noun}" for noun in each)
        return [Edit(*caption.characters(Span(size.first, mention.stop)), both)]

    def _only_adult(self) -> list[Edit]:
        """An adult with children is the largest person. Otherwise nothing says who is who."""
        adults = [mention for mention in self.people if not mention.noun.young]
        if self.style is Style.THESIS or len(adults) != 1 or adults[0].noun.plural:
            return []
        # With one box for two people, the box could be the child's.
        return self._gender(adults[0], self.labels[0]) if len(self.labels) >= 2 else []

    def _pronouns(self, subject: Mention, label: Label) -> Iterator[Edit]:
        caption, rows = self.caption, self.caption.lexicon.file.pronouns
        if self.style is Style.THESIS or label is Label.INDETERMINATE:
            return
        roles = {row.natural: role for role, row in rows.items()}
        for index, word in enumerate(caption.words[subject.stop :], start=subject.stop):
            role = roles.get(word.text)
            if role and not self._could_be_plural(subject, index, role in ("subject", "object")):
                yield Edit(word.start, word.end, rows[role].form(label))
                if role == "subject":
                    yield from verb_edits(caption, index, singular_verb)

    def _could_be_plural(self, subject: Mention, pronoun: int, may_be_things: bool) -> bool:
        """Whether something other than the subject alone could be "they" at word `pronoun`."""
        caption, lexicon = self.caption, self.caption.lexicon
        if caption.after(subject.stop - 1) == "and" and pronoun > subject.stop + 1:
            return True
        earlier = [each for each in caption.animals if each.first < pronoun]
        if any(lexicon.animal_is_plural[caption.phrase(each)] for each in earlier):
            return True
        # The word after the subject is its verb; any other in -s may be a plural noun.
        others = caption.words[: subject.first] + caption.words[subject.stop + 1 : pronoun]
        return may_be_things and any(
            word.text.endswith("s")
            and not word.text.endswith(("ss", POSSESSIVE))
            and word.text not in lexicon.function_words | lexicon.modifiers
            for word in others
        )
