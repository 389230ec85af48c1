"""Where a study stands: progress, reviewers, agreement, and the estimate of guesses."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, func, select

from gnbias.base.labels import Answer, Label
from gnbias.reports.intervals import Estimate
from gnbias.review import schema
from gnbias.review.agreement import krippendorff_alpha
from gnbias.review.consensus import BY_A_LEAD, COUNTED, LABELS, RULING, read_ballots, verdicts
from gnbias.review.database import Database
from gnbias.review.guesses import Guesses, estimate_guesses
from gnbias.review.plan import Plan, Reason, read_plan
from gnbias.review.reviewer_figures import ReviewerFigures, reviewer_figures


@dataclass(frozen=True)
class Status:
    loaded: int  # images with a person
    people: int  # in them
    queued: int
    reasons: dict[Reason, int]  # each queued person once, under their foremost reason
    waiting: int  # queued, with no vote
    complete: int  # queued, and lacking no vote
    lacking: int  # votes that the queue still wants
    reviewed: int  # with a vote that counts, or a lead's answer. Each is one of the next three:
    agreed: dict[Answer, int]  # by a lead's answer, or by more than half of two or more votes
    single: int
    split: int
    votes: int  # that count
    labels: dict[Label, int]
    wrong_box: int
    rulings: int
    check_items: int
    practice_items: int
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
    figures = reviewer_figures(connection, cast)
    own = pd.Index(COUNTED).get_indexer(pd.Index(agreed["answer"]))
    has_majority = 2 * agreed[COUNTED].to_numpy()[np.arange(len(own)), own] > agreed["votes"]
    by_a_lead = agreed["decided_by"].isin(BY_A_LEAD)
    uses = Counter(connection.scalars(select(schema.known_answers.c.use)))
    is_single = ~by_a_lead & (agreed["votes"] == 1)
    is_agreed = by_a_lead | (has_majority & ~is_single)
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
        check_items=uses[schema.CHECK],
        practice_items=uses[schema.PRACTICE],
        reviewers={each.name: each.votes for each in figures if each.votes},
        reviewer_figures=sorted(figures, key=lambda each: each.id),  # as the pseudonyms are
        alpha=krippendorff_alpha(agreed[LABELS].to_numpy()),
        alpha_items=int((agreed[LABELS].sum(axis="columns") >= 2).sum()),
        guesses=estimate_guesses(connection, cast, agreed),
        plan=read_plan(connection),
    )
