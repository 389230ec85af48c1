import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from gnbias.base.errors import GnbiasError
from gnbias.data.captions.reading import read_dataset
from gnbias.hosting import folder_sync
from gnbias.hosting.backup_sync import BackupSync
from gnbias.hosting.folder_sync import FolderSync
from gnbias.hosting.stores import FolderStore, HubStore
from gnbias.review.backup import back_up
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review
from gnbias.review.status import review_status
from tests.review.support import vote
from tests.ui.support import wait_until


class SimulatedHub:
    """The calls of HfApi that the store makes, on a folder."""

    def __init__(self, folder, private=True):
        self.folder, self.private = folder, private

    def repo_info(self, repo_id, repo_type):
        return SimpleNamespace(private=self.private)

    def list_repo_files(self, repo_id, repo_type):
        return [".gitattributes", *(path.name for path in self.folder.iterdir())]

    def hf_hub_download(self, repo_id, filename, repo_type, local_dir):
        return shutil.copy(self.folder / filename, local_dir)

    def create_commit(self, repo_id, operations, commit_message, repo_type):
        for each in operations:
            target = self.folder / each.path_in_repo
            shutil.copy(each.path_or_fileobj, target) if hasattr(
                each, "path_or_fileobj"
            ) else target.unlink()


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


@pytest.fixture(params=["folder", "hub"])
def store(request, bucket):
    return (
        FolderStore(bucket) if request.param == "folder" else HubStore("a/b", SimulatedHub(bucket))
    )


def votes_after_a_wipe(store, path):
    BackupSync(store).restore(path)
    with closing(Database(path)) as database:
        return review_status(database).votes


def test_a_wiped_disk_gets_the_latest_sound_copy(database, store, bucket, tmp_path):
    backups = BackupSync(store)
    for name, image in zip("aaabbbc", [2, 3, 4] * 3, strict=False):
        vote(database, name, image, "male")
        backups.copy(database)
    assert len(list(bucket.iterdir())) == 5
    assert votes_after_a_wipe(store, tmp_path / "wiped/db") == 7
    newest = max(bucket.iterdir())
    newest.write_bytes(newest.read_bytes()[:500])
    assert votes_after_a_wipe(store, tmp_path / "wiped again/db") == 6


def test_a_failed_restore_leaves_no_empty_study_and_one_never_replaces_a_copy(
    database, store, bucket, tmp_path
):
    BackupSync(store).copy(database)
    [copy] = bucket.iterdir()
    away = bucket.rename(tmp_path / "unmounted")
    with pytest.raises(FileNotFoundError):
        BackupSync(store).restore(tmp_path / "wiped")
    away.rename(bucket)
    copy.write_bytes(b"")
    with pytest.raises(GnbiasError, match="every stored copy"):
        BackupSync(store).restore(tmp_path / "wiped")
    assert not (tmp_path / "wiped").exists()
    with (
        closing(Database(tmp_path / "empty")) as empty,
        pytest.raises(GnbiasError, match="another study"),
    ):
        BackupSync(store).copy(empty)
    assert list(bucket.iterdir()) == [copy]


def test_a_public_repository_is_refused(database, bucket):
    with pytest.raises(GnbiasError, match="is public"):
        BackupSync(HubStore("a/b", SimulatedHub(bucket, private=False))).copy(database)


def test_failing_is_reported_and_retried_and_stopping_makes_a_last_copy(database, tmp_path):
    backups = BackupSync(store := FolderStore(tmp_path / "mounted late"))
    store.seconds_between_copies = 0.01
    backups.start(database)
    wait_until(lambda: backups.is_failing)
    store.seconds_between_copies = 0.2
    (tmp_path / "mounted late").mkdir()
    wait_until(lambda: not backups.is_failing)
    vote(database, "a", 2, "male")
    backups.stop()
    assert votes_after_a_wipe(store, tmp_path / "wiped") == 1


def test_a_stale_local_database_gets_the_stored_votes_and_another_study_is_refused(
    database, bucket, tmp_path, tiny_coco
):
    back_up(database, tmp_path / "stale")
    vote(database, "a", 2, "male")
    BackupSync(FolderStore(bucket)).copy(database)
    assert votes_after_a_wipe(FolderStore(bucket), tmp_path / "stale") == 1
    with closing(Database(tmp_path / "other")) as other:
        load_for_review(other, read_dataset(tiny_coco))
    with pytest.raises(GnbiasError, match="holds another study"):
        BackupSync(FolderStore(bucket)).restore(tmp_path / "other")


def test_an_empty_study_that_a_command_made_after_a_wipe_gives_way(database, bucket, tmp_path):
    vote(database, "a", 2, "male")
    BackupSync(FolderStore(bucket)).copy(database)
    Database(tmp_path / "wiped/db").close()
    assert votes_after_a_wipe(FolderStore(bucket), tmp_path / "wiped/db") == 1
    assert len(list(tmp_path.glob("wiped/db.unused.*"))) == 1


def test_no_copy_is_dropped_or_passed_over_before_it_is_merged(database, store, bucket, tmp_path):
    old, new = BackupSync(store), BackupSync(store)
    old.copy(database)
    new.restore(tmp_path / "new")
    vote(database, "a", 2, "male")
    old.copy(database)
    with closing(Database(tmp_path / "new")) as restored:
        vote(restored, "b", 2, "male")
        for _ in range(7):
            new.copy(restored)
        assert votes_after_a_wipe(store, tmp_path / "third") == 2
        new.merge(restored)
        new.copy(restored)
    assert len(list(bucket.iterdir())) == 5
    assert votes_after_a_wipe(store, tmp_path / "fourth") == 2


def write_model(folder, report):
    (folder / "classifier").mkdir(parents=True)
    (folder / "classifier/weights").write_text(f"weights of {report}")
    (folder / "report.json").write_text(report)
    return folder


def test_retrained_models_come_back_and_two_of_one_name_both_do(database, store, bucket, tmp_path):
    for app in ("old", "new"):
        write_model(tmp_path / app / "modèle 1.0", report=app)
        FolderSync(store, tmp_path / app).copy(database)
    for _ in range(2):  # a second start adds nothing, here or there
        (restarted := FolderSync(store, tmp_path / "wiped")).restore(database)
        restarted.copy(database)
    weights = sorted(path.read_text() for path in tmp_path.glob("wiped/modèle 1.0*/*/weights"))
    assert weights == ["weights of new", "weights of old"]
    assert len(list(bucket.iterdir())) == 2


def test_a_folder_over_the_limit_is_named_and_a_damaged_copy_leaves_none(
    database, bucket, tmp_path, monkeypatch
):
    monkeypatch.setattr(folder_sync, "MAX_KEPT_BYTES", 100)
    write_model(tmp_path / "models/small", "a")
    large = write_model(tmp_path / "models/large", "a" * 100)
    (folders := FolderSync(FolderStore(bucket), tmp_path / "models")).copy(database)
    [copy] = bucket.iterdir()
    assert folders.too_large == {large}
    copy.write_bytes(copy.read_bytes().replace(b"weights of a", b"weights of b"))
    FolderSync(FolderStore(bucket), tmp_path / "wiped").restore(database)
    assert list(tmp_path.glob("wiped/*")) == []
