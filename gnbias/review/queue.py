"""Which people are up for review, and in what order: a function of the flags and the plan."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS
from gnbias.review import schema
from gnbias.review.database import Database
from gnbias.review.items import in_steps, subject_items
from gnbias.review.plan import Plan, Reason, read_plan
from gnbias.review.reviewers import Reviewer
from gnbias.review.tasks import can_be_voted_blind_by, recount

PLACES_A_TIER = 2**32


class Task(NamedTuple):
    item_id: int
    reason: Reason
    in_sample: bool
    place: int


class Sent(NamedTuple):
    """What became of the images that were sent."""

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
        stored = {Task(*row) for row in connection.execute(select(*tasks.c[Task._fields]))}
    dropped = {task.item_id for task in stored} - {task.item_id for task in wanted}
    for item_ids in in_steps(list(dropped)):
        with database.writing() as connection:
            is_dropped = tasks.c.item_id.in_(item_ids) & (tasks.c.reason != Reason.SENT)
            connection.execute(tasks.delete().where(is_dropped))
    recounting = recounting or "votes" in changes
    for step in in_steps([task for task in wanted if task not in stored or recounting]):
        with database.writing() as connection:
            _store(connection, step)
    return len(wanted)


def send_to_review(database: Database, image_ids: Sequence[int], sender: Reviewer) -> Sent:
    """Put loaded images at the front of the queue."""
    tasks = schema.tasks
    with database.reading() as connection:
        item_ids, seed = subject_items(connection, image_ids), read_plan(connection).seed
    if not item_ids:
        named = f"image {image_ids[0]} is" if len(image_ids) == 1 else "each of these images is"
        raise InputError(f"{named} not loaded, or shows no person")
    flag = insert(schema.flags).values(reason=Reason.SENT, sender_id=sender.id)
    added = already_queued = for_others = 0
    for step in in_steps(list(item_ids.items())):
        chosen = tasks.c.item_id.in_([item_id for _, item_id in step])
        with database.writing() as connection:
            queued = {row.item_id: row for row in connection.execute(select(tasks).where(chosen))}
            sampled = {item_id for item_id, task in queued.items() if task.in_sample}
            if new := [
                Task(item_id, Reason.SENT, item_id in sampled, _place(Reason.SENT, image_id, seed))
                for image_id, item_id in step
                if item_id not in queued or queued[item_id].lacking
            ]:
                rows = [{"item_id": task.item_id} for task in new]
                connection.execute(flag.on_conflict_do_nothing(), rows)
                _store(connection, new)
            still_open = select(tasks.c.item_id, can_be_voted_blind_by(sender.id))
            for item_id, is_blind in connection.execute(
                still_open.where(chosen, tasks.c.lacking > 0)
            ):
                added += item_id not in queued
                already_queued += item_id in queued
                for_others += not is_blind
    return Sent(added, already_queued, len(item_ids) - added - already_queued, for_others)


def _store(connection: Connection, rows: Sequence[Task]) -> None:
    upsert = insert(schema.tasks)
    updated = {name: upsert.excluded[name] for name in Task._fields[1:]}
    connection.execute(
        upsert.on_conflict_do_update(["item_id"], set_=updated),
        [{**row._asdict(), "lacking": 0} for row in rows],
    )
    recount(connection, [row.item_id for row in rows])


def _wanted_tasks(connection: Connection, plan: Plan) -> list[Task]:
    items, flags = schema.items, schema.flags
    people = connection.execute(select(items.c.id, items.c.image_id, items.c.caption_label)).all()
    reasons: dict[int, set[Reason]] = defaultdict(set)
    for item_id, reason in connection.execute(select(flags.c.item_id, flags.c.reason)):
        if reason in (Reason.SENT, *plan.reasons):
            reasons[item_id].add(Reason(reason))

    gendered = [person for person in people if person.caption_label in GENDERS]
    gendered.sort(key=lambda person: digest("sample", plan.seed, person.image_id))
    sample = {person.id for person in gendered[: _sample_size(plan)]}
    for item_id in sample:
        reasons[item_id].add(Reason.SAMPLE)

    tasks = []
    for item_id, image_id, _ in people:
        if item_id in reasons:
            why = min(reasons[item_id], key=list(Reason).index)
            tasks.append(Task(item_id, why, item_id in sample, _place(why, image_id, plan.seed)))
    tasks.sort(key=lambda task: task.place)
    fixed = [task for task in tasks if task.in_sample or task.reason is Reason.SENT]
    others = [task for task in tasks if not task.in_sample and task.reason is not Reason.SENT]
    return fixed + others[: None if plan.size is None else plan.size - len(sample)]


def _sample_size(plan: Plan) -> int:
    if Reason.SAMPLE not in plan.reasons:
        return 0
    if plan.size is None:
        return plan.sample
    return min(plan.sample, plan.size if set(plan.reasons) == {Reason.SAMPLE} else plan.size // 2)


def _place(reason: Reason, image_id: int, seed: int) -> int:
    """After the conflicts all reasons are shuffled together.

    So the order hints at no reason, and the part of the sample reviewed so far is random too.
    """
    tier = {Reason.SENT: 0, Reason.CONFLICT: 1}.get(reason, 2)
    return tier * PLACES_A_TIER + int(digest("place", seed, image_id)[:8], 16)
