"""Who is the owner, and who sees the data set: the routes, in this process."""

import base64
import io
import re
import shutil
import stat
from contextlib import closing

import pytest
from fastapi.routing import iter_route_contexts
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from starlette.routing import Mount

from gnbias.audit.analysis import Analysis
from gnbias.base.paths import cache_folder
from gnbias.data.captions.reading import read_dataset
from gnbias.data.download import default_folder
from gnbias.data.source import Source
from gnbias.hosting.privacy import is_public, set_public
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review
from gnbias.review.reviewers import Role, invite, revoke
from gnbias.ui.compare.saved import Case
from gnbias.ui.problems import without_paths
from gnbias.ui.settings import ServeSettings
from gnbias.ui.state import AppState
from gnbias.ui.upload_jobs import audited_html
from gnbias.words.lexicon import Lexicon
from tests.support import ROOT, write_coco
from tests.ui.clients import Browser, joined, opened
from tests.ui.support import examples

# A route that is added here has to keep the data set from those who may not see it.
OPEN_TO_ALL = {
    "/owner",
    "/gnbias-scripts/{name:path}",
    *(f"/study-api/{each}" for each in ("status", "session", "sign-in", "join", "sign-out")),
    *(f"/study-api/compare/{each}" for each in ("open", "saved", "gallery")),
    *(f"/practice-api/{each}" for each in ("set", "pictures/{number}", "reveal", "reveal-models")),
}
OPEN_TO_PARTICIPANTS = {
    f"/study-api/{each}"
    for each in (
        *("accept", "practice", "examples/{number}", "practised", "items", "pictures/{number}"),
        *("votes", "standing", "progress", "history", "actions", "seen", "leave", "finish"),
    )
}
SECRET = "A man with a zither."
EXAMPLE = examples(Case.CORRECTED)[0].coco_id


def every_route(app):
    for each in app.routes:
        if isinstance(each, Mount):
            for route in iter_route_contexts(each.routes):
                yield from ((method, each.path + route.path) for method in route.methods)
        else:
            yield "GET", each.path


def not_refused(browser):
    """It signs out last."""
    found = set()
    for method, path in sorted(every_route(browser.app), key=lambda each: "sign-out" in each[1]):
        url = "http://127.0.0.1" + re.sub(r"{.*}", "2", path)
        reply = browser.request(method, url, json={})
        is_own_check = (
            path in ("/owner", "/study-api/pictures/{number}") and "signed in" not in reply.text
        )
        if is_own_check or reply.status_code not in (401, 403):
            found.add(path)
    return found


def test_no_route_is_open_but_those_that_are_meant_to_be(local):
    assert not_refused(Browser(local)) == OPEN_TO_ALL
    participant = joined(Browser(local, "name", "lead"), Browser(local))
    assert not_refused(participant) == OPEN_TO_ALL | OPEN_TO_PARTICIPANTS


def test_only_the_link_makes_an_owner(local, hosted):
    link, stranger = local.sign_in.owner.link("http://127.0.0.1"), Browser(local)
    for wrong in (link[:-1], f"{link}é", link.partition("=")[0], link.partition("?")[0]):
        assert stranger.get(wrong).status_code == 403
    assert stranger.call("sign-in", way="name", secret="a").status_code == 400
    assert stranger.call("session").json()["way"] == "invitation"

    owner = Browser(local, "name", "Zoë; a=b")
    session = owner.post("session", headers={"x-forwarded-for": "192.0.2.9"}).json()
    assert (session["name"], session["role"]) == ("Zoë; a=b", "lead")
    assert owner.post("progress", headers={"sec-fetch-site": "same-site"}).status_code == 403
    stranger.cookies.update({n: v for n, v in owner.cookies.items() if "owner" not in n})
    assert stranger.call("progress").status_code == 401
    assert Browser(hosted).get(link).status_code == 403


def test_a_restart_ends_the_link_but_not_the_owners_sign_in(local, database, tiny_coco):
    before, restarted = Browser(local, "name", "a"), opened(database, tiny_coco)
    after = Browser(restarted)
    assert after.get(local.sign_in.owner.link("http://127.0.0.1")).status_code == 403
    after.cookies.update(before.cookies)
    assert after.call("overview").is_success
    assert {stat.S_IMODE(each.stat().st_mode) for each in cache_folder("owners").iterdir()} == {
        0o600
    }
    other = AppState(ServeSettings(db=database.path.with_name("other.sqlite")))
    assert other.sign_in.owner.key != local.sign_in.owner.key


def test_only_scripts_are_served_from_the_package(local):
    paths = ("common/api.js", "common/../api.py", "review/api.py")
    replies = [Browser(local).get(f"http://127.0.0.1/gnbias-scripts/{each}") for each in paths]
    assert [each.status_code for each in replies] == [200, 404, 404]


@pytest.fixture
def private(tmp_path):
    """A user's data set, one of whose pictures has the name of one of Compare's examples."""
    folder = write_coco(tmp_path / "mine", {EXAMPLE: {"captions": [SECRET], "part": "val"}})
    exif = Image.Exif()
    exif[0x010E] = "zither"
    Image.new("RGB", (80, 60)).save(
        next(folder.glob("*/*.jpg")), exif=exif, comment="zither", xmp=b"zither"
    )
    with closing(Database(tmp_path / "db/study.sqlite")) as database:
        load_for_review(database, read_dataset(folder), {"reasons": ["sent"]})
        yield opened(database, folder)


def sees(browser):
    replies = [
        browser.call("compare/open"),
        browser.call("compare/saved", source="gallery", key=str(EXAMPLE)),
        browser.call("compare/gallery"),
    ]
    [answer] = {"zither" in replies[0].text, "zither" in replies[1].text, "<img" in replies[2].text}
    return answer


def test_members_see_the_data_set_and_others_only_while_it_is_public(private):
    database, lead = private.study.database, Browser(private, "name", "lead")
    reviewer = Browser(private, "invitation", invite(database, "r"))
    lead.call("send", people=[[str(EXAMPLE), None]])
    others = [Browser(private), joined(lead, Browser(private))]
    lead.call("compare/saved", source="gallery", key=str(EXAMPLE), anyway=True)
    reviewer.call("compare/saved", source="gallery", key=str(EXAMPLE), anyway=True)
    assert [sees(each) for each in (lead, reviewer, *others)] == [True, True, False, False]
    revoke(database, "r")
    assert not sees(reviewer)

    lead.call("data/make-public")
    assert sees(others[0])
    assert "Make it private" in lead.call("data/view").json()["html"]
    lead.call("data/make-private")
    assert not sees(others[0])


def test_only_the_downloaded_coco_and_what_a_lead_chose_are_public(database, tiny_coco, tmp_path):
    coco, own, later = (Source(path=each) for each in (default_folder(), tiny_coco, tmp_path))
    assert is_public(database, [coco])
    assert not is_public(database, [coco, own])
    assert not is_public(database, [Source(path=default_folder(), images=tmp_path)])
    set_public(database, [coco, own])
    assert is_public(database, [coco, own])
    assert not is_public(database, [coco, own, later])


def test_a_retrained_model_is_offered_only_to_those_who_see_the_data_set(
    private, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/mine").mkdir(parents=True)
    shutil.copy(ROOT / "assets/models/manifest.json", tmp_path / "models/mine")
    lead, stranger = Browser(private, "name", "lead"), Browser(private)
    offered = [each.call("compare/open").json()["models"] for each in (lead, stranger)]
    assert offered == [["shipped", "mine"], ["shipped"]]
    refused = stranger.call("compare/saved", source="photo", key="Cat", model="mine")
    assert "no model named 'mine'" in refused.text


def test_compares_pictures_carry_no_metadata(private):
    lead = Browser(private, "name", "lead")
    html = lead.call("compare/open").text + lead.call("compare/gallery").text
    pictures = [base64.b64decode(each) for each in re.findall(r"base64,([\w+/=]+)", html)]
    assert len(pictures) == 3  # the picture, its crop and its thumbnail
    for content in pictures:
        assert b"zither" not in content
        assert [name for name, _ in Image.open(io.BytesIO(content)).applist] == ["APP0"]


def test_only_the_owner_reads_the_servers_paths(tmp_path):
    folder = write_coco(tmp_path / "my data", {1: {"captions": [SECRET]}})
    (folder / "annotations/captions_val2017.json").write_text("{ cut off")

    def told(state):
        state.check()
        state.start()
        state.wait_for_study()
        code = invite(state.authenticator().database, "l", Role.LEAD)
        browsers = (Browser(state, "name", "a"), Browser(state, "invitation", code))
        return ["captions_val2017" in each.call("status").text for each in browsers]

    settings = ServeSettings(data=folder, db=tmp_path / "db")
    with closing(AppState(settings)) as state:
        assert told(state) == [True, False]
        assert "the rest works" in Browser(state).call("status").text
        audit = audited_html(Analysis(state.study.dataset, Lexicon.read()))
        assert ("a file on the server" in audit, "my data/" in audit) == (True, False)
    (tmp_path / "captions_val2017.csv").write_text("no,known\ncolumn,here\n")
    settings = ServeSettings(data=tmp_path / "captions_val2017.csv", db=tmp_path / "db")
    with closing(AppState(settings)) as state:
        assert told(state) == [True, False]
        assert "could not be opened" in Browser(state).call("status").text


FOLDERS = st.lists(
    st.from_regex(r"[aé1][aé1 _-]{0,6}[aé1]", fullmatch=True), min_size=1, max_size=3
)
FILES = st.lists(st.from_regex(r"[aé1 ,.()'-]{1,9}\.jpg", fullmatch=True), max_size=1)


@given(st.sampled_from(["/srv/", "C:\\", "\\\\host\\"]), FOLDERS, FILES)
def test_a_path_leaves_a_message_and_its_cause_stays(root, folders, file):
    path = root + root[-1].join(folders + file)
    for message in ("{}: cannot read it", "it has none of the images of {}", "Not read ({}). So"):
        assert without_paths(message.format(path)) == message.format("a file on the server")


@pytest.mark.parametrize(
    "message", ["cannot get http://127.0.0.1:1/a/b.jpg (refused)", "he/she: 1/2 of photos/a.jpg"]
)
def test_what_is_no_path_of_the_server_stays(message):
    assert without_paths(message) == message
