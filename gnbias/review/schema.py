"""The review database's tables. A change here needs a migration in db/migrations."""

from sqlalchemy import (
    JSON,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

# One row. Browsers file unsent votes under this random id, so none can reach another database.
study = Table("study", metadata, Column("id", Text, primary_key=True))

images = Table(
    "images",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # COCO's
    Column("file_name", Text, nullable=False),
    Column("split", Text, nullable=False),
    Column("captions", JSON, nullable=False),
)

# One person in one image: the thing that gets a label.
items = Table(
    "items",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("image_id", Integer, ForeignKey("images.id"), nullable=False),
    Column("annotation_id", Integer, nullable=False),
    Column("box", JSON, nullable=False),
    Column("share_box", JSON, nullable=False),
    Column("caption_label", Text),
    UniqueConstraint("image_id", "annotation_id", name="one_item_a_person"),
)

queue = Table(
    "queue",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("priority", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Index("queue_order", "priority", "position"),
)

reviewers = Table(
    "reviewers",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False),  # without case, so that "Ana" and "ana" are one
    UniqueConstraint("name_key", name="one_reviewer_a_name"),
)

# Append-only, which triggers enforce. A reviewer's latest row for an item is the one that stands.
votes = Table(
    "votes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("token", Text, nullable=False),  # chosen by the sender, so a resent vote counts once
    Column("item_id", Integer, ForeignKey("items.id"), nullable=False),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), nullable=False),
    Column("answer", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("created_at", Text, nullable=False),  # ISO 8601, UTC
    UniqueConstraint("token", name="one_vote_a_token"),
    Index("votes_by_reviewer", "reviewer_id", "item_id", "id"),
)
