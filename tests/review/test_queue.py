from contextlib import closing

import pytest

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import read_dataset
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review
from gnbias.review.queue import build_queue
from gnbias.review.status import review_status
from tests.review.support import send, sql, take, vote
from tests.support import MAN, PERSON, WOMAN, write_coco


@pytest.fixture
def large(tmp_path):
    kinds = [[MAN] * 5, [WOMAN] * 5, [MAN, WOMAN], [PERSON] * 5]
    coco = write_coco(tmp_path / "large", {n: {"captions": kinds[n % 4]} for n in range(1, 81)})
    with closing(Database(tmp_path / "db")) as database:
        load_for_review(database, read_dataset(coco), {"sample": 10})
        yield database


def sample(database):
    query = "SELECT image_id FROM tasks JOIN items ON id = item_id WHERE in_sample"
    return {image_id for (image_id,) in sql(database.path, query)}


def test_conflicts_come_first_unless_an_image_is_sent(database):
    assert take(database, "a", count=1) == [2]
    assert [send(database, "a", 1)[:2] for _ in range(2)] == [(1, 0), (0, 1)]
    build_queue(database, {"size": 1})
    assert take(database, "a") == [1, 2]
    with pytest.raises(InputError, match="image 5 is not loaded, or shows no person"):
        send(database, "a", 5)


def test_the_sample_is_of_gendered_images_and_follows_its_seed(large):
    first = sample(large)
    assert len(first) == 10
    assert {image_id % 4 for image_id in first} == {0, 1}
    build_queue(large, {"sample": 20})
    assert sample(large) > first
    build_queue(large, {"sample": 10, "seed": 1})
    assert sample(large) != first
    build_queue(large, {"seed": 0})
    assert sample(large) == first


def test_a_size_leaves_the_sample_half_the_places(large):
    assert build_queue(large, {"size": 12}) == 12
    assert {k: n for k, n in review_status(large).reasons.items() if n} == {
        "conflict": 6,
        "sample": 6,
    }


def test_a_changed_plan_keeps_every_vote_and_reopens_what_lacks_some(database):
    build_queue(database, {"votes": 1})
    vote(database, "a", 2, "male")
    assert 2 not in take(database, "b")
    build_queue(database, {"reasons": ["too_small"], "votes": 2})
    assert (take(database, "b"), review_status(database).votes) == ([4], 1)
    build_queue(database, {"reasons": ["conflict"]})
    assert take(database, "b") == [2]


@pytest.mark.parametrize("changes", [{"votes": 0}, {"reasons": ["whim"]}, {"colour": "red"}])
def test_a_bad_plan_changes_nothing(database, changes):
    before = review_status(database)
    with pytest.raises(InputError, match=f"(?i)plan: “?{next(iter(changes))}"):
        build_queue(database, changes)
    assert review_status(database) == before


def test_people_who_were_picked_out_of_the_sample_do_not_sway_the_estimate(large):
    build_queue(large, {"reasons": ["sample"], "sample": 40})
    order = take(large, "a", count=40)
    for image in order[:4]:
        vote(large, "a", image, "male")
    for image in order[20:30]:
        vote(large, "a", image, "indeterminate")
    figures = [each for each in review_status(large).guesses.by_label.values() if each.reviewed]
    assert sum(each.reviewed for each in figures) == 4
    assert {each.guessed.value for each in figures} == {0}
    assert sum(each.answered for each in review_status(large).guesses.by_label.values()) == 14
