"""A study of several reviewers: a plan, guidelines, roles, leases, ballots and rulings."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns()
    _create_tables()
    _carry_over()
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER rulings_refuse_{change} BEFORE {change} ON rulings "
            "BEGIN SELECT RAISE(ABORT, 'rulings are append-only'); END"
        )


def _add_columns() -> None:
    columns: dict[str, list[sa.Column]] = {  # type: ignore[type-arg]
        "study": [sa.Column("plan", sa.JSON, nullable=False, server_default="{}")],
        "reviewers": [
            sa.Column("role", sa.Text, nullable=False, server_default="reviewer"),
            sa.Column("invitation_hash", sa.Text),
            sa.Column("revoked_at", sa.Text),
            sa.Column("guidelines", sa.Integer),
            sa.Column("bookmark", sa.Integer, nullable=False, server_default="0"),
        ],
        "votes": [
            sa.Column("seconds", sa.Float),
            sa.Column("saw_scene", sa.Boolean),
            sa.Column("note", sa.Text, nullable=False, server_default=""),
            sa.Column("after_reveal", sa.Boolean, nullable=False, server_default="0"),
            sa.Column("late", sa.Boolean, nullable=False, server_default="0"),
            sa.Column("guidelines", sa.Integer),
        ],
    }
    for table, added in columns.items():
        for column in added:
            op.add_column(table, column)
    op.create_index("reviewers_by_invitation", "reviewers", ["invitation_hash"], unique=True)


def _create_tables() -> None:
    op.create_table(
        "guidelines",
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_table(
        "flags",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reason", sa.Text, primary_key=True),
        sa.Column("sender_id", sa.Integer, sa.ForeignKey("reviewers.id")),
    )
    op.create_table(
        "tasks",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("in_sample", sa.Boolean, nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("lacking", sa.Integer, nullable=False),
    )
    op.create_index("open_tasks", "tasks", ["place"], sqlite_where=sa.text("lacking > 0"))
    op.create_table(
        "leases",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), primary_key=True),
        sa.Column("expires", sa.Float, nullable=False),
    )
    op.create_table(
        "ballots",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), primary_key=True),
        sa.Column("blind_vote_id", sa.Integer, sa.ForeignKey("votes.id"), nullable=False),
        sa.Column("latest_vote_id", sa.Integer, sa.ForeignKey("votes.id"), nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("counts", sa.Boolean, nullable=False),
        sa.Column("revealed", sa.Boolean, nullable=False),
    )
    op.create_index("ballots_by_reviewer", "ballots", ["reviewer_id", "blind_vote_id"])
    op.create_table(
        "rulings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), nullable=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), nullable=False),
        sa.Column("answer", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_index("rulings_by_item", "rulings", ["item_id", "id"])


def _carry_over() -> None:
    op.execute("""
        INSERT INTO ballots SELECT item_id, reviewer_id, id, id, answer, 1, 0 FROM votes
        WHERE id IN (SELECT max(id) FROM votes GROUP BY reviewer_id, item_id) AND answer != 'undone'
    """)
    op.execute("INSERT INTO flags SELECT item_id, reason, NULL FROM queue")
    # SQLite takes `reason` from the row of the minimum. The default plan wants three votes.
    op.execute("""
        INSERT INTO tasks SELECT item_id, reason, 0, (min(priority) << 32) + position, (
            SELECT max(3 + (count(*) >= 3 AND count(DISTINCT answer) > 1) - count(*), 0)
            FROM ballots WHERE ballots.item_id = queue.item_id
        ) FROM queue GROUP BY item_id
    """)
    op.drop_table("queue")
    op.drop_index("votes_by_reviewer")
