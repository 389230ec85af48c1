"""What retraining changed, on one fixed set of held-out people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gnbias.base.labels import Label
from gnbias.evaluation.bootstrap import mean_of, verdict
from gnbias.evaluation.gender import RATE_NAMES, hits
from gnbias.reports.intervals import Estimate
from gnbias.reports.tables import Column, Kind, Report, Section, Table, columns

FORMAT = 1


@dataclass(frozen=True)
class Change:
    people: int
    before: float
    after: float
    difference: Estimate  # paired
    seed_deviation: float | None  # of the difference


@dataclass(frozen=True)
class Retraining:
    export_sha256: str
    steps: list[str]  # what was trained, and what was reused
    test_split: str
    seeds: int
    # By whose labels ("reviewed", or "all" with the captions' where there is none), then by rate.
    classifier: dict[str, dict[str, Change]]
    baseline: dict[str, dict[str, Change]]
    baseline_cider: Change | None
    warnings: list[str]
    format: int = FORMAT


def change(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> Change | None:
    """Both are by seed, then by person. Seeds are averaged, and the interval is over people."""
    was, now = np.array(before, float), np.array(after, float)
    difference = mean_of((now - was).mean(0))
    if difference is None:
        return None
    deviation = float((now - was).mean(1).std(ddof=1)) if len(was) > 1 else None
    return Change(was.shape[1], float(was.mean()), float(now.mean()), difference, deviation)


def gender_changes(
    labels: Sequence[Label],
    is_reviewed: Sequence[bool],
    before: Sequence[Sequence[Label]],
    after: Sequence[Sequence[Label]],
) -> dict[str, dict[str, Change]]:
    def among(chosen: list[int]) -> dict[str, Change]:
        truth = [labels[n] for n in chosen]
        found = {
            rate: change(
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


def retraining_report(found: Retraining, *more: Section) -> Report:
    sections = [
        Section(
            "The classifier",
            "It is shown each held-out person’s box, and nothing else.",
            _tables("classifier", found.classifier),
        )
    ]
    if found.baseline_cider:
        quality = _table(
            "baseline_cider", "Baseline: quality", {"CIDEr": found.baseline_cider}, "score"
        )
        text = (
            "The earlier model and the new one, against references that the reviewed labels "
            "correct."
        )
        sections.append(
            Section("The baseline captioner", text, [*_tables("baseline", found.baseline), quality])
        )
    facts = [
        *found.steps,
        f"Scored on the {found.test_split} split, with 95% paired bootstrap intervals. "
        f"The labels’ SHA-256 is {found.export_sha256[:16]}…",
    ]
    return Report("Before and after retraining", facts, [*sections, *more], found.warnings)


def _tables(model: str, changes: Mapping[str, Mapping[str, Change]]) -> list[Table]:
    mixed = "reviewed labels, else the captions’" if "reviewed" in changes else "captions’ labels"
    whose = {"reviewed": "reviewed labels", "all": mixed}
    return [
        _table(
            f"{model}_{group}",
            f"{model.capitalize()}: against {whose[group]}",
            {RATE_NAMES[rate]: each for rate, each in rates.items()},
            "share",
        )
        for group, rates in changes.items()
        if group == "reviewed" or rates != changes.get("reviewed")  # or it would say the same
    ]


def _table(key: str, title: str, changes: Mapping[str, Change], kind: Kind) -> Table:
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
                c.before,
                c.after,
                c.difference,
                verdict(c.difference),
                c.seed_deviation,
            ]
            for name, c in changes.items()
        ],
    )
