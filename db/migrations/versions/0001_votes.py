"""Images, the people to label in them, the queue, reviewers, and append-only votes."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    study = op.create_table("study", sa.Column("id", sa.Text, primary_key=True))
    op.bulk_insert(study, [{"id": uuid4().hex}])
    op.create_table(
        "images",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("file_name", sa.Text, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("captions", sa.JSON, nullable=False),
    )
    op.create_table(
        "items",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("image_id", sa.Integer, sa.ForeignKey("images.id"), nullable=False),
        sa.Column("annotation_id", sa.Integer, nullable=False),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("share_box", sa.JSON, nullable=False),
        sa.Column("caption_label", sa.Text),
        sa.UniqueConstraint("image_id", "annotation_id", name="one_item_a_person"),
    )
    op.create_table(
        "queue",
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("reason", sa.Text, primary_key=True),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
    )
    op.create_index("queue_order", "queue", ["priority", "position"])
    op.create_table(
        "reviewers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False),
        sa.UniqueConstraint("name_key", name="one_reviewer_a_name"),
    )
    op.create_table(
        "votes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), nullable=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.UniqueConstraint("token", name="one_vote_a_token"),
    )
    op.create_index("votes_by_reviewer", "votes", ["reviewer_id", "item_id", "id"])
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER votes_refuse_{change} BEFORE {change} ON votes "
            "BEGIN SELECT RAISE(ABORT, 'votes are append-only'); END"
        )
