"""The data statement that goes out with an export: who labelled what, how, and how well."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from gnbias.base.export import ExportRow
from gnbias.base.templates import templates_in
from gnbias.review.guidelines import all_guidelines
from gnbias.review.schema import ballots, flags, votes
from gnbias.review.status import Status

_templates = templates_in(Path(__file__).parent)


def data_statement(
    connection: Connection,
    manifest: Mapping[str, Any],
    rows: Sequence[ExportRow],
    status: Status,
    pseudonyms: Mapping[int, str],
) -> str:
    counted = select(func.count()).select_from(ballots).where(ballots.c.counts)
    imported = counted.join(votes, votes.c.id == ballots.c.blind_vote_id).where(
        votes.c.source == "import"
    )
    is_own = (flags.c.item_id == ballots.c.item_id) & (flags.c.sender_id == ballots.c.reviewer_id)
    dates = connection.execute(select(func.min(votes.c.created_at), func.max(votes.c.created_at)))
    return _templates.get_template("statement.md").render(
        manifest=manifest,
        status=status,
        reviewers={
            pseudonyms[each.id]: each
            for each in status.reviewer_figures
            if each.votes or each.skipped or each.late
        },
        changes=Counter((row.original_label or "none", row.label) for row in rows),
        reasons=Counter(row.reason or "not queued" for row in rows),
        imported=connection.scalar(imported),
        sent_by_voter=connection.scalar(counted.join(flags, is_own)),
        dates=[date[:10] for date in dates.one() if date],
        guidelines=all_guidelines(connection),
    )
