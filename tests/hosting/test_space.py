"""The prepared folder, run as a Space would run it. The Space and its OAuth are simulated."""

import base64
import hashlib
import json
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import httpx
import huggingface_hub
import pytest
from itsdangerous import TimestampSigner

from gnbias.hosting import memberships
from gnbias.hosting.space_folder import Hardware, prepare_space, upload_space
from tests.hosting.support import JsonServer
from tests.support import gnbias
from tests.ui.support import App

SPACE = {
    "SYSTEM": "spaces",
    "SPACE_ID": "simulated/gnbias",
    "OAUTH_CLIENT_ID": "id",
    "OAUTH_CLIENT_SECRET": "secret",
    "OAUTH_SCOPES": "openid profile",
    "GRADIO_SERVER_NAME": "127.0.0.1",
    "PYTHONPATH": "",
}


@pytest.fixture
def provider():
    def answer(path, headers):
        if path == "/.well-known/openid-configuration":
            return 200, {"userinfo_endpoint": f"{server.url}/userinfo"}
        name = "Lab" if headers["Authorization"] == "Bearer token-of-member" else "other"
        return server.status, {"orgs": [{"preferred_username": name}]}

    with JsonServer(answer) as server:
        server.status = 200
        yield server


def caller(app, name=None, *, seconds_left=600, secret="secret"):
    """Sends the cookie that Gradio sets at the end of the OAuth exchange."""
    reply = {"userinfo": {"preferred_username": name}, "access_token": f"token-of-{name}"}
    session = {"oauth_info": {**reply, "expires_at": time.time() + seconds_left}}
    signer = TimestampSigner(hashlib.sha256(f"{secret}-v4".encode()).hexdigest())
    cookie = signer.sign(base64.b64encode(json.dumps(session).encode())).decode()
    headers = {"cookie": f"session={cookie}"} if name else {}
    return lambda path, **body: httpx.post(
        f"{app.url}/study-api/{path}", json=body, headers=headers, timeout=60
    )


def test_a_space_signs_in_its_list_and_keeps_votes_through_a_wipe(tmp_path, tiny_coco, provider):
    bucket = tmp_path / "bucket"
    people = ["--leads", "Lead-1", "--reviewers", "listed", "--organisations", "lab"]
    gnbias("space", tmp_path / "repo", *people, "--data", tiny_coco, "--keep-in", bucket)
    card = huggingface_hub.metadata_load(tmp_path / "repo/README.md")
    assert (card["hf_oauth"], card["hf_oauth_scopes"]) == (True, ["read-memberships"])
    app = App(tmp_path / "disk")

    def boot(until):
        shutil.rmtree(app.folder, ignore_errors=True)
        shutil.copytree(tmp_path / "repo", app.folder)
        env = {**SPACE, "GRADIO_SERVER_PORT": str(app.port), "OPENID_PROVIDER_URL": provider.url}
        app.run([sys.executable, "app.py"], with_hub=False, env=env, until=until)

    try:
        boot(until="was not restored")
        assert "cannot be restored" in caller(app)("status").json()["notices"][0]["text"]
        assert caller(app, "listed")("progress").status_code == 503
        assert not (app.folder / "db/gnbias.sqlite").exists()
        bucket.mkdir()
        app.wait_for("The study is open")

        members = [
            caller(app, "lead-1"),
            caller(app, "Listed"),
            caller(app, "member"),
        ]
        assert [each("overview").status_code for each in members] == [200, 403, 403]
        assert [members[2]("progress").status_code for _ in range(3)] == [200] * 3
        assert provider.requests.count("/userinfo") == 1
        outsiders = [
            caller(app),
            caller(app, "guest"),
            caller(app, "listed", seconds_left=-1),
            caller(app, "listed", secret="guessed"),
        ]
        assert [each("progress").status_code for each in outsiders] == [401] * 4
        assert caller(app)("sign-in", way="name", secret="lead-1").status_code == 400
        assert httpx.post(f"{app.url}/practice-api/set").json()["items"]

        sitting = {key: members[1]("session").json()[key] for key in ("study", "name")}
        vote = {"token": "token-one", "item": 2, "image": 2, "answer": "male"}
        assert members[1]("votes", **sitting, votes=[vote]).json()["outcomes"] == ["stored"]
        app.process.terminate()
        app.process.wait(60)
        boot(until="The study is open")
        assert members[1]("progress").json()["done"] == 1
    finally:
        app.kill()


def test_a_membership_outlasts_an_outage_but_not_a_withdrawn_token(provider, monkeypatch):
    known = memberships.Memberships(provider.url)
    for hour, (status, names) in enumerate(
        [(503, set()), (200, {"lab"}), (503, {"lab"}), (401, set())]
    ):
        provider.status = status
        monkeypatch.setattr(memberships, "time", SimpleNamespace(monotonic=lambda h=hour: h * 3600))
        assert known.of("token-of-member") == known.of("token-of-member") == names
    assert provider.requests.count("/userinfo") == 4


def test_a_space_prepared_on_windows_has_unix_line_ends(tmp_path, monkeypatch):
    write_text = Path.write_text

    def as_on_windows(path, text, encoding=None, newline=None):
        return write_text(path, text, encoding, newline="\r\n" if newline is None else newline)

    monkeypatch.setattr(Path, "write_text", as_on_windows)
    prepare_space(tmp_path, hardware=Hardware.ZERO, settings={}, models=None)
    for name in ("README.md", "app.py", "requirements.txt", "packages.txt"):
        assert b"\r" not in (tmp_path / name).read_bytes()
    assert "hf_oauth_scopes" not in huggingface_hub.metadata_load(tmp_path / "README.md")


@pytest.mark.parametrize("hardware", list(Hardware))
def test_the_upload_makes_calls_that_the_hubs_client_has(tmp_path, monkeypatch, hardware):
    monkeypatch.setattr(huggingface_hub, "HfApi", api := create_autospec(huggingface_hub.HfApi))
    upload_space(tmp_path, "a/b", hardware=hardware, private=False)
    asked = api.return_value.create_repo.call_args.kwargs["space_hardware"]
    assert asked == (huggingface_hub.SpaceHardware.ZERO_A10G if hardware is Hardware.ZERO else None)
    assert api.return_value.upload_folder.call_args.kwargs["folder_path"] == tmp_path
