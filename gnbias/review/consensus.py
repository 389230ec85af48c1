"""One label from several reviewers' votes."""

import pandas as pd
from sqlalchemy import Connection, func, select

from gnbias.base.labels import Label
from gnbias.review.votes import standing_votes


def vote_counts(connection: Connection) -> pd.DataFrame:
    """Standing votes: a row for each item that has any, and a column for each label."""
    standing = standing_votes()
    keys = (standing.c.item_id, standing.c.answer)
    rows = connection.execute(select(*keys, func.count()).group_by(*keys)).all()
    counts = pd.DataFrame(rows, columns=["item_id", "answer", "votes"])
    table = counts.pivot(index="item_id", columns="answer", values="votes")
    return table.reindex(columns=[label.value for label in Label]).fillna(0).astype(int)


def majority(counts: pd.DataFrame) -> "pd.Series[str]":
    """Each item's label with more than half of its votes. Without one, reviewers could not tell."""
    has_majority = 2 * counts.max(axis="columns") > counts.sum(axis="columns")
    return counts.idxmax(axis="columns").where(has_majority, Label.INDETERMINATE.value).astype(str)
