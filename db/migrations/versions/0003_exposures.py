"""What each reviewer was shown, undoing one vote of several, and what merging two copies needs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    columns: list[tuple[str, sa.Column]] = [  # type: ignore[type-arg]
        ("study", sa.Column("planned_at", sa.Text)),
        ("study", sa.Column("sources", sa.JSON, nullable=False, server_default="[]")),
        ("reviewers", sa.Column("invited_at", sa.Text)),
        ("votes", sa.Column("undoes", sa.Text)),
        ("votes", sa.Column("checked", sa.Boolean, nullable=False, server_default="0")),
        ("rulings", sa.Column("token", sa.Text)),
    ]
    for table, column in columns:
        op.add_column(table, column)
    op.create_index("votes_by_reviewer", "votes", ["reviewer_id", "item_id"])
    _add_exposures()
    _give_rulings_tokens()


def _add_exposures() -> None:
    op.create_table(
        "exposures",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), primary_key=True),
        sa.Column("what", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text),
    )
    # The time is not known, so no vote that counted stops counting.
    op.execute("""
        INSERT INTO exposures
        SELECT item_id, reviewer_id, 'captions_or_votes', NULL FROM ballots WHERE revealed
    """)
    op.execute("""
        INSERT OR IGNORE INTO exposures
        SELECT item_id, sender_id, 'captions', NULL FROM flags WHERE sender_id IS NOT NULL
    """)
    op.execute("ALTER TABLE ballots DROP COLUMN revealed")


def _give_rulings_tokens() -> None:
    """Two copies of one study give a ruling the same token, so that merging does not double it."""
    op.execute("DROP TRIGGER rulings_refuse_update")
    op.execute("UPDATE rulings SET token = id || ' ' || created_at")
    op.execute(
        "CREATE TRIGGER rulings_refuse_update BEFORE update ON rulings "
        "BEGIN SELECT RAISE(ABORT, 'rulings are append-only'); END"
    )
    op.create_index("one_ruling_a_token", "rulings", ["token"], unique=True)
