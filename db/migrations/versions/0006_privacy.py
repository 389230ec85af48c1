"""Who may see which picture, pseudonyms that survive a merge, and the mark of a restore."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("study", sa.Column("secret", sa.Text, nullable=False, server_default=""))
    op.execute(sa.text("UPDATE study SET secret = :new").bindparams(new=secrets.token_hex(16)))
    op.add_column("study", sa.Column("restored_at", sa.Text))
    op.add_column("study", sa.Column("public", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("study", sa.Column("public_at", sa.Text))

    op.add_column("images", sa.Column("checksum", sa.Integer))
    op.create_index("images_by_file_name", "images", ["file_name"])

    op.add_column("reviewers", sa.Column("ended_invitation_hash", sa.Text))
    op.add_column("reviewers", sa.Column("pseudonym", sa.Text))
    op.execute("UPDATE reviewers SET pseudonym = printf('reviewer-%02d', id)")  # as exported so far
    op.create_index("reviewers_by_pseudonym", "reviewers", ["pseudonym"], unique=True)

    op.add_column("participants", sa.Column("submission_id", sa.Text))
    op.create_table(
        "handouts",
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("reviewers.id"), primary_key=True),
        sa.Column("item_id", sa.Integer, sa.ForeignKey("items.id"), primary_key=True),
    )
    op.execute(
        """INSERT INTO handouts
        SELECT reviewer_id, item_id FROM votes JOIN participants USING (reviewer_id) UNION
        SELECT reviewer_id, item_id FROM leases JOIN participants USING (reviewer_id)"""
    )
