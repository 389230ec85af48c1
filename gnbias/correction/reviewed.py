"""Correct captions by reviewers' labels, with the decision that the classifier's labels get.

No model has a say. So that a right caption stays, its words are linked to whoever bears them out.
"""

from collections import Counter
from collections.abc import Sequence

from gnbias.base.labels import GENDERS, Box, Label, Reason
from gnbias.correction.decide import MAX_PEOPLE, decide
from gnbias.correction.results import Evidence, Link, Policy, SeenPerson
from gnbias.data.labels.export import ImageLabels, WhyLeft
from gnbias.words.caption_labels import TOO_SMALL_SHARE
from gnbias.words.lexicon import Lexicon
from gnbias.words.referents import Referent, parse

_NOT_FOUND = {Reason.NOBODY, Reason.TOO_FEW}
_ANY_SHARE = 0.01  # a crowd may be just those who have its gender


def by_labels(caption: str, labels: ImageLabels, lexicon: Lexicon) -> tuple[str, WhyLeft | None]:
    """The caption as corrected, and why any of it was left. Several people only lose a gender."""
    corrected, why = labels.checked(caption, lexicon)
    if why is not WhyLeft.SEVERAL_PEOPLE:
        return corrected, why
    parsed, people = parse(caption, lexicon), [labels.subject, *labels.others]
    if 0 < labels.unlabelled < TOO_SMALL_SHARE:
        people.append(Label.INDETERMINATE)
    evidence = _in_favour_of(parsed.referents, people)
    made = decide(parsed, evidence, Policy.VERIFY)
    lost = {each.reason for each in made.referents if each.is_changed}
    if not (made.is_changed or made.is_left):
        return caption, None
    if labels.unlabelled >= TOO_SMALL_SHARE:
        return caption, WhyLeft.UNLABELLED_PERSON
    if evidence.unseen:
        return caption, WhyLeft.SEVERAL_PEOPLE
    if lost and lost <= _NOT_FOUND:
        return caption, WhyLeft.NO_PERSON
    return made.caption, WhyLeft.CANNOT_REWRITE if made.is_left else None


def _in_favour_of(found: Sequence[Referent], labels: Sequence[Label]) -> Evidence:
    """The people whom the words need come first, and have all of the link."""
    needed = Counter(n.label for n in found if n.label in GENDERS for _ in range(n.count))
    needed.update(label for each in found if each.is_mixed for label in GENDERS)
    fitting = Counter(labels) & needed
    ranked = [*fitting.elements(), *(Counter(labels) - fitting).elements()]
    shown = ranked[: min(needed.total(), MAX_PEOPLE)]
    link = Link({place: float(place < fitting.total()) for place in range(len(shown))}, 1)
    people = [SeenPerson(Box(place, 0, 1, 1), label, {}) for place, label in enumerate(shown)]
    unseen = max(fitting.total() - len(shown), 0)
    return Evidence(people, unseen, {each.description: link for each in found}, _ANY_SHARE)
