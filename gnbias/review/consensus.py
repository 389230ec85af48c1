"""One answer for each person: from the votes that count, or by a lead's ruling."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, Select, func, literal, or_, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer, Label
from gnbias.review.database import Database
from gnbias.review.exposures import AFTER_REVEAL, Seen, record_seen
from gnbias.review.items import ITEMS, Item
from gnbias.review.leases import awaited_items, recount
from gnbias.review.plan import Consensus
from gnbias.review.reviewers import Reviewer
from gnbias.review.schema import (
    IN_USE,
    KNOWN_ITEMS,
    ballots,
    images,
    items,
    known_answers,
    reviewers,
    rulings,
    tasks,
    timestamp,
    votes,
)
from gnbias.review.votes import IMPORT, Decision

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


class ShownVote(NamedTuple):
    reviewer_id: int
    reviewer: str
    answer: Answer  # the blind one, if they gave any
    latest: Answer
    late: bool
    counts: bool
    excluded: bool
    note: str


@dataclass(frozen=True)
class Dispute:
    item: Item
    votes: list[ShownVote]
    ruling: Answer | None
    ruling_note: str
    shows_others: bool  # a vote or a ruling that is not the lead's own


@dataclass(frozen=True)
class DisputePage:
    disputes: list[Dispute]
    page: int  # from 0
    pages: int
    total: int
    withheld: list[int]  # items that await the lead's own blind vote


def list_disputes(
    database: Database,
    lead: Reviewer,
    *,
    settled: bool,
    page: int,
    size: int,
    anyway: Collection[int] = (),
) -> DisputePage:
    """People whose votes differ or carry a note; with `settled`, those who have a ruling.

    The items in `anyway` are shown though they await the lead's vote, and on the first one's page.
    """
    noted = select(ballots.c.item_id).join(votes, votes.c.id == ballots.c.latest_vote_id)
    noted = noted.join(reviewers, reviewers.c.id == ballots.c.reviewer_id)
    differing = select(ballots.c.item_id).where(ballots.c.counts).group_by(ballots.c.item_id)
    query = ITEMS.where(
        or_(
            items.c.id.in_(differing.having(func.count(ballots.c.answer.distinct()) > 1)),
            items.c.id.in_(noted.where(votes.c.note != "", reviewers.c.exclusion.is_(None))),
            items.c.id.in_(select(rulings.c.item_id).where(literal(settled))),
        ),
        items.c.id.not_in(KNOWN_ITEMS),
    )
    awaited = awaited_items(database, lead)
    with database.reading() as connection:
        ruled = latest_rulings(connection)
        rows = connection.execute(query.order_by(items.c.id))
        found = [Item.from_row(row) for row in rows if (row.id in ruled) == settled]
        withheld = {item.id for item in found if item.id in awaited} - set(anyway)
        shown = [item for item in found if item.id not in withheld]
        pages = max(-(-len(shown) // size), 1)
        page = next((n // size for n, item in enumerate(shown) if item.id in anyway), page)
        page = min(max(page, 0), pages - 1)
        disputes = [
            _dispute(connection, lead, item, ruled.get(item.id))
            for item in shown[page * size : (page + 1) * size]
        ]
    record_seen(database, lead, Seen.VOTES, [d.item.id for d in disputes if d.shows_others])
    return DisputePage(disputes, page, pages, len(shown), sorted(withheld))


def rule(database: Database, lead: Reviewer, ruling: Decision) -> None:
    """Set the person's answer, which ends voting on them."""
    if ruling.answer is Answer.SKIP:
        raise InputError("a ruling is a label or “wrong box”")
    with database.writing() as connection:
        image = connection.scalar(select(items.c.image_id).where(items.c.id == ruling.item))
        if image != ruling.image:
            raise InputError("this person is not in the study")
        if connection.scalar(KNOWN_ITEMS.where(known_answers.c.item_id == ruling.item)):
            raise InputError("this person has a known answer; remove that first")
        last_at = select(func.max(rulings.c.created_at)).where(rulings.c.item_id == ruling.item)
        row = {
            **ruling.model_dump(include={"token", "answer", "note"}),
            "item_id": ruling.item,
            "reviewer_id": lead.id,
            "created_at": max(timestamp(), connection.scalar(last_at) or ""),
        }
        connection.execute(insert(rulings).on_conflict_do_nothing(), row)
        recount(connection, [ruling.item])


def _dispute(
    connection: Connection, lead: Reviewer, item: Item, ruling: Row[Any] | None
) -> Dispute:
    blind = votes.alias()
    query = (
        select(reviewers.c.id, reviewers.c.name, ballots.c.answer, votes.c.answer)
        .add_columns(blind.c.late, ballots.c.counts, reviewers.c.exclusion.is_not(None))
        .add_columns(votes.c.note)
        .select_from(ballots.join(reviewers))
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .join(blind, blind.c.id == ballots.c.blind_vote_id)
        .where(ballots.c.item_id == item.id)
        .order_by(ballots.c.blind_vote_id)
    )
    shown = [
        ShownVote(reviewer_id, name, Answer(answer), Answer(latest), *rest)
        for reviewer_id, name, answer, latest, *rest in connection.execute(query)
    ]
    shows_others = any(each.reviewer_id != lead.id for each in shown)
    if ruling is None:
        return Dispute(item, shown, None, "", shows_others)
    shows_others |= ruling.reviewer_id != lead.id
    return Dispute(item, shown, Answer(ruling.answer), ruling.note, shows_others)
