"""What retraining changed, on one fixed set of held-out people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gnbias.base.labels import Label
from gnbias.evaluation.bootstrap import mean_of, verdict
from gnbias.evaluation.gender import RATE_NAMES, hits
from gnbias.reports.intervals import Estimate, paired_difference, rate_of
from gnbias.reports.tables import Column, Kind, Report, Section, Table, columns
from gnbias.reports.templates import fixed, percent

FORMAT = 2
_CLASSIFIER_NOTE = (
    "“After” is the new classifier. “Before” is one trained in the same way without the reviewed "
    "labels, so the change shows what the labels did. If the captions alone gave nothing to train "
    "on, “Before” is the one that you started from. The lines at the top say which."
)
_START_NOTE = "“Before” is the classifier that you started from, and “After” is the new one."
_BASELINE_NOTE = "“Before” is the baseline that you started from, and “After” is the new one."

# The figures that a model is judged by: how a sentence names each, and whether more is better.
_JUDGED = {
    "right": ("the right gender", True),
    "wrong": ("the wrong gender", False),
    "indeterminate_gendered": ("guessing a gender where nobody can tell", False),
    "cider": ("caption quality (CIDEr)", True),
}
# A loss of this much, in a share or in CIDEr, is named even where it may be chance.
_LOSS_WORTH_NAMING = 0.03
_FEWEST_TO_TRUST_A_SCORE = 20  # a bootstrap over fewer images gives far too narrow an interval


@dataclass(frozen=True)
class Change:
    people: int
    before: float
    after: float
    difference: Estimate  # paired
    seed_deviation: float | None  # of the difference
    before_interval: Estimate | None = None  # of a rate, and not of a score
    after_interval: Estimate | None = None


# By whose labels ("reviewed", or "all" with the captions' where there is none), then by rate.
Changes = dict[str, dict[str, Change]]


@dataclass(frozen=True)
class Retraining:
    export_sha256: str
    steps: list[str]  # what was trained, and what was reused
    test_split: str
    seeds: int
    classifier: Changes
    baseline: Changes
    baseline_cider: Change | None
    warnings: list[str]
    format: int = FORMAT
    # `classifier` shows what the labels did. This shows what the user gains or loses.
    classifier_since_start: Changes = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    text: str
    is_worse: bool  # or may be


def change(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> Change | None:
    """Of a score. Both are by seed, then by person.

    Seeds are averaged, and the interval is over people.
    """
    was, now = np.array(before, float), np.array(after, float)
    difference = mean_of((now - was).mean(0))
    if difference is None:
        return None
    deviation = float((now - was).mean(1).std(ddof=1)) if len(was) > 1 else None
    return Change(was.shape[1], float(was.mean()), float(now.mean()), difference, deviation)


def _rate_change(
    before: Sequence[Sequence[bool]], after: Sequence[Sequence[bool]]
) -> Change | None:
    """As `change`, with intervals that hold where few answers change, or none."""
    was, now = (np.array(each, float).mean(0) for each in (before, after))
    found, difference = change(before, after), paired_difference(now - was)
    if not (found and difference):
        return None
    return replace(
        found, difference=difference, before_interval=rate_of(was), after_interval=rate_of(now)
    )


def gender_changes(
    labels: Sequence[Label],
    is_reviewed: Sequence[bool],
    before: Sequence[Sequence[Label]],
    after: Sequence[Sequence[Label]],
) -> Changes:
    def among(chosen: list[int]) -> dict[str, Change]:
        truth = [labels[n] for n in chosen]
        found = {
            rate: _rate_change(
                *(
                    [hits(rate, truth, [said[n] for n in chosen]) for said in side]
                    for side in (before, after)
                )
            )
            for rate in RATE_NAMES
        }
        return {rate: each for rate, each in found.items() if each}

    groups = {
        "reviewed": [n for n, yes in enumerate(is_reviewed) if yes],
        "all": list(range(len(labels))),
    }
    return {name: among(chosen) for name, chosen in groups.items() if chosen}


def judged_figures(found: Retraining) -> dict[str, dict[str, Change]]:
    """By retrained model: the one that the user started from against the new one, on all labels."""
    models: dict[str, Mapping[str, Change | None]] = {
        "classifier": (found.classifier_since_start or found.classifier).get("all", {}),
        "baseline": {**found.baseline.get("all", {}), "cider": found.baseline_cider},
    }
    figures = {
        model: {key: each for key in _JUDGED if (each := changes.get(key))}
        for model, changes in models.items()
    }
    return {model: changes for model, changes in figures.items() if changes}


def verdicts(found: Retraining) -> list[Verdict]:
    """A sentence on each retrained model. A worse one comes first."""
    said = [_verdict(model, changes) for model, changes in judged_figures(found).items()]
    unscored = Verdict(
        "Nothing was scored, so nobody knows whether the new models are better.", False
    )
    return [each for _, each in sorted(said, key=lambda pair: pair[0])] or [unscored]


def _verdict(model: str, changes: Mapping[str, Change]) -> tuple[int, Verdict]:
    """With its rank, from the worst."""
    gains = {
        key: (c.after - c.before) * (1 if _JUDGED[key][1] else -1) for key, c in changes.items()
    }
    sure = [
        key
        for key, each in changes.items()
        if each.difference.excludes_zero
        and (key != "cider" or each.people >= _FEWEST_TO_TRUST_A_SCORE)
    ]
    better, worse = [n for n in sure if gains[n] > 0], [n for n in sure if gains[n] < 0]
    doubtful = [key for key in changes if gains[key] <= -_LOSS_WORTH_NAMING]

    def moves(keys: list[str]) -> str:
        return "; ".join(_move(key, changes[key]) for key in keys)

    start, gained = f"The new {model}", f" It also gained: {moves(better)}." if better else ""
    if worse:
        return 0, Verdict(f"{start} is worse: {moves(worse)}.{gained}", True)
    if doubtful:
        text = f"{start} may be worse: {moves(doubtful)}. That could be chance.{gained}"
        return 1, Verdict(text, True)
    if better:
        return 2, Verdict(f"{start} is better: {moves(better)}.", False)
    people = sum(changes[n].people for n in ("right", "indeterminate_gendered") if n in changes)
    return 3, Verdict(f"{start} is not clearly better or worse (n = {people:,}).", False)


def _move(key: str, moved: Change) -> str:
    written = fixed if key == "cider" else percent
    return (
        f"{_JUDGED[key][0]} {'rose' if moved.after > moved.before else 'fell'} from "
        f"{written(moved.before)} to {written(moved.after)} (n = {moved.people:,})"
    )


def retraining_report(found: Retraining, *more: Section) -> Report:
    since_start = [
        _table(
            "classifier_since_start",
            "Classifier: against the one that you started from",
            {RATE_NAMES[rate]: each for rate, each in rates.items()},
            "share",
            _START_NOTE,
        )
        for rates in filter(None, [found.classifier_since_start.get("all")])
        if _figures(rates) != _figures(found.classifier.get("all", {}))  # or it would say the same
    ]
    sections = [
        Section(
            "The classifier",
            "It is shown each held-out person’s box, and nothing else.",
            [*since_start, *_tables("classifier", found.classifier, _CLASSIFIER_NOTE)],
        )
    ]
    if found.baseline_cider:
        quality = _table(
            "baseline_cider",
            "Baseline: quality",
            {"CIDEr": found.baseline_cider},
            "score",
            _BASELINE_NOTE,
        )
        text = (
            "The earlier model and the new one, against references that the reviewed labels "
            "correct."
        )
        sections.append(
            Section(
                "The baseline captioner",
                text,
                [*_tables("baseline", found.baseline, _BASELINE_NOTE), quality],
            )
        )
    facts = [
        *found.steps,
        f"Scored on the {found.test_split} split, with 95% intervals; those of changes are paired. "
        f"The labels’ SHA-256 is {found.export_sha256[:16]}…",
    ]
    return Report(
        "Before and after retraining",
        facts,
        [*sections, *more],
        found.warnings,
        findings=[each.text for each in verdicts(found)],
    )


def _figures(changes: Mapping[str, Change]) -> list[tuple[float, float]]:
    return [(round(each.before, 4), round(each.after, 4)) for each in changes.values()]


def _tables(model: str, changes: Mapping[str, Mapping[str, Change]], note: str) -> list[Table]:
    mixed = "reviewed labels, else the captions’" if "reviewed" in changes else "captions’ labels"
    whose = {"reviewed": "reviewed labels", "all": mixed}
    return [
        _table(
            f"{model}_{group}",
            f"{model.capitalize()}: against {whose[group]}",
            {RATE_NAMES[rate]: each for rate, each in rates.items()},
            "share",
            note,
        )
        for group, rates in changes.items()
        if group == "reviewed" or rates != changes.get("reviewed")  # or it would say the same
    ]


def _table(key: str, title: str, changes: Mapping[str, Change], kind: Kind, note: str) -> Table:
    gap: Kind = "points" if kind == "share" else "score"
    return Table(
        key,
        title,
        [
            Column("Figure"),
            Column("People", "count"),
            *columns(kind, "Before", "After"),
            Column("Change", gap),
            Column("Against before"),
            Column("Deviation between seeds", kind),
        ],
        [
            [
                name,
                c.people,
                c.before_interval or c.before,
                c.after_interval or c.after,
                c.difference,
                verdict(c.difference),
                c.seed_deviation,
            ]
            for name, c in changes.items()
        ],
        note,
    )
