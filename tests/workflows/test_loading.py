from contextlib import closing

from gnbias.coco.dataset import Dataset
from gnbias.review.database import Database
from gnbias.review.queue import next_items
from gnbias.review.status import review_status
from gnbias.words.caption_labels import tally_captions
from gnbias.workflows.loading import LoadReport, load_for_review


def test_each_reason_queues_and_loading_again_changes_nothing(database, tiny_coco):
    before = review_status(database)
    assert before.reasons == {"sent": 0, "conflict": 1, "few_gendered": 1, "too_small": 1}
    assert load_for_review(database, Dataset(tiny_coco)) == LoadReport(0, 0, 4, 1, 0)
    assert review_status(database) == before


def test_a_missing_file_is_counted_and_loads_once_it_is_there(tmp_path, tiny_coco):
    dataset = Dataset(tiny_coco)
    away = dataset.images[2].path.rename(tmp_path / "away")
    with closing(Database(tmp_path / "db")) as database:
        assert load_for_review(database, dataset) == LoadReport(3, 2, 0, 1, 1)
        away.rename(dataset.images[2].path)
        assert load_for_review(database, dataset) == LoadReport(1, 1, 3, 1, 0)


def test_real_conflicts_lead_the_queue(tmp_path, coco_sample):
    with closing(Database(tmp_path / "db")) as database:
        load_for_review(database, coco_sample)
        queued = next_items(database, "a", limit=1000)
    conflicts = [tally_captions(coco_sample.images[i.image_id].captions).conflicts for i in queued]
    assert conflicts == sorted(conflicts, reverse=True)
    assert 50 <= sum(conflicts) < len(conflicts)
