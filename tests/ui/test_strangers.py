"""What a stranger gets from the running app: through Gradio's events, and behind nginx."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import MAN, skip_without
from tests.ui.clients import joined
from tests.ui.support import free_port, on_screen, part, serious_findings, wait_until

# Each of Gradio's events, by its handler's name. Anybody can call one, whatever the page shows.
READ_THE_DATA_SET = {"turn", "respond", "_open", "_pick", "run"}
READ_NONE_OF_IT = {
    *("caption", "correct", "stored_results", "_leave"),
    *("start", "ready", "_stopped", "lambda", "_hold", "_release"),
}
REFUSAL = "data set is for its members"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server { listen 127.0.0.1:%d; location / { proxy_pass %s; } }
}
"""


@pytest.fixture
def app(shared_app):
    return shared_app


@pytest.fixture(scope="module")
def proxy(shared_app, tmp_path_factory):
    """With the least configuration that works, so it adds no header that gives it away."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if nginx is None:
        skip_without("nginx")
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    (folder / "nginx.conf").write_text(NGINX % (port, shared_app.url))
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(url).is_success

    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(is_up)
            yield url
        finally:
            process.terminate()


def test_behind_nginx_a_visitor_is_no_lead_and_the_link_makes_an_owner(app, proxy, browser):
    with httpx.Client(base_url=f"{proxy}/study-api/") as visitor:
        assert visitor.post("sign-in", json={"way": "name", "secret": "me"}).status_code == 400
        assert visitor.post("overview").status_code == 401
        assert visitor.post("data/folder", json={"path": str(app.folder)}).status_code == 401

    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{proxy}/study")
        expect(part(page, "invitation")).to_be_focused()
        expect(part(page, "name")).to_be_hidden()
        page.goto(proxy)
        page.get_by_role("tab", name="Data set").click()
        expect(page.locator("#dataset-tiles")).to_contain_text(REFUSAL)

        page.goto(app.owner_link.replace(app.url, proxy))
        assert page.url == f"{proxy}/"
        page.get_by_role("tab", name="Data set").click()
        expect(page.locator("#dataset-tiles img")).to_have_count(5)
        page.goto(f"{proxy}/study")
        part(page, "name").fill("behind nginx")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Make it public").press("Enter")
        expect(part(page, "data")).to_contain_text("Anyone who can reach this app")
        try:
            assert "Image 2" in Events(app.client()).call("turn")
            assert serious_findings(page) == []
        finally:
            page.get_by_role("button", name="Make it private").press("Enter")
            expect(part(page, "data")).to_contain_text("Only leads and reviewers")
        page.goto(f"{proxy}/review")
        part(page, "accept").click()
        assert on_screen(page)


class Events:
    """Calls them as the page does, with the page's first values."""

    def __init__(self, client):
        self.client, self.root = client, str(client.base_url.join("/gradio_api"))
        config = client.get(client.base_url.join("/config")).json()
        self.props = {each["id"]: each["props"] for each in config["components"]}
        self.all = {each["api_name"]: each for each in config["dependencies"] if each["backend_fn"]}

    def call(self, name, event_data=None, values=None):
        """`values` are by an input's id or label."""
        data = [
            (values or {}).get(props.get("elem_id") or props.get("label"), props.get("value"))
            for props in map(self.props.get, self.all[name]["inputs"])
        ]
        session = {"session_hash": uuid4().hex}
        asked = {"fn_index": self.all[name]["id"], "data": data, "event_data": event_data}
        self.client.post(f"{self.root}/queue/join", json=asked | session).raise_for_status()
        said = self.client.get(f"{self.root}/queue/data", params=session).text
        return str([json.loads(line[6:]) for line in said.splitlines() if line])

    def upload(self, content):
        [path] = self.client.post(f"{self.root}/upload", files={"files": ("a.csv", content)}).json()
        return {"path": path, "meta": {"_type": "gradio.FileData"}}


def test_no_event_gives_a_stranger_or_a_participant_the_data_set(app):
    owner = Events(app.client("asks for the events"))
    handlers = {name: re.sub(r"_\d+$", "", name) for name in owner.all}
    assert set(handlers.values()) == READ_THE_DATA_SET | READ_NONE_OF_IT
    image = {"asked": {"source": "dataset", "key": "2", "person": [0, 0, 1, 1]}}
    row = {"key": "conflict:1 1 3"}
    assert "Image 2" in owner.call("turn")
    assert "bench" in owner.call("_pick", row)
    assert "stored audit" not in (audit := owner.call("_open"))
    assert str(app.folder) not in audit

    def probes(events):
        sheet = f"image_id,caption\n2,{MAN}\n"
        boxes = {"run": "correct-captions", "run_1": "correct-captions", "run_3": "results-results"}
        for name in (name for name in handlers if handlers[name] in READ_THE_DATA_SET):
            values = {"Find the pictures in": "loaded"}
            if name in boxes:
                file = events.upload(sheet)
                values[boxes[name]] = [file] if name == "run_3" else file
            yield name, events.call(name, image | row, values)
            if name in boxes:  # no page is left, which would have the server delete it
                Path(file["path"]).unlink()

    for client in (app.client(), joined(owner.client, app.client())):
        answers = dict(probes(Events(client)))
        assert {name: said for name, said in answers.items() if REFUSAL not in said} == {}
        assert [name for name, said in answers.items() if "image/jpeg" in said] == []

    owner.client.headers["sec-fetch-site"] = "same-site"  # a page on another port of this machine
    assert REFUSAL in owner.call("turn")


def test_gradio_serves_no_file_of_the_study(app):
    files = [*app.folder.glob("db/*"), *app.folder.glob("cache/owners/*"), app.folder / "app.log"]
    for path in [*files, next(app.folder.glob("coco/*/*.jpg"))]:
        assert httpx.get(f"{app.url}/gradio_api/file={path}").status_code == 403
