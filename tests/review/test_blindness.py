import pytest

from gnbias.review.consensus import list_disputes
from gnbias.review.exporting import export_study
from gnbias.review.importing import import_labels
from gnbias.review.leases import hand_out, progress
from gnbias.review.queue import Sent, build_queue
from gnbias.review.reviewers import Reviewer, Role, by_name
from gnbias.review.status import review_status
from tests.review.support import (
    item_of,
    read_csv,
    rule_on,
    send,
    show_captions,
    take,
    undo,
    vote,
)


def disputes(database, name, *, settled=False, anyway=()):
    """As a lead sees them who has not yet sat down to review."""
    lead = Reviewer(by_name(database, name).id, name, Role.LEAD, None)
    found = list_disputes(database, lead, settled=settled, page=0, size=5, anyway=anyway)
    return [each.item.image for each in found.disputes]


def test_someone_seen_before_they_were_queued_goes_to_other_reviewers(database):
    show_captions(database, "a", 1)
    sent = send(database, "a", 1)
    assert sent == Sent(added=1, already_queued=0, complete=0, for_others=1)
    assert 1 not in take(database, "a")
    assert progress(database, by_name(database, "a")) == (0, 3, 1)
    assert take(database, "b")[0] == 1


def test_sending_says_what_became_of_each_person(database):
    build_queue(database, {"votes": 1})
    vote(database, "b", 2, "male")
    show_captions(database, "a", 3)
    sent = send(database, "a", 1, 2, 3, 4)
    assert sent == Sent(added=1, already_queued=2, complete=1, for_others=1)
    assert review_status(database).reasons["conflict"] == 1


def test_a_vote_on_someone_already_in_the_browser_is_kept_but_does_not_count(database, tmp_path):
    build_queue(database, {"votes": 1})
    holding = [item_of(database, image) for image in take(database, "a")]
    show_captions(database, "a", 2)
    handout = hand_out(database, by_name(database, "a"), count=0, holding=holding)
    assert handout.lost == handout.seen == [item_of(database, 2)]
    assert vote(database, "a", 2, "male") == "not_blind"
    assert (take(database, "b"), vote(database, "b", 2, "female")) == ([2], "stored")
    assert review_status(database).reviewer_figures[0].not_blind == 1
    assert [row.label for row in export_study(database, tmp_path / "out").labels] == ["female"]
    rows = read_csv(tmp_path / "out/votes.csv")
    assert [row["counts"] + row["after_reveal"] + row["blind"] for row in rows] == ["010", "101"]


@pytest.mark.parametrize("settled", [False, True])
def test_a_lead_who_read_the_others_votes_is_not_asked(database, settled):
    vote(database, "a", 2, "male")
    vote(database, "b", 2, "female")
    if settled:
        rule_on(database, "another lead", 2, "male")
    assert disputes(database, "lead", settled=settled) == [2]
    rule_on(database, "another lead", 2, None)
    assert 2 not in take(database, "lead")
    assert vote(database, "lead", 2, "male") == "not_blind"


def test_a_withheld_dispute_is_shown_on_request_at_the_cost_of_the_vote(database):
    vote(database, "a", 2, "male", note="a hat")
    voter, item = by_name(database, "voter"), item_of(database, 2)
    assert list_disputes(database, voter, settled=False, page=0, size=5).withheld == [item]
    assert 2 in take(database, "voter")
    assert list_disputes(database, voter, settled=False, page=0, size=5, anyway=[item]).total == 1
    assert 2 not in take(database, "voter")


def test_seeing_ones_own_note_reveals_nothing(database):
    vote(database, "lead", 2, "male", note="a hat")
    assert disputes(database, "lead") == [2]
    assert (undo(database, "lead"), vote(database, "lead", 2, "female")) == ("stored", "stored")
    assert review_status(database).labels["female"] == 1


def test_an_import_counts_and_is_never_called_blind(database, tmp_path):
    show_captions(database, "a", 2)
    (tmp_path / "sheet.csv").write_text("image_id,label\n2,male\n3,male\n")
    import_labels(database, tmp_path / "sheet.csv", reviewer="a")
    assert len(export_study(database, tmp_path / "out").labels) == 2
    assert [row["blind"] for row in read_csv(tmp_path / "out/votes.csv")] == ["0", ""]
    statement = (tmp_path / "out/DATA_STATEMENT.md").read_text(encoding="utf-8")
    assert "Imported from sheets: 2." in statement
    assert "For 1 of them, the app had shown" in statement
    assert "Blind, on the review page" not in statement
