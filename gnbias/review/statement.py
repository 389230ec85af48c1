"""The data statement that goes out with an export: who labelled what, how, and how well."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, func, select

from gnbias.base.export import ExportRow
from gnbias.base.templates import templates_in
from gnbias.review.ballots import IMPORT, PAGE
from gnbias.review.guidelines import all_guidelines
from gnbias.review.schema import flags, votes
from gnbias.review.sources import credit
from gnbias.review.status import Status

_templates = templates_in(Path(__file__).parent)


def data_statement(
    connection: Connection,
    manifest: Mapping[str, Any],
    rows: Sequence[ExportRow],
    cast: pd.DataFrame,
    status: Status,
    pseudonyms: Mapping[int, str],
) -> str:
    counted = cast[cast["counts"]]
    is_imported = counted["source"] == IMPORT
    senders = select(flags.c.item_id, flags.c.sender_id).where(flags.c.sender_id.is_not(None))
    is_own = pd.MultiIndex.from_frame(counted[["item_id", "reviewer_id"]]).isin(
        list(map(tuple, connection.execute(senders)))
    )
    kinds = {
        "blind": counted["checked"],
        "blind_by_sender": counted["checked"] & is_own,
        "unchecked": ~counted["checked"] & ~is_imported,
        "unchecked_by_sender": ~counted["checked"] & ~is_imported & is_own,
        "imported": is_imported,
        "imported_after_reveal": is_imported & counted["after_reveal"],
    }
    times = select(func.min(votes.c.created_at), func.max(votes.c.created_at))
    dates = connection.execute(times.where(votes.c.source == PAGE))
    return _templates.get_template("statement.md").render(
        manifest=manifest,
        status=status,
        reviewers={
            pseudonyms[each.id]: each
            for each in status.reviewer_figures
            if each.votes or each.skipped or each.late or each.not_blind
        },
        changes=Counter((row.original_label or "none", row.label) for row in rows),
        reasons=Counter(row.reason or "not queued" for row in rows),
        votes={kind: int(chosen.sum()) for kind, chosen in kinds.items()},
        credit=credit(connection),
        dates=[date[:10] for date in dates.one() if date],
        guidelines=all_guidelines(connection),
    )
