"""A picture's captions and the evidence behind them, as plain data. Needs no torch."""

from dataclasses import dataclass, field
from typing import Any, Self

from gnbias.correction.decide import decide
from gnbias.correction.results import CorrectedReferent, Correction, Evidence, Policy, SeenPerson
from gnbias.models.folder import ModelFolder
from gnbias.words.lexicon import Style


@dataclass(frozen=True)
class Comparison:
    baseline: str
    neutral: str
    final: str
    people: list[SeenPerson]  # largest first
    unseen: int  # people beyond those, whom the classifier did not look at
    # Of the caption that `final` is the correction of: `neutral` for our own, else `baseline`.
    referents: list[CorrectedReferent] = field(default_factory=list)
    # None where the neutral captioner wrote `neutral`.
    policy: Policy | None = None
    evidence: Evidence = field(default=Evidence(), repr=False)

    @classmethod
    def of(cls, baseline: str, neutral: str, policy: Policy | None, made: Correction) -> Self:
        seen = made.evidence
        people = list(seen.people)
        return cls(
            baseline, neutral, made.caption, people, seen.unseen, made.referents, policy, seen
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "neutral": self.neutral,
            "final": self.final,
            "people": [each.as_json() for each in self.people],
            "unseen": self.unseen,
            "referents": [each.as_json() for each in self.referents],
        }


def to_correct(
    folder: ModelFolder, baseline: str, neutral: str, policy: Policy | None
) -> tuple[str, Policy, Style]:
    """The caption of which `final` is the correction, and how it is corrected."""
    if policy:
        return baseline, policy, Style.NATURAL
    return neutral, Policy.THESIS, folder.manifest.style


def judged(
    folder: ModelFolder, baseline: str, neutral: str, policy: Policy | None, evidence: Evidence
) -> Comparison:
    """From what the models have already said, so none of them runs."""
    text, used, style = to_correct(folder, baseline, neutral, policy)
    made = decide(text, evidence, used, style=style, lexicon=folder.lexicon())
    return Comparison.of(baseline, neutral, policy, made)


def ungendered(folder: ModelFolder, result: Comparison) -> str:
    """What `final` would be if the classifier could tell nobody."""
    text, _, style = to_correct(folder, result.baseline, result.neutral, result.policy)
    return decide(text, None, Policy.NEUTRAL, style=style, lexicon=folder.lexicon()).caption
