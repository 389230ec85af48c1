from unittest.mock import Mock

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from gnbias.coco.dataset import Dataset
from gnbias.hosting.sign_in import Door, Gate
from gnbias.review.queue import build_queue
from gnbias.review.reviewers import Role, invite, revoke
from gnbias.ui import lead_api
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.site import Site
from gnbias.ui.study import Study
from gnbias.ui.study_pages import routes
from tests.review.support import sql, take, vote

OPEN_TO_ALL = {"status", "download", "cancel-download", "session", "sign-in", "sign-out"}


class Browser(TestClient):
    def __init__(self, site, way=None, secret=None, host="127.0.0.1"):
        super().__init__(Starlette(routes=routes(site)), base_url=f"http://{host}/study-api/")
        self.signed_in = way and self.call("sign-in", way=way, secret=secret).is_success

    def call(self, path, **body):
        return self.post(path, json=body)

    def work(self, path, **body):
        session = self.call("session").json()
        return self.call(path, **{"study": session["study"], "name": session["name"], **body})


def opened(database, coco, door):
    site = Site(ModelShelf(None), door, coco=None, db=database.path, keeper=None)
    site.study = Study(Dataset(coco), database, Gate(database, door))
    return site


@pytest.fixture
def local(database, tiny_coco):
    return opened(database, tiny_coco, Door(trusts_loopback=True))


@pytest.fixture
def hosted(database, tiny_coco):
    return opened(database, tiny_coco, Door(trusts_loopback=False))


def statuses(browser):
    paths = {
        route.path.removeprefix("/study-api/").replace("{image_id:int}", "2"): route.methods
        for route in browser.app.routes
        if route.path.startswith("/study-api/")
    }
    return {
        path: browser.request("POST" if "POST" in methods else "GET", path, json={}).status_code
        for path, methods in paths.items()
        if path not in OPEN_TO_ALL
    }


def test_every_route_checks_identity_and_role_on_the_server(hosted):
    assert set(statuses(Browser(hosted)).values()) == {401}
    assert Browser(hosted).call("download").status_code == 403
    reviewer = statuses(Browser(hosted, "invitation", invite(hosted.study.database, "r")))
    forbidden = {path for path, status in reviewer.items() if status == 403}
    assert forbidden == {endpoint.path for endpoint in lead_api.ENDPOINTS}
    lead = statuses(Browser(hosted, "invitation", invite(hosted.study.database, "l", Role.LEAD)))
    assert set(lead.values()) == {200, 400}


def test_a_name_is_enough_on_loopback_alone(local, hosted):
    browser = Browser(local, "name", "Zoë; a=b")
    assert browser.call("session").json()["name"] == "Zoë; a=b"
    assert browser.post("progress", headers={"x-forwarded-for": "10.0.0.9"}).status_code == 401
    assert browser.post("progress", headers={"sec-fetch-site": "same-site"}).status_code == 403
    assert not Browser(local, "name", "a", host="study.example").signed_in
    assert not Browser(hosted, "name", "a").signed_in
    outsider = Browser(hosted)
    outsider.cookies.update(browser.cookies)
    assert outsider.call("progress").status_code == 401


def test_an_invitation_is_stored_hashed_and_a_revocation_holds_at_once(hosted):
    code = invite(hosted.study.database, "a")
    assert code not in str(sql(hosted.study.database.path, "SELECT * FROM reviewers"))
    browser = Browser(hosted, "invitation", code)
    assert browser.call("progress").is_success
    revoke(hosted.study.database, "A")
    assert browser.call("progress").status_code == 401
    assert not any(Browser(hosted, "invitation", each).signed_in for each in (code, "", "None"))


def test_guidelines_are_accepted_once_for_each_version(local):
    browser = Browser(local, "name", "a")
    assert browser.work("items", count=1).status_code == 428
    browser.call("accept", version=1)
    assert Browser(local, "name", "a").work("items", count=1).is_success
    assert browser.call("guidelines", text="Look closely.\r\n").json() == {"version": 2}
    assert browser.call("guidelines", text="Look closely.").json() == {"version": 2}
    assert browser.call("accept", version=1).status_code == 400
    assert browser.work("items", count=1).status_code == 428


def test_captions_come_only_after_the_vote_and_a_resent_save_is_no_error(local):
    browser = Browser(local, "name", "a")
    browser.call("accept", version=1)
    [item] = browser.work("items", count=1).json()["items"]
    assert set(item) == {"id", "image", "box"}
    for path in ("reveal", "reveal-models"):
        assert browser.call(path, image=item["image"]).status_code == 403
    vote = {"token": "token-one", "item": item["id"], "image": item["image"], "answer": "male"}
    for _ in range(2):
        faulty, good = browser.work("votes", votes=[{"answer": "x"}, vote]).json()["outcomes"]
        assert (faulty, good) == ("vote: token: Field required", "stored")
    assert "on a bench" in browser.call("reveal", image=item["image"]).json()["html"]
    assert browser.call("progress").json() == {"done": 1, "left": 2, "seen": 0}


def test_an_export_is_an_exposure_and_a_failed_one_says_why(local, monkeypatch):
    vote(local.study.database, "b", 2, "male")
    browser = Browser(local, "name", "a")
    browser.call("accept", version=1)
    assert browser.call("export-cost").json() == {"awaited": 1}
    with monkeypatch.context() as patch:
        patch.setattr("shutil.make_archive", Mock(side_effect=OSError(28, "No space left", "/a/b")))
        problem = browser.call("export").json()["problem"]
    assert problem == "the server could not use a file: no space left"
    assert browser.call("progress").json()["seen"] == 0
    assert browser.call("export").is_success
    assert browser.call("progress").json() == {"done": 0, "left": 2, "seen": 1}


def test_the_overview_says_why_answers_in_the_sample_do_not_count_yet(local):
    database, browser = local.study.database, Browser(local, "name", "a")
    build_queue(database, {"reasons": ["sample"]})
    assert "Nobody in the random sample" in browser.call("overview").json()["html"]
    vote(database, "b", take(database, "b")[-1], "male")
    assert "random sample with an answer: 1." in browser.call("overview").json()["html"]


@pytest.mark.parametrize("other", [{"name": "b"}, {"study": "another"}])
def test_waiting_votes_never_land_on_another_reviewer_or_study(local, other):
    vote = {"token": "token-one", "item": 2, "image": 2, "answer": "male"}
    assert Browser(local, "name", "a").work("votes", votes=[vote], **other).status_code == 409
    assert sql(local.study.database.path, "SELECT * FROM votes") == []


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b"\xff", 400), (b"[]", 400), (b"[" * 99_999, 400), (b" " * 2**21, 413)],
    ids=range(5),
)
def test_a_bad_request_is_refused(local, body, status):
    assert Browser(local).post("sign-in", content=body).status_code == status
