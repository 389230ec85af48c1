"""Two real apps with one store, as a Space's old and new containers have for a while."""

import time
from contextlib import closing

import httpx

from gnbias.hosting.backup_sync import BackupSync
from gnbias.hosting.stores import FolderStore
from gnbias.review.database import Database
from gnbias.review.status import review_status
from tests.ui.support import App


def work(app, name, image, *, ruling=None):
    """One simulated vote, and perhaps a ruling."""
    with httpx.Client(base_url=f"{app.url}/study-api/", timeout=60) as browser:
        browser.post("sign-in", json={"way": "name", "secret": name})
        sitting = {"study": browser.post("session").json()["study"], "name": name}
        person = {"token": f"{name} on {image}", "item": image, "image": image}
        reply = browser.post("votes", json={**sitting, "votes": [{**person, "answer": "male"}]})
        assert reply.json() == {"outcomes": ["stored"]}
        if ruling:
            browser.post("rule", json={**person, "answer": ruling}).raise_for_status()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_what_the_old_app_stores_after_the_new_one_started_is_not_lost(tmp_path, tiny_coco):
    for name in ("bucket", "old", "new"):
        (tmp_path / name).mkdir()
    bucket, old, new = tmp_path / "bucket", App(tmp_path / "old"), App(tmp_path / "new")
    try:
        old.start("--coco", tiny_coco, "--keep-in", bucket, with_hub=False)
        wait_until(lambda: list(bucket.glob("gnbias-*")))
        new.start("--coco", tiny_coco, "--keep-in", bucket, with_hub=False)
        work(new, "first at new", 2)
        work(old, "first at old", 2)
        work(old, "second at old", 3, ruling="female")
        old.process.terminate()
        old.process.wait(60)
        wait_until(lambda: len(new.votes()) == 3)
        assert sorted(new.votes()) == [
            ("first at new", 2, "male"),
            ("first at old", 2, "male"),
            ("second at old", 3, "male"),
        ]
        new.process.terminate()
        new.process.wait(60)
    finally:
        old.kill()
        new.kill()
    BackupSync(FolderStore(bucket)).restore(tmp_path / "third")
    with closing(Database(tmp_path / "third")) as database:
        status = review_status(database)
    assert (status.votes, status.rulings, status.labels["female"]) == (3, 1, 1)
