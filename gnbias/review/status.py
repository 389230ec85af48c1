"""Where a study stands: progress, reviewers, agreement, and the estimate of guesses."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, func, select

from gnbias.base.labels import Answer, Label
from gnbias.reports.intervals import Estimate
from gnbias.review import schema
from gnbias.review.agreement import agreement_by_reviewer, krippendorff_alpha
from gnbias.review.consensus import COUNTED, LABELS, RULING, read_ballots, verdicts
from gnbias.review.database import Database
from gnbias.review.guesses import Guesses, estimate_guesses
from gnbias.review.plan import Plan, Reason, read_plan


@dataclass(frozen=True)
class ReviewerFigures:
    id: int
    name: str
    role: str
    access: str  # "invited", "revoked", or "" for one who came by name or by import
    votes: int  # that count
    skipped: int
    late: int
    not_blind: int  # first answers that came after a reveal, and do not count
    changed_after_reveal: int
    median_seconds: float | None
    cant_tell: float | None  # a share of `votes`
    saw_scene: float | None  # a share of the votes cast on the page
    agreement: float | None


@dataclass(frozen=True)
class Status:
    loaded: int  # images with a person
    people: int  # in them
    queued: int
    reasons: dict[Reason, int]  # each queued person once, under their foremost reason
    waiting: int  # queued, with no vote
    complete: int  # queued, and lacking no vote
    lacking: int  # votes that the queue still wants
    reviewed: int  # with a vote that counts, or a ruling. Each is one of the next three:
    agreed: dict[Answer, int]  # by a ruling, or by more than half of two or more votes
    single: int
    split: int
    votes: int  # that count
    labels: dict[Label, int]
    wrong_box: int
    rulings: int
    reviewers: dict[str, int]
    reviewer_figures: list[ReviewerFigures]
    alpha: Estimate | None
    alpha_items: int  # those with two labels or more
    guesses: Guesses
    plan: Plan


def review_status(database: Database) -> Status:
    with database.reading() as connection:
        plan, cast = read_plan(connection), read_ballots(connection)
        return status_from(connection, cast, verdicts(connection, cast, plan.consensus))


def status_from(connection: Connection, cast: pd.DataFrame, agreed: pd.DataFrame) -> Status:
    tasks = connection.execute(select(*schema.tasks.c["reason", "lacking"])).all()
    reasons, answers = Counter(task.reason for task in tasks), Counter(agreed["answer"])
    figures = _reviewer_figures(connection, cast)
    own = pd.Index(COUNTED).get_indexer(pd.Index(agreed["answer"]))
    has_majority = 2 * agreed[COUNTED].to_numpy()[np.arange(len(own)), own] > agreed["votes"]
    is_single = (agreed["decided_by"] != RULING) & (agreed["votes"] == 1)
    is_agreed = (agreed["decided_by"] == RULING) | (has_majority & ~is_single)
    settled = Counter(agreed.loc[is_agreed, "answer"])
    largest = func.count().filter(schema.items.c.size_rank == 1)
    loaded, people = connection.execute(select(largest, func.count())).one()
    return Status(
        loaded=loaded,
        people=people,
        queued=len(tasks),
        reasons={reason: reasons[reason] for reason in Reason},
        waiting=len(tasks) - int(agreed["reason"].count()),
        complete=sum(task.lacking == 0 for task in tasks),
        lacking=sum(task.lacking for task in tasks),
        reviewed=len(agreed),
        agreed={Answer(answer): settled[answer] for answer in COUNTED},
        single=int(is_single.sum()),
        split=int((~is_agreed & ~is_single).sum()),
        votes=int(cast["counts"].sum()),
        labels={label: answers[label] for label in Label},
        wrong_box=answers[Answer.WRONG_BOX],
        rulings=int((agreed["decided_by"] == RULING).sum()),
        reviewers={each.name: each.votes for each in figures if each.votes},
        reviewer_figures=figures,
        alpha=krippendorff_alpha(agreed[LABELS].to_numpy()),
        alpha_items=int((agreed[LABELS].sum(axis="columns") >= 2).sum()),
        guesses=estimate_guesses(connection, cast, agreed),
        plan=read_plan(connection),
    )


def _reviewer_figures(connection: Connection, cast: pd.DataFrame) -> list[ReviewerFigures]:
    ballots, votes = schema.ballots, schema.votes
    changes = (
        select(ballots.c.reviewer_id)
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .where(votes.c.answer != ballots.c.answer)
    )
    changed = Counter(connection.scalars(changes))
    agreement = agreement_by_reviewer(cast[cast["counts"]])
    rows_of = cast.groupby("reviewer_id").indices
    figures = []
    for reviewer in connection.execute(select(schema.reviewers).order_by(schema.reviewers.c.id)):
        theirs = cast.iloc[rows_of.get(reviewer.id, [])]
        counted, skipped = theirs[theirs["counts"]], theirs["answer"] == Answer.SKIP
        access = "invited" if reviewer.invitation_hash else "revoked" if reviewer.revoked_at else ""
        figures.append(
            ReviewerFigures(
                reviewer.id,
                reviewer.name,
                reviewer.role,
                access,
                votes=len(counted),
                skipped=int(skipped.sum()),
                late=int(theirs["late"].sum()),
                not_blind=int((theirs["after_reveal"] & ~theirs["counts"] & ~skipped).sum()),
                changed_after_reveal=changed[reviewer.id],
                median_seconds=_defined(theirs["seconds"].dropna().median()),
                cant_tell=_defined((counted["answer"] == Label.INDETERMINATE).mean()),
                saw_scene=_defined(counted["saw_scene"].dropna().astype(float).mean()),
                agreement=_defined(agreement.get(reviewer.id, math.nan)),
            )
        )
    return figures


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
