"""Two real apps with one store, as a Space's old and new containers have for a while."""

import shutil
from contextlib import closing
from pathlib import Path

from gnbias.hosting.backup_sync import BackupSync
from gnbias.hosting.stores import FolderStore
from gnbias.review.database import Database
from gnbias.review.status import review_status
from tests.ui.support import App, wait_until


def upload(lead, packed):
    def finish(step):
        lead.post(f"data/{step}", json={"arrival": arrival}).raise_for_status()
        wait_until(lambda: not lead.post("data/view").json()["progress"])

    file = {"name": packed.name, "size": packed.stat().st_size}
    arrival = lead.post("data/upload", json=file).json()["arrival"]
    lead.post("data/part", params={"arrival": arrival, "start": 0}, content=packed.read_bytes())
    finish("read")
    finish("load")


def work(app, name, image, *, ruling=None):
    """One simulated vote, and perhaps a ruling."""
    with closing(app.client(name)) as browser:
        sitting = {"study": browser.post("session").json()["study"], "name": name}
        person = {"token": f"{name} on {image}", "item": image, "image": image}
        reply = browser.post("votes", json={**sitting, "votes": [{**person, "answer": "male"}]})
        assert reply.json()["outcomes"] == ["stored"]
        if ruling:
            browser.post("rule", json={**person, "answer": ruling}).raise_for_status()


def test_a_new_app_on_an_empty_disk_has_all_that_the_old_one_has_or_gets(tmp_path, tiny_coco):
    for name in ("bucket", "old", "new"):
        (tmp_path / name).mkdir()
    bucket, old, new = tmp_path / "bucket", App(tmp_path / "old"), App(tmp_path / "new")
    try:
        old.start("--keep-in", bucket, with_hub=False)
        wait_until(lambda: not old.client().post("status").json()["opening"])
        with closing(old.client("owner")) as owner:
            upload(owner, Path(shutil.make_archive(tmp_path / "mine", "zip", tiny_coco)))
            code = owner.post("invite", json={"name": "lead", "role": "lead"}).json()["code"]
        old.wait_for("Stored data.")
        copies = set(bucket.glob("gnbias-*"))
        work(old, "first at old", 2)
        wait_until(lambda: set(bucket.glob("gnbias-*")) - copies)

        new.start("--keep-in", bucket, with_hub=False)
        new.wait_for("The study is open")
        with closing(new.client()) as lead:
            invitation = {"way": "invitation", "secret": code}
            wait_until(lambda: lead.post("sign-in", json=invitation).is_success)
            shutil.rmtree(next(old.folder.glob("db/*-data")))
            assert lead.get("pictures/2").is_success
            assert lead.post("status").json()["notices"] == []

        work(new, "first at new", 2)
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
