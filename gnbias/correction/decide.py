"""From what the models say to a corrected caption: the three policies. Needs no torch."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

from gnbias.base.labels import GENDERS, Label, Reason
from gnbias.correction.results import CorrectedReferent, Correction, Evidence, Policy, SeenPerson
from gnbias.words.lexicon import Style
from gnbias.words.referents import Parse, Referent
from gnbias.words.rewrite import rewrite

MAX_PEOPLE = 6  # whom a caption's words are matched with
_NEUTRAL = Label.INDETERMINATE
_AND = re.compile(r"\s*(?:,|,?\s(?:and|&))\s+(?:an?\s+)?", re.IGNORECASE)

Places = tuple[int | None, ...]  # in `Evidence.people`, or None where nobody is left to mean


class _Verdict(NamedTuple):
    labels: tuple[Label, ...]  # one, or two for a pair of different labels
    reason: Reason
    places: tuple[int, ...] = ()
    link: float | None = None


def is_at_stake(referent: Referent, policy: Policy) -> bool:
    """Whether the picture could change what is written."""
    is_gendered = referent.label in GENDERS
    if policy is Policy.THESIS:
        return is_gendered or referent.can_be_gendered
    return policy is Policy.VERIFY and is_gendered


def referents_to_link(parse: Parse, policy: Policy) -> list[Referent]:
    """All the caption's referents if any is at stake. Otherwise it needs no picture."""
    return parse.referents if any(is_at_stake(each, policy) for each in parse.referents) else []


def interchangeable(caption: str, found: Sequence[Referent]) -> list[tuple[int, ...]]:
    """The referents' places, in groups. Nothing in "a man and a woman" says who is which."""
    groups: list[tuple[int, ...]] = []
    for n, each in enumerate(found):
        last = found[n - 1]
        between = caption[last.spans[0][1] : each.spans[0][0]]
        is_alike = last.is_young == each.is_young and last.count == each.count == 1
        if groups and is_alike and _AND.fullmatch(between):
            groups[-1] += (n,)
        else:
            groups.append((n,))
    return groups


def decide(
    parse: Parse, evidence: Evidence | None, policy: Policy, *, style: Style = Style.NATURAL
) -> Correction:
    """Without `evidence`, as when the picture is missing, no gender is kept."""
    caption, found = parse.text, parse.referents
    verdicts = {n: _without_picture(each, policy) for n, each in enumerate(found)}
    if evidence is not None and referents_to_link(parse, policy):
        judged = dict(_Matching(caption, found, evidence, policy).verdicts())
        for n, each in enumerate(found):
            if n in judged:
                kept = verdicts[n]._replace(places=judged[n].places)
                verdicts[n] = judged[n] if is_at_stake(each, policy) else kept
    labels = {n: v.labels if len(v.labels) > 1 else v.labels[0] for n, v in verdicts.items()}
    text, left = rewrite(parse, labels, style=style)
    seen = evidence or Evidence()
    corrected = [
        _described(each, verdicts[n], seen, is_left=n in left, is_new_text=text != caption)
        for n, each in enumerate(found)
    ]
    return Correction(text, caption, corrected, seen)


def _without_picture(referent: Referent, policy: Policy) -> _Verdict:
    if is_at_stake(referent, policy):
        return _Verdict((_NEUTRAL,), Reason.NO_PICTURE)
    return _Verdict((_NEUTRAL,), Reason.POLICY if referent.label in GENDERS else Reason.NEUTRAL)


def _described(
    referent: Referent, verdict: _Verdict, evidence: Evidence, *, is_left: bool, is_new_text: bool
) -> CorrectedReferent:
    people = [evidence.people[place] for place in verdict.places]
    label = verdict.labels[0] if len(verdict.labels) == 1 else _NEUTRAL
    asked = [referent.label] if referent.label in GENDERS else verdict.labels
    chances = [max(each.probabilities.get(one, 0) for one in asked) for each in people]
    return CorrectedReferent(
        referent.words,
        referent.spans,
        written=referent.label,
        label=referent.label if is_left else label,
        reason=Reason.CANNOT_REWRITE if is_left else verdict.reason,
        boxes=tuple(each.box for each in people),
        probability=min(chances, default=None),
        link=verdict.link,
        is_changed=is_new_text and not is_left and verdict.labels != (referent.label,),
    )


@dataclass(frozen=True)
class _Matching:
    """Sums over every way to give the referents distinct people."""

    caption: str
    referents: Sequence[Referent]
    evidence: Evidence
    policy: Policy

    def verdicts(self) -> Iterator[tuple[int, _Verdict]]:
        if not self.evidence.people:
            for n in range(len(self.referents)):
                yield n, _Verdict((_NEUTRAL,), Reason.NOBODY)
            return
        groups = interchangeable(self.caption, self.referents)
        counted = [each for each in groups if self._is_counted(each)]
        rivals = self._rivals(counted)
        together = dict(zip(rivals, self._outcomes(rivals), strict=True))
        for group in groups:
            if group not in counted:
                yield from ((n, self._crowd(self.referents[n])) for n in group)
                continue
            outcomes = together.get(group) or self._outcomes([group])[0]
            judge = self._verified if self.policy is Policy.VERIFY else self._labelled
            yield from judge(group, outcomes)

    def _size(self, group: Sequence[int]) -> int:
        return sum(self.referents[n].count for n in group)

    def _is_counted(self, group: Sequence[int]) -> bool:
        return self._size(group) <= MAX_PEOPLE and all(self.referents[n].is_exact for n in group)

    def _rivals(self, groups: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """The groups that cannot share a person."""
        new = [each for each in groups if self.referents[each[0]].is_new]
        # The detector often misses a child in arms. That must not cost the adult their box.
        if sum(map(self._size, new)) > len(next(iter(self.evidence.links.values())).chances):
            new = [g for g in new if any(is_at_stake(self.referents[n], self.policy) for n in g)]
        return new if sum(map(self._size, new)) <= MAX_PEOPLE else []

    def _outcomes(self, groups: Sequence[tuple[int, ...]]) -> list[dict[Places, float]]:
        """For each group, the chance of each set of people, in the order of the likeliest ways."""
        members = [
            [self.referents[n] for n in group for _ in range(self.referents[n].count)]
            for group in groups
        ]
        links = [self.evidence.links[each.description] for group in members for each in group]
        places: list[int | None] = [*links[0].chances] if links else []
        places += [None] * (len(links) - len(places))
        totals: list[dict[Places, float]] = [{} for _ in groups]
        ways = {
            way: math.prod(
                link.chances[n] + 1e-12 for link, n in zip(links, way, strict=True) if n is not None
            )
            for way in permutations(places, len(links))
        }
        for way, weight in sorted(ways.items(), key=lambda each: -each[1]):
            for group, total in zip(members, totals, strict=True):
                own, way = way[: len(group)], way[len(group) :]
                key = tuple(sorted(own, key=lambda place: math.inf if place is None else place))
                total[key] = total.get(key, 0) + weight
        for group, total in zip(members, totals, strict=True):
            coverage = min(self.evidence.links[each.description].coverage for each in group)
            scale = coverage / sum(total.values())
            total.update({key: weight * scale for key, weight in total.items()})
        return totals

    def _labels(self, places: Places) -> list[Label]:
        return [self.evidence.people[n].label for n in places if n is not None]

    def _verified(
        self, group: Sequence[int], outcomes: Mapping[Places, float]
    ) -> Iterator[tuple[int, _Verdict]]:
        def supports(places: Places, label: Label) -> bool:
            needed = sum(self.referents[n].count for n in group if self.referents[n].label is label)
            return self._labels(places).count(label) >= needed

        taken: set[int] = set()
        verdicts, support = {}, {}
        for n in group:
            each = self.referents[n]
            fitting = {key: p for key, p in outcomes.items() if supports(key, each.label)}
            support[n] = sum(fitting.values())
            if support[n] >= self.evidence.link_threshold:
                fits = [p for p in _likeliest(fitting) if self._labels((p,)) == [each.label]]
                own = tuple(p for p in fits if p not in taken)[: each.count]
                verdicts[n] = _Verdict((each.label,), Reason.SUPPORTED, own, support[n])
                taken.update(own)
        for n in group:
            if n not in verdicts:
                each = self.referents[n]
                own = tuple(p for p in _likeliest(outcomes) if p not in taken)[: each.count]
                verdicts[n] = _Verdict((_NEUTRAL,), self._why_not(each, own), own, support[n])
                taken.update(own)
        yield from verdicts.items()

    def _labelled(
        self, group: Sequence[int], outcomes: Mapping[Places, float]
    ) -> Iterator[tuple[int, _Verdict]]:
        by_labels: dict[tuple[Label, ...], dict[Places, float]] = {}
        for key, chance in outcomes.items():
            by_labels.setdefault(tuple(sorted(self._labels(key))), {})[key] = chance
        fitting = max(by_labels.values(), key=lambda each: sum(each.values()))
        support = sum(fitting.values())
        is_sure = support >= self.evidence.link_threshold
        places = list(_likeliest(fitting if is_sure else outcomes))
        is_sure = is_sure and len(places) == self._size(group)
        # Whoever already has a fitting word keeps it, so "a woman and a man" stays in its order.
        kept: dict[int, tuple[int, ...]] = {}
        for n in group if len(group) > 1 else ():
            for place in [p for p in places if self._labels((p,)) == [self.referents[n].label]][:1]:
                kept[n] = (place,)
                places.remove(place)
        for n in group:
            each = self.referents[n]
            own = kept.get(n) or tuple(places.pop(0) for _ in places[: each.count])
            labels = self._labels(own)
            is_pair = len(labels) == 2 and set(labels) == set(GENDERS)
            if is_sure and (is_pair or (len(set(labels)) == 1 and labels[0] in GENDERS)):
                given = tuple(dict.fromkeys(labels))
                reason = Reason.SUPPORTED if given == (each.label,) else Reason.CLASSIFIED
                yield n, _Verdict(given, reason, own, support)
            else:
                yield n, _Verdict((_NEUTRAL,), self._why_not(each, own), own, support)

    def _crowd(self, referent: Referent) -> _Verdict:
        """Nothing says how many they are, so it is asked how much of the link one gender has."""
        link, people = self.evidence.links[referent.description], self.evidence.people
        places = sorted(link.chances, key=lambda place: -link.chances[place])
        counts = Counter(people[place].label for place in places)
        label = referent.label if self.policy is Policy.VERIFY else people[places[0]].label
        fitting = tuple(place for place in places if people[place].label is label)
        share = link.coverage * sum(link.chances[place] for place in fitting)
        # A gender is added to a crowd only if nobody in the picture is left in doubt.
        everybody = len(people) + self.evidence.unseen
        is_whole = counts[label] == everybody
        is_enough = share >= self.evidence.link_threshold if label is referent.label else is_whole
        if label in GENDERS and is_enough and counts[label] >= referent.count:
            reason = Reason.SUPPORTED if label is referent.label else Reason.CLASSIFIED
            return _Verdict((label,), reason, fitting, share)
        reason = self._why_not(referent, places)
        if reason is Reason.UNSURE_LINK and len(counts) > 1:
            reason = Reason.MIXED
        if everybody > len(places) and reason in (Reason.UNSURE_LINK, Reason.TOO_FEW):
            reason = Reason.TOO_MANY
        return _Verdict((_NEUTRAL,), reason, tuple(places), share)

    def _why_not(self, referent: Referent, places: Sequence[int]) -> Reason:
        people: list[SeenPerson] = [self.evidence.people[place] for place in places]
        labels = {each.label for each in people}
        if len(people) < referent.count:
            return Reason.TOO_FEW if people else Reason.NOBODY
        if labels >= set(GENDERS):
            return Reason.MIXED
        if doubts := [each.reason for each in people if each.reason]:
            return doubts[0]
        is_other = self.policy is Policy.VERIFY and referent.label not in labels
        link = self.evidence.links[referent.description]
        others = sum(p for n, p in link.chances.items() if self.evidence.people[n].label in labels)
        is_sure = others >= self.evidence.link_threshold or referent.count > 1
        return Reason.CONTRADICTED if is_other and is_sure else Reason.UNSURE_LINK


def _likeliest(outcomes: Mapping[Places, float]) -> tuple[int, ...]:
    """From one way for all the referents, so that no two are shown on one person."""
    return tuple(n for n in next(iter(outcomes)) if n is not None)
