"""Bringing a data set, and who may retrain. The whole loop's test does both in a browser."""

import io
import shutil
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.data.dataset import Person
from gnbias.data.source import Source
from gnbias.review.database import Database
from gnbias.review.items import people_counts
from gnbias.review.loading import default_source, study_dataset
from gnbias.review.plan import QueueReason
from gnbias.review.reviewers import Role, invite
from gnbias.ui.settings import ServeSettings
from gnbias.ui.state import AppState
from gnbias.ui.study import data_jobs, retrain_job
from gnbias.ui.study.intake import Arrival
from tests.review.support import sql
from tests.support import BOX, FIVE_IMAGES, MAN, PERSON, write_coco
from tests.ui.clients import Browser, opened

MARKUP = "A woman <img src=x> on a bench."


@pytest.fixture
def state(database, tiny_coco):
    return opened(database, tiny_coco)


@pytest.fixture
def lead(state, database):
    return Browser(state, "invitation", invite(database, "lead", Role.LEAD))


def shown(state, lead):
    state.intake.job.wait()
    return lead.call("data/view").json()["html"]


def upload(lead, content):
    arrival = lead.call("data/upload", name="More.zip", size=len(content)).json()["arrival"]
    for start in (0, 100, 100):  # a part may be sent again
        part = content[start : None if start else 100]
        lead.post("data/part", params={"arrival": arrival, "start": start}, content=part)
    assert lead.call("data/read", arrival=arrival).is_success
    return arrival


def test_a_zip_joins_an_open_study_which_keeps_its_pictures_after_a_restart(state, lead, tmp_path):
    more = write_coco(tmp_path / "more", {7: {"captions": [MARKUP]}, 8: {"captions": [PERSON]}})
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in more.glob("*/*"):
            archive.write(path, path.relative_to(tmp_path))
    arrival = upload(lead, content.getvalue())
    html = shown(state, lead)
    assert "A woman &lt;img src=x&gt;" in html
    assert html.count("<img") == 1  # the picture of a gendered caption would cost a blind vote
    assert "7" not in people_counts(state.study.database)
    lead.call("data/show", arrival=arrival)
    assert shown(state, lead).count("<img") == 2

    lead.call("data/load", arrival=arrival)
    assert "Loaded 2 images" in shown(state, lead)
    assert len(sql(state.db, "SELECT * FROM exposures")) == 2
    lead.call("data/discard")
    source = default_source(state.db)
    with closing(AppState(state.settings)) as restarted:
        restarted.check()
        restarted.start()
        restarted.wait_for_study()
        lead_again = Browser(restarted)
        lead_again.cookies.update(lead.cookies)
        for browser in (lead, lead_again):
            assert all(browser.get(f"pictures/{n}").is_success for n in (2, 7))

    shutil.rmtree(source.path)
    left = study_dataset(state.study.database)
    assert ("2" in left.images, left.report.problems[0][:12]) == (True, "more is gone")


def test_a_large_or_incomplete_upload_is_refused_and_leaves_nothing(state, lead):
    assert "larger than 4 GB" in lead.call("data/upload", name="a.zip", size=2**33).text
    arrival = lead.call("data/upload", name="../a.zip", size=5).json()["arrival"]
    for start, content in ((0, b"123456"), (3, b"45")):
        sent = lead.post("data/part", params={"arrival": arrival, "start": start}, content=content)
        assert "upload it again" in sent.text
    assert "not all of the file" in lead.call("data/read", arrival=arrival).text
    assert (
        "no such file"
        in lead.call("data/read", arrival=arrival, reading={"captions_file": "../x"}).text
    )
    lead.call("data/discard")
    assert list(state.db.parent.glob("*-data/*/")) == []


def test_before_there_is_a_study_only_an_invited_lead_gets_in_from_elsewhere(tmp_path):
    db = tmp_path / "new.sqlite"
    with closing(AppState(ServeSettings(db=db))) as state:
        assert not Browser(state).call("sign-in", way="name", secret="anyone").is_success
        assert not db.exists()
        with closing(Database(db)) as database:
            codes = [invite(database, str(role), role) for role in (Role.REVIEWER, Role.LEAD)]
        browsers = [Browser(state), *(Browser(state, "invitation", code) for code in codes)]
        assert [each.call("data/view").status_code for each in browsers] == [401, 403, 200]


def test_a_sheet_is_previewed_with_what_is_missing_and_loaded_with_found_people(database, tmp_path):
    folder = tmp_path / "archive"
    (folder / "photos").mkdir(parents=True)
    Image.new("RGB", (80, 60)).save(folder / "photos/a.jpg")
    (folder / "photos/b.jpg").write_text("no picture")
    (folder / "alt.csv").write_text("file;alt text\n" + "".join(f"{n}.jpg;{MAN}\n" for n in "abc"))
    (folder / "newer.csv").write_text(f"Datei,Beschreibung\na.jpg,{MAN}\n")
    found = data_jobs.preview(Source(path=folder), database.path)
    assert (found.images, found.first_missing, found.to_search) == (3, ["b.jpg", "c.jpg"], 1)
    assert QueueReason.SINGLE_CAPTION in found.new_reasons
    arrival = Arrival("archive", None, files=data_jobs.data_files(folder), preview=found)
    assert arrival.unread_files == ["newer.csv"]
    queued = len(sql(database.path, "SELECT * FROM tasks"))
    person = Person(1, Box(*BOX), Box(*BOX).scaled(1 / 80, 1 / 60))
    report = data_jobs.store(found.source, database.path, {"a.jpg": (person,), "b.jpg": None})
    assert (report.added, report.missing_file, report.queued) == (1, 2, queued + 1)


def test_a_part_of_the_studys_data_set_cannot_take_its_place(database, tmp_path):
    part = write_coco(tmp_path / "part", {1: FIVE_IMAGES[1], 9: FIVE_IMAGES[2]})
    with pytest.raises(InputError, match=r"repeats 1 of the images in coco.*lacks the other 4"):
        data_jobs.preview(Source(path=part), database.path)


def test_retraining_is_refused_with_its_cause_and_a_small_host_gives_the_command(
    lead, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    causes = {"../up": "only letters", "shipped": "already a model", "new": "no votes yet"}
    for name, cause in causes.items():
        assert cause in lead.call("retrain/start", name=name).text
    little = SimpleNamespace(available=2**30)
    monkeypatch.setattr(retrain_job.psutil, "virtual_memory", lambda: little)
    html = lead.call("retrain/view").json()["html"]
    assert "it has 1,024 MB of memory free" in html
    assert "gnbias retrain EXPORT.zip --data coco --out models/retrained-1" in html
    assert "<button" not in html
