import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gnbias.data.captions.reading import read_dataset
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.importing import import_labels
from gnbias.review.leases import hand_out
from gnbias.review.loading import load_for_review
from gnbias.review.queue import build_queue
from gnbias.review.reviewers import by_name
from gnbias.review.status import review_status
from tests.review.support import awaited, item_of, rule_on, send, show_captions, sql, take, vote
from tests.support import MAN, WOMAN, write_coco


def expire_leases(database):
    sql(database.path, "UPDATE leases SET expires = 0")


def idle(database, name):
    return hand_out(database, by_name(database, name), count=1).idle


def test_the_last_vote_of_an_item_goes_to_one_person(database):
    vote(database, "a", 2, "male")
    vote(database, "b", 2, "male")
    with ThreadPoolExecutor(8) as pool:
        handed = list(pool.map(lambda name: take(database, name), "cdefghij"))
    assert sum(2 in images for images in handed) == 1
    assert sum(3 in images for images in handed) == 3


def test_disagreement_asks_for_one_more_vote_and_no_more(database):
    for name, answer in zip("abc", ["male", "male", "female"], strict=True):
        vote(database, name, 2, answer)
        vote(database, name, 3, "female")
    assert take(database, "d") == [2, 4]
    assert vote(database, "d", 2, "indeterminate") == "stored"
    assert take(database, "e") == [4]


def test_an_absent_reviewer_holds_nothing_and_their_late_vote_is_kept_but_not_counted(database):
    build_queue(database, {"votes": 1})
    assert len(take(database, "absent")) == 3
    assert (take(database, "b"), idle(database, "b")) == ([], "held")
    expire_leases(database)
    assert take(database, "b", count=1) == [2]
    assert vote(database, "absent", 2, "female") == "late"
    assert vote(database, "absent", 3, "female") == "stored"  # nobody else had taken that one
    assert vote(database, "b", 2, "male") == "stored"
    status = review_status(database)
    assert (status.labels["male"], status.votes, status.reviewer_figures[0].late) == (1, 2, 1)


def test_a_returning_reviewer_learns_what_they_lost(database):
    build_queue(database, {"votes": 1})
    holding = [item_of(database, image) for image in take(database, "a")]
    expire_leases(database)
    take(database, "b", count=1)
    assert hand_out(database, by_name(database, "a"), count=0, holding=holding).lost == holding[:1]
    assert take(database, "c") == []


def test_an_undo_keeps_the_place(database):
    build_queue(database, {"votes": 1})
    vote(database, "a", 2, "male", None)
    assert 2 not in take(database, "b")
    assert vote(database, "a", 2, "female") == "stored"


def test_the_dissenter_who_undoes_keeps_their_place_among_four(database):
    for name, answer in zip("abcd", ["male", "male", "female", "male"], strict=True):
        vote(database, name, 2, answer)
    assert vote(database, "c", 2, None, "female") == "stored"
    assert review_status(database).votes == 4


def test_an_empty_queue_says_why(database):
    for image in (2, 3, 4):
        vote(database, "a", image, "male")
    assert idle(database, "a") == "others_needed"
    build_queue(database, {"votes": 1})
    assert idle(database, "b") == "complete"
    build_queue(database, {"reasons": []})
    assert idle(database, "b") == "nothing_queued"


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_no_vote_is_surplus_and_no_work_is_hidden(database, seed):
    chance = random.Random(seed)
    build_queue(database, {"votes": 2})
    for _ in range(60):
        name, image = chance.choice("abcde"), chance.choice([1, 2, 3, 4])
        roll = chance.random()
        if roll < 0.6:
            vote(database, name, image, chance.choice(["male", "male", "female", "skip", None]))
        elif roll < 0.7:
            rule_on(database, name, image, chance.choice(["male", None, None]))
        elif roll < 0.75:
            send(database, name, image)
        elif roll < 0.8:
            show_captions(database, name, image)
        else:
            expire_leases(database)
            assert set(take(database, name)) == awaited(database, name)
        counts = sql(database.path, "SELECT sum(counts) FROM ballots GROUP BY item_id")
        assert all(count <= 3 for (count,) in counts)


def test_many_reviewers_during_a_load_an_import_and_an_export(tmp_path):
    images = {n: {"captions": [MAN, WOMAN]} for n in range(1, 41)}
    first, more = write_coco(tmp_path / "a", images), {n + 40: images[n] for n in images}
    (tmp_path / "sheet.csv").write_text("image_id,label\n1,skip\n")

    def review(name):
        outcomes = []
        while handed := take(database, name, count=3):
            outcomes += [vote(database, name, image, "male") for image in handed]
        return outcomes

    with closing(Database(tmp_path / "db")) as database, ThreadPoolExecutor(10) as pool:
        load_for_review(database, read_dataset(first))
        outcomes = [vote(database, "first", 1, "male")]
        reviewers = [pool.submit(review, f"r{n}") for n in range(10)]
        with closing(Database(tmp_path / "db")) as other_process:
            load_for_review(other_process, read_dataset(write_coco(tmp_path / "b", more)))
            import_labels(other_process, tmp_path / "sheet.csv", reviewer="sheet")
            export_study(other_process, tmp_path / "out")
        outcomes += [outcome for each in reviewers for outcome in each.result()]
        outcomes += [outcome for name in "xyz" for outcome in review(name)]
        assert outcomes == ["stored"] * 240
        assert review_status(database).votes == 240
