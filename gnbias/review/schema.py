"""The review database's tables. A change here needs a migration in db/migrations."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    bindparam,
    select,
    text,
)

metadata = MetaData()
# For statements that are built once, since building one costs more than running it.
ME = bindparam("me", type_=Integer)
ITEM_IDS = bindparam("item_ids", type_=Integer, expanding=True)


def timestamp(*, minutes_ago: float = 0) -> str:
    """What every column whose name ends in `_at` holds."""
    return (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat(timespec="milliseconds")


def timestamp_after(previous: str | None) -> str:
    """For a change that has to win a merge against the one before, even if the clock went back."""
    if previous is None:
        return timestamp()
    following = datetime.fromisoformat(previous) + timedelta(milliseconds=1)
    return max(timestamp(), following.isoformat(timespec="milliseconds"))


# One row. Browsers file unsent votes under this random id, so none can reach another database.
study = Table(
    "study",
    metadata,
    Column("id", Text, primary_key=True),
    Column("plan", JSON, nullable=False, server_default="{}"),
    Column("planned_at", Text),
    Column("sources", JSON, nullable=False, server_default="[]"),  # see datasets.py
    Column("secret", Text, nullable=False, server_default=""),  # for pseudonyms; never sent out
    Column("restored_at", Text),  # open pages watch this
    Column("public", JSON, nullable=False, server_default="[]"),  # data sets that anyone may see
    Column("public_at", Text),
)

guidelines = Table(
    "guidelines",
    metadata,
    Column("version", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("created_at", Text, nullable=False),
)

images = Table(
    "images",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # the study's number for it
    Column("file_name", Text, nullable=False),
    Column("split", Text, nullable=False),
    Column("captions", JSON, nullable=False),
    Column("name", Text, nullable=False, server_default=""),  # its id in the data set
    Column("detected", Boolean, nullable=False, server_default="0"),  # its boxes are the detector's
    Column("file_size", Integer),  # written before revision 0006
    Column("thumbnail", LargeBinary),  # a few pixels, to know the picture again
    Column("checksum", Integer),  # of the file
    Index("images_by_name", "name", unique=True),
    Index("images_by_file_name", "file_name"),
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
    Column("caption_label", Text),  # only of the largest person
    Column("size_rank", Integer, nullable=False, server_default="1"),  # 1 for the largest
    Column("area", Float, nullable=False, server_default="0"),  # as a share of the picture
    UniqueConstraint("image_id", "annotation_id", name="one_item_a_person"),
)

# Why an item could be reviewed. The plan picks the tasks from these.
flags = Table(
    "flags",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("sender_id", Integer, ForeignKey("reviewers.id")),
)

# The queue.
tasks = Table(
    "tasks",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reason", Text, nullable=False),  # the foremost
    Column("in_sample", Boolean, nullable=False),
    Column("place", Integer, nullable=False),  # the lowest is handed out first
    Column("lacking", Integer, nullable=False),  # votes still wanted
    Index("open_tasks", "place", sqlite_where=text("lacking > 0")),
)

reviewers = Table(
    "reviewers",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False),  # without case, so that "Ana" and "ana" are one
    Column("role", Text, nullable=False, server_default="reviewer"),
    Column("invitation_hash", Text),
    Column("invited_at", Text),
    Column("revoked_at", Text),
    Column("guidelines", Integer),  # the version that they accepted
    # No open task before this place awaits them, so a search for work starts here.
    Column("bookmark", Integer, nullable=False, server_default="0"),
    Column("exclusion", Text),  # the reason, while their votes are left out
    Column("exclusion_changed_at", Text),
    Column("practised_at", Text),
    Column("ended_invitation_hash", Text),  # the last that was revoked or replaced, to say so
    Column("pseudonym", Text),  # of those from before revision 0006; an export derives the others'
    UniqueConstraint("name_key", name="one_reviewer_a_name"),
    Index("reviewers_by_invitation", "invitation_hash", unique=True),
    Index("reviewers_by_pseudonym", "pseudonym", unique=True),
)

leases = Table(
    "leases",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), primary_key=True),
    Column("expires", Float, nullable=False),  # Unix time
)

# Everything that reviewers sent, undos too. Append-only, which triggers enforce.
votes = Table(
    "votes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("token", Text, nullable=False),  # chosen by the sender, so a resent vote counts once
    Column("item_id", Integer, ForeignKey("items.id"), nullable=False),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), nullable=False),
    Column("answer", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("seconds", Float),
    Column("saw_scene", Boolean),
    Column("note", Text, nullable=False, server_default=""),
    Column("after_reveal", Boolean, nullable=False, server_default="0"),
    Column("late", Boolean, nullable=False, server_default="0"),
    Column("guidelines", Integer),
    Column("undoes", Text),  # the token of the vote that an undo takes back
    # Whether `after_reveal` rests on the exposures. Not in imports, nor before revision 0003.
    Column("checked", Boolean, nullable=False, server_default="0"),
    UniqueConstraint("token", name="one_vote_a_token"),
    Index("votes_by_reviewer", "reviewer_id", "item_id"),
)

# The first thing that a reviewer was shown about an item, beyond its picture.
exposures = Table(
    "exposures",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), primary_key=True),
    Column("what", Text, nullable=False),
    Column("created_at", Text),  # unknown before revision 0003
)

# Where each reviewer stands on each item. It is written in the transaction of their vote.
ballots = Table(
    "ballots",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), primary_key=True),
    Column("blind_vote_id", Integer, ForeignKey("votes.id"), nullable=False),
    Column("latest_vote_id", Integer, ForeignKey("votes.id"), nullable=False),
    Column("answer", Text, nullable=False),  # the blind one, if they gave any
    Column("counts", Boolean, nullable=False),  # see votes.py
    Index("ballots_by_reviewer", "reviewer_id", "blind_vote_id"),
)

# A lead's rulings. Append-only; the latest for an item stands, and no answer withdraws it.
rulings = Table(
    "rulings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("item_id", Integer, ForeignKey("items.id"), nullable=False),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), nullable=False),
    Column("answer", Text),
    Column("note", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("token", Text),
    Index("rulings_by_item", "item_id", "id"),
    Index("one_ruling_a_token", "token", unique=True),
)

# The lead's own answers, for check items and the practice.
known_answers = Table(
    "known_answers",
    metadata,
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
    Column("use", Text),  # none once it is removed; the row stays, or a merge would bring it back
    Column("answer", Text, nullable=False),
    Column("explanation", Text, nullable=False),
    Column("reviewer_id", Integer, ForeignKey("reviewers.id")),  # who gave it, unless a command did
    Column("changed_at", Text, nullable=False),
)
CHECK, PRACTICE = "check", "practice"
IN_USE = known_answers.c.use.is_not(None)
KNOWN_ITEMS = select(known_answers.c.item_id).where(IN_USE)
IS_CHECK, IS_PRACTICE = known_answers.c.use == CHECK, known_answers.c.use == PRACTICE

crowd_links = Table(
    "crowd_links",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("code", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("places", Integer, nullable=False),
    Column("quota", Integer, nullable=False),  # answers from each participant
    Column("completion_code", Text, nullable=False),
    Column("return_url", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("places_changed_at", Text, nullable=False),
    UniqueConstraint("code", name="one_link_a_code"),
)
REVOKED = "revoked"  # a link's last state

# Reviewers who came by a crowd link. Their participant id is in their name, and nowhere else.
participants = Table(
    "participants",
    metadata,
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), primary_key=True),
    Column("link_id", Integer, ForeignKey("crowd_links.id"), nullable=False),
    Column("joined_at", Text, nullable=False),
    Column("finished_at", Text),
    Column("submission_id", Text),  # the site's, such as Prolific's SESSION_ID
)

# Everyone whom a participant was asked about. They get no other picture.
handouts = Table(
    "handouts",
    metadata,
    Column("reviewer_id", Integer, ForeignKey("reviewers.id"), primary_key=True),
    Column("item_id", Integer, ForeignKey("items.id"), primary_key=True),
)
