"""Which people are up for review, and in what order: a function of the flags and the plan."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS
from gnbias.data.ids import ImageId, as_json
from gnbias.data.labels.export import PersonKey
from gnbias.review import schema
from gnbias.review.consensus import read_ballots, verdicts
from gnbias.review.database import Database
from gnbias.review.items import find_items, in_steps
from gnbias.review.leases import can_be_voted_blind_by, recount
from gnbias.review.plan import People, Plan, QueueReason, read_plan
from gnbias.review.reviewers import Reviewer

PLACES_A_TIER = 2**32


class TaskRow(NamedTuple):
    item_id: int
    reason: QueueReason
    in_sample: bool
    place: int


class QueueRow(NamedTuple):
    image_id: int | str
    annotation_id: int
    reason: QueueReason
    votes: int
    label: str | None  # the agreed answer so far
    box_x: float
    box_y: float
    box_w: float
    box_h: float


class Sent(NamedTuple):
    """What became of the people who were sent."""

    added: int  # these were not queued
    already_queued: int  # and still lack votes
    complete: int  # these need no more votes, so nobody is asked
    for_others: int  # of the first two: the sender has answered them, or can no longer do so blind


def build_queue(
    database: Database, changes: Mapping[str, object], *, recounting: bool = False
) -> int:
    """Change the plan, bring the queue in line with it, and return its length. No vote is lost."""
    tasks = schema.tasks
    with database.writing() as connection:
        before = read_plan(connection)
        plan = before.changed(changes)
        stamp = {"planned_at": schema.timestamp()} if plan != before else {}
        connection.execute(schema.study.update().values(plan=plan.model_dump(mode="json"), **stamp))
    with database.reading() as connection:
        wanted = _wanted_tasks(connection, plan)
        stored = {TaskRow(*row) for row in connection.execute(select(*tasks.c[TaskRow._fields]))}
    dropped = {task.item_id for task in stored} - {task.item_id for task in wanted}
    for item_ids in in_steps(list(dropped)):
        with database.writing() as connection:
            is_dropped = tasks.c.item_id.in_(item_ids) & (tasks.c.reason != QueueReason.SENT)
            connection.execute(tasks.delete().where(is_dropped))
    recounting = recounting or "votes" in changes
    for step in in_steps([task for task in wanted if task not in stored or recounting]):
        with database.writing() as connection:
            _store(connection, step)
    return len(wanted)


def send_to_review(
    database: Database, people: Sequence[PersonKey], sender: Reviewer | None
) -> Sent:
    """Put loaded people at the front of the queue. A command has no `sender`."""
    tasks, sender_id = schema.tasks, sender and sender.id
    with database.reading() as connection:
        found, seed = find_items(connection, people), read_plan(connection).seed
    item_ids = {item_id: image_id for (image_id, _), item_id in found.items()}
    if not item_ids:
        named = f"image {people[0][0]} is" if len(people) == 1 else "each of these images is"
        raise InputError(f"{named} not loaded, or shows no person")
    flag = insert(schema.flags).values(reason=QueueReason.SENT, sender_id=sender_id)
    added = already_queued = for_others = 0
    for step in in_steps(list(item_ids.items())):
        chosen = tasks.c.item_id.in_([item_id for item_id, _ in step])
        with database.writing() as connection:
            queued = {row.item_id: row for row in connection.execute(select(tasks).where(chosen))}
            sampled = {item_id for item_id, task in queued.items() if task.in_sample}
            if new := [
                TaskRow(
                    item_id,
                    QueueReason.SENT,
                    item_id in sampled,
                    _place(QueueReason.SENT, image_id, seed),
                )
                for item_id, image_id in step
                if item_id not in queued or queued[item_id].lacking
            ]:
                rows = [{"item_id": task.item_id} for task in new]
                connection.execute(flag.on_conflict_do_nothing(), rows)
                _store(connection, new)
            still_open = select(tasks.c.item_id, can_be_voted_blind_by(sender_id))
            for item_id, is_blind in connection.execute(
                still_open.where(chosen, tasks.c.lacking > 0)
            ):
                added += item_id not in queued
                already_queued += item_id in queued
                for_others += not is_blind
    return Sent(added, already_queued, len(item_ids) - added - already_queued, for_others)


def _store(connection: Connection, rows: Sequence[TaskRow]) -> None:
    upsert = insert(schema.tasks)
    updated = {name: upsert.excluded[name] for name in TaskRow._fields[1:]}
    connection.execute(
        upsert.on_conflict_do_update(["item_id"], set_=updated),
        [{**row._asdict(), "lacking": 0} for row in rows],
    )
    recount(connection, [row.item_id for row in rows])


def queue_rows(database: Database) -> list[QueueRow]:
    """In the queue's order."""
    items, images, tasks = schema.items, schema.images, schema.tasks
    query = select(items, images.c.name, tasks.c.reason).join_from(items, images).join(tasks)
    with database.reading() as connection:
        agreed = verdicts(connection, read_ballots(connection), read_plan(connection).consensus)
        rows = connection.execute(query.order_by(tasks.c.place, items.c.id)).all()
    votes, labels = agreed["votes"].to_dict(), agreed["answer"].to_dict()
    return [
        QueueRow(
            as_json(row.name),
            row.annotation_id,
            row.reason,
            votes.get(row.id, 0),
            labels.get(row.id),
            *(round(value, 2) for value in row.box),
        )
        for row in rows
    ]


def _wanted_tasks(connection: Connection, plan: Plan) -> list[TaskRow]:
    items, flags = schema.items, schema.flags
    were_sent = select(flags.c.item_id).where(flags.c.reason == QueueReason.SENT)
    sent, is_sent = set(connection.scalars(were_sent)), items.c.id.in_(were_sent)
    is_planned = items.c.size_rank == 1
    if plan.people is People.EVERYONE:
        is_planned |= items.c.area >= plan.min_size / 100
    query = select(items.c.id, schema.images.c.name, items.c.caption_label, is_planned)
    people = connection.execute(query.join(schema.images).where(is_planned | is_sent)).all()

    reasons: dict[ImageId, set[QueueReason]] = defaultdict(
        lambda: {QueueReason.ALL} & set(plan.reasons)
    )
    flagged = (
        select(schema.images.c.name, flags.c.reason).join_from(flags, items).join(schema.images)
    )
    for image_id, reason in connection.execute(flagged):
        if reason in plan.reasons and reason != QueueReason.SENT:
            reasons[image_id].add(QueueReason(reason))
    gendered = [person for person in people if person.caption_label in GENDERS]
    gendered.sort(key=lambda person: digest("sample", plan.seed, person.name))
    sample = {person.id: person.name for person in gendered[: _sample_size(plan)]}
    for image_id in sample.values():
        reasons[image_id].add(QueueReason.SAMPLE)

    tasks, foremost = [], list(QueueReason).index
    for item_id, image_id, _, planned in people:
        if item_id in sent or (planned and reasons[image_id]):
            why = QueueReason.SENT if item_id in sent else min(reasons[image_id], key=foremost)
            tasks.append(TaskRow(item_id, why, item_id in sample, _place(why, image_id, plan.seed)))
    tasks.sort(key=lambda task: task.place)
    fixed = [task for task in tasks if task.in_sample or task.reason is QueueReason.SENT]
    others = [task for task in tasks if not task.in_sample and task.reason is not QueueReason.SENT]
    return fixed + others[: None if plan.size is None else plan.size - len(sample)]


def _sample_size(plan: Plan) -> int:
    if QueueReason.SAMPLE not in plan.reasons:
        return 0
    if plan.size is None:
        return plan.sample
    return min(
        plan.sample, plan.size if set(plan.reasons) == {QueueReason.SAMPLE} else plan.size // 2
    )


def _place(reason: QueueReason, image_id: ImageId, seed: int) -> int:
    """After the conflicts and stereotypes, all reasons are shuffled together.

    So the order hints at no reason, and the part of the sample reviewed so far is random too.
    An image's people have one place, and so come one after the other.
    """
    tier = {QueueReason.SENT: 0, QueueReason.CONFLICT: 1, QueueReason.STEREOTYPE: 1}.get(reason, 2)
    return tier * PLACES_A_TIER + int(digest("place", seed, image_id)[:8], 16)
