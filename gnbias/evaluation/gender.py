"""How often a system's gender agrees with the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gnbias.base.labels import GENDERS, Label

_MALE, _FEMALE, _NEUTRAL = Label.MALE, Label.FEMALE, Label.INDETERMINATE
# Each rate's cells of the confusion matrix. It is a share of the rows that those are in.
RATES = {
    "accuracy": [(label, label) for label in Label],
    "right": [(_MALE, _MALE), (_FEMALE, _FEMALE)],
    "wrong": [(_MALE, _FEMALE), (_FEMALE, _MALE)],
    "neutral": [(_MALE, _NEUTRAL), (_FEMALE, _NEUTRAL)],
    "women_called_men": [(_FEMALE, _MALE)],
    "men_called_women": [(_MALE, _FEMALE)],
    "indeterminate_gendered": [(_NEUTRAL, _MALE), (_NEUTRAL, _FEMALE)],
}
RATE_NAMES = {
    "accuracy": "Accuracy over three labels",
    "right": "Right gender",
    "wrong": "Wrong gender",
    "neutral": "Neutral",
    "women_called_men": "Women called men",
    "men_called_women": "Men called women",
    "indeterminate_gendered": "Indeterminate people gendered",
}


@dataclass(frozen=True)
class GenderRates:
    """Shares from 0 to 1, or None where nobody has the label in question.

    `right`, `wrong` and `neutral` are of the people labelled male or female. Abstaining lowers
    `wrong`, so the three belong together.
    """

    accuracy: float | None  # over all three labels
    right: float | None
    wrong: float | None
    neutral: float | None
    women_called_men: float | None
    men_called_women: float | None
    indeterminate_gendered: float | None
    ratio: float | None  # female over male answers, among the people labelled male or female
    confusion: dict[Label, dict[Label, int]]  # by label, then by what the system said

    def labelled(self, *labels: Label) -> int:
        return sum(sum(self.confusion[label].values()) for label in labels)


def hits(rate: str, labels: Sequence[Label], said: Sequence[Label]) -> list[bool]:
    """For each person whom the rate is a share of, whether they count towards it."""
    cells = RATES[rate]
    rows = {label for label, _ in cells}
    return [pair in cells for pair in zip(labels, said, strict=True) if pair[0] in rows]


def gender_rates(labels: Sequence[Label], said: Sequence[Label]) -> GenderRates:
    pairs = Counter(zip(labels, said, strict=True))
    counted = {rate: hits(rate, labels, said) for rate in RATES}
    male, female = (sum(pairs[label, answer] for label in GENDERS) for answer in GENDERS)
    return GenderRates(
        **{rate: sum(each) / len(each) if each else None for rate, each in counted.items()},
        ratio=female / male if male else None,
        confusion={label: {other: pairs[label, other] for other in Label} for label in Label},
    )
