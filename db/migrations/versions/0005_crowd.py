"""A crowd: known answers, exclusions, and links that admit participants."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("exclusion", "exclusion_changed_at", "practised_at"):
        op.add_column("reviewers", sa.Column(name, sa.Text))
    op.create_table(
        "known_answers",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("use", sa.Text),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("explanation", sa.Text, nullable=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id")),
        sa.Column("changed_at", sa.Text, nullable=False),
    )
    op.create_table(
        "crowd_links",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("code", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("places", sa.Integer, nullable=False),
        sa.Column("quota", sa.Integer, nullable=False),
        sa.Column("completion_code", sa.Text, nullable=False),
        sa.Column("return_url", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("places_changed_at", sa.Text, nullable=False),
        sa.UniqueConstraint("code", name="one_link_a_code"),
    )
    op.create_table(
        "participants",
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), primary_key=True),
        sa.Column("link_id", sa.Integer, sa.ForeignKey("crowd_links.id"), nullable=False),
        sa.Column("joined_at", sa.Text, nullable=False),
        sa.Column("finished_at", sa.Text),
    )
