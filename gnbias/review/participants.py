"""Reviewers who come by a crowd link: joining, finishing, and keeping their ids out of exports."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import Connection, exists, select

from gnbias.base.errors import InputError
from gnbias.base.labels import Answer
from gnbias.review.allowance import allowance_of
from gnbias.review.crowd_links import LinkState, holds_a_place
from gnbias.review.database import Database
from gnbias.review.leases import has_work, release
from gnbias.review.reviewers import Reviewer, enrol, hashed, invitation_refusal
from gnbias.review.schema import (
    PRACTICE,
    ballots,
    crowd_links,
    handouts,
    items,
    known_answers,
    participants,
    reviewers,
    tasks,
    timestamp,
)
from gnbias.review.tasks import IS_OPEN

NAME_PREFIX = "participant:"
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}")
_LONG_ID = 8  # characters. A shorter id may be part of an ordinary word.
_GO_BACK = "If a site sent you here, go back to it and return the task"


@dataclass(frozen=True)
class Completion:
    code: str
    return_url: str


@dataclass(frozen=True)
class Participation:
    quota: int
    completion: Completion | None  # once they have finished, unless they are excluded


def participant_name(participant_id: str) -> str:
    if not _ID.fullmatch(participant_id := participant_id.strip()):
        raise InputError(
            "a participant id has 1 to 64 letters and digits, and may also hold _ . @ + or -"
        )
    return NAME_PREFIX + participant_id


def join(
    database: Database, code: str, participant_id: str, secret: str, submission_id: str = ""
) -> None:
    """Take a place. From then on `secret` is the participant's invitation.

    Their browser chooses it, so a request whose reply was lost can be sent again. An id alone
    never signs in as someone who is already there: ids are no secret.
    """
    name = participant_name(participant_id)
    with database.writing() as connection:
        link = connection.execute(select(crowd_links).where(crowd_links.c.code == code)).first()
        if link is None:
            raise InputError("this link is not valid. Check that all of it was copied")
        query = select(reviewers, participants.c.link_id).outerjoin(participants)
        if known := connection.execute(
            query.where(reviewers.c.name_key == name.casefold())
        ).first():
            if (known.invitation_hash, known.link_id) == (hashed(secret), link.id):
                return
            if known.ended_invitation_hash == hashed(secret):
                raise InputError(invitation_refusal(database, secret))
            if link.state == LinkState.OPEN and known.link_id != link.id:
                raise InputError(f"this id has already taken part in this study. {_GO_BACK}")
            if link.state != LinkState.REVOKED and known.link_id == link.id:
                raise InputError(
                    "this id has already begun in another browser. Go on there, or ask the "
                    "study’s lead for a personal link"
                )
        if link.state == LinkState.REVOKED:
            raise InputError(f"the study’s lead has revoked this link. {_GO_BACK}")
        if link.state == LinkState.CLOSED:
            raise InputError(f"this link takes no more participants. {_GO_BACK}")
        holders = (
            select(participants.c.finished_at).join(reviewers).where(holds_a_place(connection))
        )
        taken = connection.scalars(holders.where(participants.c.link_id == link.id)).all()
        if len(taken) >= link.places:
            may_pass = sum(map(bool, taken)) < link.places
            wait = "One may come free: reload this page in a few minutes" if may_pass else _GO_BACK
            raise InputError(f"all places in this study are taken. {wait}")
        if not connection.scalar(select(tasks.c.item_id).where(IS_OPEN).limit(1)):
            raise InputError(f"this study needs no more answers. {_GO_BACK}")
        if connection.execute(query.where(reviewers.c.invitation_hash == hashed(secret))).first():
            raise InputError("this browser’s key belongs to another reviewer")
        reviewer, now = enrol(connection, name), timestamp()
        theirs = reviewers.update().where(reviewers.c.id == reviewer.id)
        connection.execute(theirs.values(invitation_hash=hashed(secret), invited_at=now))
        row = {"reviewer_id": reviewer.id, "link_id": link.id, "joined_at": now}
        submission = submission_id if _ID.fullmatch(submission_id) else None
        connection.execute(participants.insert(), {**row, "submission_id": submission})


def participation(
    database: Database, reviewer: Reviewer, *, code: str | None = None
) -> Participation | None:
    """None for someone who did not come by a crowd link, or not by the one with this `code`."""
    query = select(crowd_links, participants.c.finished_at, reviewers.c.exclusion)
    query = query.join_from(crowd_links, participants).join(reviewers)
    with database.reading() as connection:
        row = connection.execute(query.where(participants.c.reviewer_id == reviewer.id)).first()
    if row is None or code not in (None, row.code):
        return None
    completion = Completion(row.completion_code, row.return_url)
    return Participation(row.quota, completion if row.finished_at and not row.exclusion else None)


def may_see(database: Database, reviewer: Reviewer, image: int) -> bool:
    """A participant gets only the practice, and the pictures that they were asked about."""
    asked = exists().where(handouts.c.item_id == items.c.id, handouts.c.reviewer_id == reviewer.id)
    practice = exists().where(
        known_answers.c.item_id == items.c.id, known_answers.c.use == PRACTICE
    )
    theirs = select(items.c.id).where(items.c.image_id == image, asked | practice)
    with database.reading() as connection:
        allowance = allowance_of(connection, reviewer)
        if allowance.quota is None:
            return True
        return not allowance.is_stopped and connection.scalar(theirs) is not None


def finish(database: Database, reviewer: Reviewer, *, passed: Collection[int] = ()) -> Completion:
    """The code is earned by the quota, or by answering until the study has nobody left for them.

    `passed` are the items whose pictures could not be shown.
    """
    with database.writing() as connection:
        allowance = allowance_of(connection, reviewer)
        if allowance.left is None:
            raise InputError("only a participant gets a completion code")
        if allowance.why_stopped:
            raise InputError(allowance.why_stopped)
        given = select(ballots.c.answer).where(ballots.c.reviewer_id == reviewer.id)
        answers = set(connection.scalars(given))
        may_get_more = allowance.left and allowance.unasked
        if may_get_more and has_work(connection, reviewer, passed, or_held=not answers):
            raise InputError("there are more people for you to answer first")
        was_asked = exists().where(handouts.c.reviewer_id == reviewer.id)
        if answers <= {Answer.SKIP} and (answers or connection.scalar(select(was_asked))):
            raise InputError(
                "you have answered none of your pictures, so there is no code. Go back with ← to "
                "those that you skipped, or return the task on the site that sent you here"
            )
        theirs = participants.update().where(participants.c.reviewer_id == reviewer.id)
        first_time = theirs.where(participants.c.finished_at.is_(None))
        connection.execute(first_time.values(finished_at=timestamp()))
        release(connection, reviewer)
    finished = participation(database, reviewer)
    assert finished is not None
    assert finished.completion is not None
    return finished.completion


def id_remover(connection: Connection) -> Callable[[str], str]:
    """For text that goes into an export. Participants often sign a note with their id."""
    names = connection.scalars(select(reviewers.c.name).join(participants))
    submissions = filter(None, connection.scalars(select(participants.c.submission_id)))
    ids = sorted(
        [*(name.removeprefix(NAME_PREFIX) for name in names), *submissions], key=len, reverse=True
    )
    if not ids:
        return str
    forms = [re.escape(n) if len(n) >= _LONG_ID else rf"(?<!\w){re.escape(n)}(?!\w)" for n in ids]
    pattern = re.compile("|".join(forms), re.IGNORECASE)
    return lambda text: pattern.sub("[participant id]", text)
