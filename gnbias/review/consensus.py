"""One answer for each person, from blind votes that were in time, or from a lead."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, Select, select

from gnbias.base.labels import Answer, Label
from gnbias.review.ballots import IMPORT
from gnbias.review.exposures import AFTER_REVEAL
from gnbias.review.plan import Consensus
from gnbias.review.schema import (
    IN_USE,
    ballots,
    images,
    items,
    known_answers,
    reviewers,
    rulings,
    tasks,
    votes,
)

LABELS = [label.value for label in Label]
COUNTED = [*LABELS, Answer.WRONG_BOX.value]
RULING, KNOWN_ANSWER = BY_A_LEAD = ("ruling", "known_answer")
_MAX_ROUNDS = 200
_SETTLED = 1e-6
_PSEUDO_VOTES = 0.01  # so that a mistake which a reviewer never made is unlikely, not impossible


def frame(connection: Connection, query: Select) -> pd.DataFrame:  # type: ignore[type-arg]
    rows = connection.execute(query)
    return pd.DataFrame(list(map(tuple, rows)), columns=list(rows.keys()))


def read_ballots(connection: Connection) -> pd.DataFrame:
    """Each reviewer's deciding vote on each item. `would_count` is `counts`, but for exclusions."""
    query = select(
        *ballots.c["item_id", "reviewer_id", "answer", "counts"],
        *votes.c["seconds", "saw_scene", "late", "source", "checked"],
        AFTER_REVEAL,
    ).join(votes, votes.c.id == ballots.c.blind_vote_id)
    kinds = {"item_id": int, "reviewer_id": int, "seconds": float}
    flags = dict.fromkeys(["counts", "late", "checked", "after_reveal"], bool)
    cast = frame(connection, query).astype(kinds | flags)
    excluded = connection.scalars(select(reviewers.c.id).where(reviewers.c.exclusion.is_not(None)))
    is_blind = ~cast["after_reveal"] | (cast["source"] == IMPORT)
    is_known = cast["item_id"].isin(_known_answers(connection))
    return cast.assign(
        is_blind=is_blind,
        excluded=cast["reviewer_id"].isin(excluded.all()),
        would_count=is_blind & ~cast["late"] & (cast["answer"] != Answer.SKIP) & ~is_known,
    )


def _known_answers(connection: Connection) -> dict[int, str]:
    return dict(
        connection.execute(select(*known_answers.c["item_id", "answer"]).where(IN_USE)).all()
    )


def latest_rulings(connection: Connection) -> dict[int, Row[Any]]:
    """By item, without those that were withdrawn."""
    in_order = select(rulings).order_by(rulings.c.created_at, rulings.c.id)
    latest = {row.item_id: row for row in connection.execute(in_order)}
    return {item_id: row for item_id, row in latest.items() if row.answer}


def answers_by_a_lead(connection: Connection) -> dict[int, str]:
    """By item. A known answer overrides a ruling."""
    ruled = {item_id: row.answer for item_id, row in latest_rulings(connection).items()}
    return ruled | _known_answers(connection)


def verdicts(connection: Connection, cast: pd.DataFrame, method: Consensus) -> pd.DataFrame:
    """A row for each item with a counted vote, a ruling or a known answer.

    It holds the count of each answer, `votes`, the agreed `answer`, `decided_by`, and what is
    known of the person.
    """
    counted = cast[cast["counts"]]
    ruled, known = answers_by_a_lead(connection), _known_answers(connection)
    table = vote_counts(counted)
    table = table.reindex(sorted({*table.index, *ruled}), fill_value=0)
    total = table.sum(axis="columns")
    answer = majority(table[LABELS])
    if method is Consensus.DAWID_SKENE:
        answer.update(_weighed(counted[counted["answer"].isin(LABELS)]))
    # A tie is enough here: a label that may be of nobody must not train.
    answer[2 * table[Answer.WRONG_BOX.value] >= total] = Answer.WRONG_BOX.value
    answer.update(pd.Series(ruled, dtype=object))
    decided_by = np.select(
        [table.index.isin(known), table.index.isin(ruled)], [KNOWN_ANSWER, RULING], method.value
    )
    people = (
        select(*items.c["id", "annotation_id", "box", "caption_label", "size_rank"])
        .add_columns(images.c.name.label("image_id"), images.c.split)
        .add_columns(*tasks.c["reason", "in_sample", "lacking"])
        .select_from(items.join(images).outerjoin(tasks))
    )
    table = table.assign(votes=total, answer=answer, decided_by=decided_by)
    table = table.join(frame(connection, people).set_index("id"))
    return table.assign(in_sample=table["in_sample"].eq(True))


def vote_counts(counted: pd.DataFrame) -> pd.DataFrame:
    """A row for each item, and a column for each answer."""
    counts = counted.groupby(["item_id", "answer"]).size().unstack(fill_value=0)
    return counts.reindex(columns=COUNTED, fill_value=0).astype(int)


def majority(counts: pd.DataFrame) -> "pd.Series[str]":
    """Each item's label with more than half of its votes. Without one, reviewers could not tell."""
    has_majority = 2 * counts.max(axis="columns") > counts.sum(axis="columns")
    likeliest = counts.idxmax(axis="columns").astype(object)
    return likeliest.where(has_majority, Label.INDETERMINATE.value)


def _weighed(labelled: pd.DataFrame) -> "pd.Series[str]":
    if labelled.empty:
        return pd.Series(dtype=object)
    numbers, item_ids = pd.factorize(labelled["item_id"])
    answers = pd.Index(LABELS).get_indexer(pd.Index(labelled["answer"]))
    belief = dawid_skene(numbers, pd.factorize(labelled["reviewer_id"])[0], answers, len(LABELS))
    # Rounded, so that an even split stays a tie.
    return majority(pd.DataFrame(belief.round(6), index=item_ids, columns=LABELS))


def dawid_skene(
    items: NDArray[np.intp], reviewers: NDArray[np.intp], answers: NDArray[np.intp], classes: int
) -> NDArray[np.float64]:
    """Dawid and Skene (1979): weigh each reviewer by a confusion matrix learned from the votes.

    Gives each item's probability for each class. The three arrays number each vote's parts from 0.
    """
    item_count, cells = items.max() + 1, reviewers * classes + answers
    cell_count = (reviewers.max() + 1) * classes

    def summed(by: NDArray[np.intp], rows: NDArray[np.float64], size: int) -> NDArray[np.float64]:
        return np.stack([np.bincount(by, column, size) for column in rows.T], axis=1)

    belief = summed(items, np.eye(classes)[answers], item_count)  # (items, true class)
    belief /= belief.sum(1, keepdims=True)
    for _ in range(_MAX_ROUNDS):
        prior = belief.sum(0) + _PSEUDO_VOTES
        confusion = summed(cells, belief[items], cell_count).reshape(-1, classes, classes)
        confusion += _PSEUDO_VOTES  # (reviewers, answer, true class)
        confusion /= confusion.sum(1, keepdims=True)
        evidence = summed(items, np.log(confusion).reshape(-1, classes)[cells], item_count)
        evidence += np.log(prior)
        previous, belief = belief, np.exp(evidence - evidence.max(1, keepdims=True))
        belief /= belief.sum(1, keepdims=True)
        if np.abs(belief - previous).max() < _SETTLED:
            break
    return belief
