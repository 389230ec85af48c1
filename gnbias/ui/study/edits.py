"""Keep one lead from overwriting another unawares: each change says what its page had shown."""

import threading
from collections.abc import Mapping
from typing import Any

from gnbias.base.settings import Settings
from gnbias.review.consensus import latest_rulings
from gnbias.review.database import Database
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.known_answers import PHRASES, known_answer_of
from gnbias.review.plan import Plan
from gnbias.review.reviewers import Reviewer
from gnbias.ui.api import Reply

ONE_AT_A_TIME = threading.Lock()  # held from reading what is there until the change is stored
_TITLES = {name: field.title for name, field in Plan.model_fields.items()}


class Amendment(Settings):
    base: dict[str, Any] = {}  # what the page showed, by name. What it lacks was empty.

    def conflict(self, now: Mapping[str, Any], wanted: Mapping[str, Any]) -> Reply | None:
        """The question to ask first, if any. To go on, the page sends `now` as its base."""
        unseen = {
            name: value
            for name, value in now.items()
            if value not in (self.base.get(name), wanted.get(name))
        }
        if not unseen:
            return None
        heading = "Your page did not show this, which another lead may have set:"
        lines = [
            f"{_TITLES.get(name) or name}: {_in_words(value)}" for name, value in unseen.items()
        ]
        return {"question": "\n".join([heading, *lines]), "now": unseen}


def conflict_over_person(
    database: Database, lead: Reviewer, edit: Amendment, item_id: int, wanted: Mapping[str, Any]
) -> Reply | None:
    """Over their ruling or known answer, as `wanted` names them. The question shows the answer."""
    ruling = database.read(latest_rulings).get(item_id)
    known = database.read(known_answer_of, item_id)
    now = {
        "Ruling": ruling and [ruling.answer, ruling.note],
        "Known answer": known and [known["answer"], known["use"], known["explanation"]],
    }
    if conflict := edit.conflict({name: now[name] for name in wanted}, wanted):
        record_seen(database, lead, Seen.KNOWN_ANSWER if known else Seen.VOTES, [item_id])
    return conflict


def _in_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_in_words(each) for each in value if each)
    return "none" if value is None else str(PHRASES.get(value, value))
