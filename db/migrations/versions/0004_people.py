"""Any data set and every person in it: images get a name, and people a size."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    columns: list[tuple[str, sa.Column]] = [  # type: ignore[type-arg]
        ("images", sa.Column("name", sa.Text, nullable=False, server_default="")),
        ("images", sa.Column("detected", sa.Boolean, nullable=False, server_default="0")),
        ("images", sa.Column("file_size", sa.Integer)),
        ("images", sa.Column("thumbnail", sa.LargeBinary)),
        ("items", sa.Column("size_rank", sa.Integer, nullable=False, server_default="1")),
        ("items", sa.Column("area", sa.Float, nullable=False, server_default="0")),
    ]
    for table, column in columns:
        op.add_column(table, column)
    op.execute("UPDATE images SET name = CAST(id AS TEXT)")
    op.execute(
        "UPDATE items SET area = json_extract(share_box, '$[2]') * json_extract(share_box, '$[3]')"
    )
    op.create_index("images_by_name", "images", ["name"], unique=True)
