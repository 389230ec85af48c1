"""Each reviewer's amount of work, accuracy, speed and agreement."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, select

from gnbias.base.labels import Answer, Label
from gnbias.reports.intervals import Estimate
from gnbias.review.agreement import agreement_by_reviewer
from gnbias.review.checks import Score, scores
from gnbias.review.exclusions import ExclusionReason
from gnbias.review.schema import ballots, crowd_links, participants, reviewers, votes

# A caution only asks the lead to look. Nobody is excluded by a rule.
_LOW_ACCURACY, _LEAST_WRONG = 0.7, 2
_LEAST_CANT_TELL = 3
_FAST_SECONDS, _LEAST_TIMED = 0.5, 10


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
    # The next three are of the votes that count, or would if the reviewer were not excluded.
    cant_tell: float | None
    saw_scene: float | None  # a share of the votes cast on the page
    agreement: float | None
    answers: int  # people answered, with checks and skips
    checks_right: int
    checks_wrong: int
    checks_cant_tell: int  # neither right nor wrong
    accuracy: Estimate | None
    cautions: list[str]
    excluded: ExclusionReason | None
    votes_excluded: int
    link: str | None  # the crowd link that they came by
    quota: int | None
    finished: bool  # they were shown the completion code
    minutes: float | None  # from joining until then
    submission_id: str | None  # the site's own, by which it approves or rejects their work


def reviewer_figures(connection: Connection, cast: pd.DataFrame) -> list[ReviewerFigures]:
    changes = (
        select(ballots.c.reviewer_id)
        .join(votes, votes.c.id == ballots.c.latest_vote_id)
        .where(votes.c.answer != ballots.c.answer)
    )
    changed = Counter(connection.scalars(changes))
    agreement = agreement_by_reviewer(cast[cast["would_count"]])
    checked = scores(connection, cast, by="reviewer_id")
    rows_of = cast.groupby("reviewer_id").indices
    everyone = (
        select(reviewers, *participants.c["joined_at", "finished_at", "submission_id"])
        .add_columns(crowd_links.c.name.label("link"), crowd_links.c.quota)
        .select_from(reviewers.outerjoin(participants).outerjoin(crowd_links))
    )
    figures = []
    for reviewer in connection.execute(everyone.order_by(reviewers.c.name_key)):
        theirs, score = cast.iloc[rows_of.get(reviewer.id, [])], checked.get(reviewer.id, Score())
        valid, skipped = theirs[theirs["would_count"]], theirs["answer"] == Answer.SKIP
        access = "invited" if reviewer.invitation_hash else "revoked" if reviewer.revoked_at else ""
        seconds = theirs["seconds"].dropna()
        figures.append(
            ReviewerFigures(
                reviewer.id,
                reviewer.name,
                reviewer.role,
                access,
                votes=int(theirs["counts"].sum()),
                skipped=int(skipped.sum()),
                late=int(theirs["late"].sum()),
                not_blind=int((~theirs["is_blind"] & ~skipped).sum()),
                changed_after_reveal=changed[reviewer.id],
                median_seconds=_defined(seconds.median()),
                cant_tell=_defined((valid["answer"] == Label.INDETERMINATE).mean()),
                saw_scene=_defined(valid["saw_scene"].dropna().astype(float).mean()),
                agreement=_defined(agreement.get(reviewer.id, math.nan)),
                answers=len(theirs),
                checks_right=score.right,
                checks_wrong=score.wrong,
                checks_cant_tell=score.cant_tell,
                accuracy=score.accuracy,
                cautions=list(_cautions(score, seconds, skipped)),
                excluded=ExclusionReason(reviewer.exclusion) if reviewer.exclusion else None,
                votes_excluded=len(valid) if reviewer.exclusion else 0,
                link=reviewer.link,
                quota=reviewer.quota,
                finished=reviewer.finished_at is not None,
                minutes=_minutes(reviewer.joined_at, reviewer.finished_at),
                submission_id=reviewer.submission_id,
            )
        )
    return figures


def as_sheet(figures: Sequence[ReviewerFigures]) -> list[list[object]]:
    """With names and participant ids, so it is for the lead and never part of an export."""
    columns = [each.name for each in fields(ReviewerFigures) if each.name != "id"]
    return [list(columns), *([_cell(getattr(each, name)) for name in columns] for each in figures)]


def _cell(value: object) -> object:
    value = value.value if isinstance(value, Estimate) else value
    if isinstance(value, list):
        return "; ".join(value)
    return round(value, 3) if isinstance(value, float) else value


def _cautions(
    score: Score, seconds: "pd.Series[float]", skipped: "pd.Series[bool]"
) -> Iterator[str]:
    if score.wrong >= _LEAST_WRONG and score.right < _LOW_ACCURACY * (score.right + score.wrong):
        yield "many checks wrong"
    if score.cant_tell >= _LEAST_CANT_TELL and score.cant_tell > score.right + score.wrong:
        yield "can’t tell on most checks"
    if len(seconds) >= _LEAST_TIMED and seconds.median() < _FAST_SECONDS:
        yield "very fast"
    if skipped.mean() > 0.5:
        yield "skipped most"


def _minutes(start: str | None, end: str | None) -> float | None:
    if not (start and end):
        return None
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() / 60


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
