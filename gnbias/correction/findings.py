"""What the correction of a data set did: counts, what it had to leave, and a few examples."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gnbias.base.labels import GENDERS, Label, Reason
from gnbias.correction.corrector import CorrectedSample
from gnbias.correction.results import Correction, Policy
from gnbias.correction.settings import CorrectionSettings
from gnbias.data.captions.unchecked import TOO_LONG, Unchecked
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId, as_json
from gnbias.data.sample import Sample
from gnbias.reports.stored import VERSION

MOST_SHOWN = 24  # captions on a report's page


class Example(NamedTuple):
    sample: Sample
    correction: Correction


class _Change(NamedTuple):
    written: Label
    label: Label
    reason: Reason


@dataclass
class CorrectedDataset:
    dataset: Dataset = field(repr=False)
    settings: CorrectionSettings
    not_english: str | None = None  # a warning: a gender in another language stays, unseen
    changed: int = 0  # captions
    flagged: int = 0  # captions that were changed, or that should have been looked at
    doubtful: int = 0  # referents
    opened: int = 0  # pictures
    unchecked: list[Unchecked] = field(default_factory=list)
    missing: dict[ImageId, str] = field(default_factory=dict)  # needed pictures, and the cause
    left: list[ImageId] = field(default_factory=list)  # with a sentence that cannot be rewritten
    referents: Counter[_Change] = field(default_factory=Counter, repr=False)
    examples: dict[Reason, list[Example]] = field(default_factory=dict, repr=False)
    review: dict[str, int] | None = (
        None  # how many people were sent to a study, if that was asked for
    )

    def add(self, done: CorrectedSample) -> None:
        image_id = done.sample.id
        self.opened += done.size is not None
        if done.missing:
            self.missing[image_id] = done.missing
        for each in [*done.captions, *done.prompts]:
            if each.unchecked:
                self.unchecked.append(Unchecked(image_id, each.original, each.unchecked))
        for caption in (each for each in done.captions if each.referents):
            self.referents.update(_Change(n.written, n.label, n.reason) for n in caption.referents)
            self.doubtful += sum(each.is_doubtful for each in caption.referents)
            if caption.is_left:
                self.left.append(image_id)
            if changes := caption.changes:
                self.flagged += 1
                kept = self.examples.setdefault(changes[0].reason, [])
                if len(kept) < MOST_SHOWN:
                    kept.append(Example(done.sample, caption))

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    @property
    def is_complete(self) -> bool:
        """False if a gender may still be there that could not be checked."""
        return not self.unchecked or self.settings.unchecked == "neutral"

    @property
    def reasons(self) -> dict[Reason, int]:
        """How many referents have each, the commonest first."""
        found = Counter[Reason]()
        for each, count in self.referents.items():
            found[each.reason] += count
        return dict(found.most_common())

    @property
    def gendered(self) -> dict[str, int]:
        """What became of the referents that had a gender."""
        order = ["made neutral", "kept", "given the other gender", "left unchecked"]
        found: dict[str, int] = defaultdict(int)
        for (written, label, reason), count in self.referents.items():
            if written not in GENDERS:
                continue
            if label is not written:
                found["given the other gender" if label in GENDERS else "made neutral"] += count
            else:
                found["kept" if reason is Reason.SUPPORTED else "left unchecked"] += count
        return {each: found[each] for each in order if found[each]}

    @property
    def added(self) -> int:
        """The referents that got a gender, and had none."""
        pairs = self.referents.items()
        return sum(n for each, n in pairs if each.label in GENDERS and each.written not in GENDERS)

    def as_json(self) -> dict[str, Any]:
        return {
            "policy": self.policy.value,
            "read": str(self.dataset),
            "captions": len(self.dataset.table),
            "changed": self.changed,
            "reasons": {reason.value: count for reason, count in self.reasons.items()},
            "doubtful": self.doubtful,
            "pictures_opened": self.opened,
            "unchecked": [{"image_id": as_json(n), "cause": why} for n, _, why in self.unchecked],
            "missing": [{"image_id": as_json(n), "cause": why} for n, why in self.missing.items()],
            "not_rewritten": list(map(as_json, self.left)),
            "too_long": [as_json(n) for n, _, cause in self.unchecked if cause == TOO_LONG],
            "not_english": self.not_english,
            **VERSION,
        }
