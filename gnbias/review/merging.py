"""Add to a study what another copy of it has. Nothing is removed, and repeating is harmless.

The two copies number their rows apart, so rows are matched by what they are: a vote or a ruling by
its token, a reviewer by name, a crowd link by its code, and a person by image and annotation.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, select
from sqlalchemy.dialects.sqlite import insert

from gnbias.base.errors import InputError
from gnbias.review import schema
from gnbias.review.crowd import LinkState
from gnbias.review.database import Database
from gnbias.review.items import in_steps
from gnbias.review.known_answers import store_known_answers
from gnbias.review.leases import recount
from gnbias.review.plan import QueueReason, all_guidelines
from gnbias.review.queue import build_queue
from gnbias.review.votes import store_exclusion, update_ballots

Record = dict[str, Any]
_ACCESS = ("role", "invitation_hash", "invited_at", "revoked_at")


def merge(database: Database, other: Database) -> int:
    """Returns how many rows of votes were added."""
    if other.id != database.id:
        raise InputError("it holds another study")
    with other.reading() as theirs:
        return _Merge(database, theirs).run()


class _Merge:
    def __init__(self, database: Database, theirs: Connection) -> None:
        self._database, self._theirs = database, theirs
        self._our_ids: dict[str, dict[int, int]] = {}  # by column, then by their id

    def run(self) -> int:
        self._our_ids["image_id"] = self._numbered(schema.images, "name")
        self._our_ids["item_id"] = self._numbered(schema.items, "image_id", "annotation_id")
        self._our_ids["guidelines"] = self._guidelines()
        people = self._numbered(schema.reviewers, "name_key", bookmark=0)
        self._our_ids |= {"reviewer_id": people, "sender_id": people}
        self._update_reviewers()
        self._our_ids["link_id"] = self._numbered(schema.crowd_links, "code")
        self._update_links()
        self._participants()
        self._known_answers()
        self._exposures()
        votes = self._lacking(schema.votes, "token")
        for step in in_steps(votes):
            with self._database.writing() as connection:
                _append(connection, schema.votes, step)
                _update_ballots(connection, step)
        for step in in_steps(self._lacking(schema.rulings, "token")):
            with self._database.writing() as connection:
                _append(connection, schema.rulings, step)
                recount(connection, [row["item_id"] for row in step])
        self._queue()
        return len(votes)

    def _read(self, table: Table, *columns: str) -> Iterable[Record]:
        """Their rows, with our ids for what they refer to."""
        query = select(*table.c[columns] if columns else table.c).order_by(*table.primary_key)
        known = {name: ids for name, ids in self._our_ids.items() if name in query.selected_columns}
        for row in self._theirs.execute(query).mappings():
            yield {**row, **{name: ids.get(row[name]) for name, ids in known.items()}}

    def _lacking(self, table: Table, *key: str) -> list[Record]:
        with self._database.reading() as connection:
            ours = set(map(tuple, connection.execute(select(*table.c[key]))))
        return [row for row in self._read(table) if tuple(row[name] for name in key) not in ours]

    def _add(self, table: Table, rows: Sequence[Record]) -> None:
        for step in in_steps(rows):
            with self._database.writing() as connection:
                connection.execute(insert(table).on_conflict_do_nothing(), step)

    def _numbered(self, table: Table, *key: str, **values: object) -> dict[int, int]:
        """Add the rows that we lack, and give our id for each of theirs."""
        self._add(table, [{**row, **values, "id": None} for row in self._lacking(table, *key)])
        with self._database.reading() as connection:
            ours = {
                row[1:]: row.id for row in connection.execute(select(table.c.id, *table.c[key]))
            }
        return {
            row["id"]: ours[tuple(row[name] for name in key)]
            for row in self._read(table, "id", *key)
        }

    def _guidelines(self) -> dict[int, int]:
        def keys(row: Record) -> list[object]:
            return [(row["text"], row["version"]), (row["text"], row["created_at"])]

        table = schema.guidelines
        with self._database.writing() as connection:
            ours = list(map(dict, connection.execute(select(table).order_by("version")).mappings()))
            known = {key for row in ours for key in keys(row)}
            new = [row for row in self._read(table) if known.isdisjoint(keys(row))]
            # The last version is the one in force, so ours is repeated if it is the newer.
            if new and ours and ours[-1]["created_at"] > new[-1]["created_at"]:
                new.append(ours[-1])
            for row in new:
                connection.execute(table.insert(), {**row, "version": None})
            merged = all_guidelines(connection)
        latest = {each.text: each.version for each in merged}
        return {
            each.version: each.version if each in merged else latest[each.text]
            for each in all_guidelines(self._theirs)
        }

    def _update_reviewers(self) -> None:
        """Of two invitations or revocations, the later holds. So it does of two exclusions."""

        def changed_at(row: Any) -> tuple[str, bool]:
            when = max(row["invited_at"] or "", row["revoked_at"] or "")
            return when, row["invitation_hash"] is not None

        table = schema.reviewers
        with self._database.writing() as connection:
            ours = {row["name_key"]: row for row in connection.execute(select(table)).mappings()}
            for row in self._read(table):
                own = ours[row["name_key"]]
                values = {name: row[name] for name in _ACCESS if changed_at(row) > changed_at(own)}
                if (row["guidelines"] or 0) > (own["guidelines"] or 0):
                    values["guidelines"] = row["guidelines"]
                if row["practised_at"] and not own["practised_at"]:
                    values["practised_at"] = row["practised_at"]
                if values:
                    connection.execute(table.update().where(table.c.id == own["id"]), values)
                if _is_later(row, own, "exclusion_changed_at", "exclusion"):
                    store_exclusion(
                        connection, own["id"], row["exclusion"], row["exclusion_changed_at"]
                    )

    def _update_links(self) -> None:
        """A link that either copy has ended stays ended."""
        table = schema.crowd_links
        with self._database.writing() as connection:
            ours = {row["code"]: row for row in connection.execute(select(table)).mappings()}
            for row in self._read(table):
                own, values = ours[row["code"]], {}
                if _is_later(row, own, *(places := ("places_changed_at", "places"))):
                    values = {name: row[name] for name in places}
                if (state := LinkState.last_of(row["state"], own["state"])) != own["state"]:
                    values["state"] = state
                if values:
                    connection.execute(table.update().where(table.c.id == own["id"]), values)

    def _participants(self) -> None:
        """Whoever was shown the completion code has finished."""
        table = schema.participants
        self._add(table, self._lacking(table, "reviewer_id"))
        unfinished = table.update().where(table.c.finished_at.is_(None))
        with self._database.writing() as connection:
            for row in self._read(table):
                if row["finished_at"]:
                    theirs = unfinished.where(table.c.reviewer_id == row["reviewer_id"])
                    connection.execute(theirs.values(finished_at=row["finished_at"]))

    def _known_answers(self) -> None:
        """The later change holds, also if it is a removal."""
        table, order = schema.known_answers, ("changed_at", "use", "answer", "explanation")
        with self._database.writing() as connection:
            ours = {row["item_id"]: row for row in connection.execute(select(table)).mappings()}
            later = [
                row
                for row in self._read(table)
                if row["item_id"] not in ours or _is_later(row, ours[row["item_id"]], *order)
            ]
            store_known_answers(connection, later)

    def _exposures(self) -> None:
        """The earlier of two holds, and a vote that came after it was not blind."""
        table = schema.exposures
        upsert = insert(table)
        upsert = upsert.on_conflict_do_update(
            table.primary_key.columns,
            set_={"what": upsert.excluded.what, "created_at": upsert.excluded.created_at},
            where=upsert.excluded.created_at < table.c.created_at,
        )
        for step in in_steps(self._lacking(table, "item_id", "reviewer_id", "created_at")):
            with self._database.writing() as connection:
                # Rewriting equal ballots would count as a change, and be copied out for ever.
                _update_ballots(
                    connection, [row for row in step if connection.execute(upsert, row).rowcount]
                )

    def _queue(self) -> None:
        study, flags = schema.study, self._lacking(schema.flags, "item_id", "reason")
        # The classifier's flags are replaced as a whole, so old ones must not come back.
        self._add(
            schema.flags, flags := [f for f in flags if f["reason"] != QueueReason.CLASSIFIER]
        )
        theirs = self._theirs.execute(select(study)).one()
        with self._database.writing() as connection:
            ours = connection.execute(select(study)).one()
            if is_newer := (theirs.planned_at or "") > (ours.planned_at or ""):
                connection.execute(
                    study.update().values(plan=theirs.plan, planned_at=theirs.planned_at)
                )
        if flags or is_newer:
            build_queue(self._database, {}, recounting=is_newer)


def _is_later(theirs: Any, ours: Any, *columns: str) -> bool:
    """By the first column, a time. The others settle a tie alike in both copies."""
    first, second = ([str(row[name] or "") for name in columns] for row in (theirs, ours))
    return first > second


def _append(connection: Connection, table: Table, rows: Sequence[Record]) -> None:
    # A browser may just have sent one of them here too.
    numbered_anew = [{**row, "id": None} for row in rows]
    connection.execute(insert(table).on_conflict_do_nothing(), numbered_anew)


def _update_ballots(connection: Connection, rows: Sequence[Record]) -> None:
    item_ids: dict[int, set[int]] = defaultdict(set)
    for row in rows:
        item_ids[row["reviewer_id"]].add(row["item_id"])
    for reviewer_id, theirs in item_ids.items():
        update_ballots(connection, reviewer_id, list(theirs))
