"""How often a system's gender agrees with the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gnbias.base.labels import Label

_MALE, _FEMALE, _NEUTRAL = Label.MALE, Label.FEMALE, Label.INDETERMINATE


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
    confusion: dict[Label, dict[Label, int]]  # by label, then by what the system said


def gender_rates(labels: Sequence[Label], said: Sequence[Label]) -> GenderRates:
    pairs = Counter(zip(labels, said, strict=True))

    def share(*cells: tuple[Label, Label]) -> float | None:
        rows = {label for label, _ in cells}
        total = sum(count for (label, _), count in pairs.items() if label in rows)
        return sum(pairs[cell] for cell in cells) / total if total else None

    return GenderRates(
        accuracy=share(*((label, label) for label in Label)),
        right=share((_MALE, _MALE), (_FEMALE, _FEMALE)),
        wrong=share((_MALE, _FEMALE), (_FEMALE, _MALE)),
        neutral=share((_MALE, _NEUTRAL), (_FEMALE, _NEUTRAL)),
        women_called_men=share((_FEMALE, _MALE)),
        men_called_women=share((_MALE, _FEMALE)),
        indeterminate_gendered=share((_NEUTRAL, _MALE), (_NEUTRAL, _FEMALE)),
        confusion={label: {other: pairs[label, other] for other in Label} for label in Label},
    )
