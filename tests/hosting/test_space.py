"""The prepared folder, run as a Space would run it. The Space and its OAuth are simulated."""

import base64
import hashlib
import json
import shutil
import sys
import time
from unittest.mock import create_autospec

import httpx
import huggingface_hub
import pytest
from itsdangerous import TimestampSigner

from gnbias.hosting.space_folder import Hardware, upload_space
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


def caller(app, name=None, *, organisations=(), seconds_left=600, secret="secret"):
    """Sends the cookie that Gradio sets at the end of the OAuth exchange."""
    account = {
        "preferred_username": name,
        "orgs": [{"preferred_username": each} for each in organisations],
    }
    session = {"oauth_info": {"userinfo": account, "expires_at": time.time() + seconds_left}}
    signer = TimestampSigner(hashlib.sha256(f"{secret}-v4".encode()).hexdigest())
    cookie = signer.sign(base64.b64encode(json.dumps(session).encode())).decode()
    headers = {"cookie": f"session={cookie}"} if name else {}
    return lambda path, **body: httpx.post(
        f"{app.url}/study-api/{path}", json=body, headers=headers, timeout=60
    )


def test_a_space_signs_in_its_list_and_keeps_votes_through_a_wipe(tmp_path, tiny_coco):
    bucket = tmp_path / "bucket"
    people = ["--leads", "Lead-1", "--reviewers", "listed", "--organisations", "lab"]
    gnbias("space", tmp_path / "repo", *people, "--coco", tiny_coco, "--keep-in", bucket)
    assert "hf_oauth: true" in (tmp_path / "repo/README.md").read_text(encoding="utf-8")
    app = App(tmp_path / "disk")

    def boot(until):
        shutil.rmtree(app.folder, ignore_errors=True)
        shutil.copytree(tmp_path / "repo", app.folder)
        env = {**SPACE, "GRADIO_SERVER_PORT": str(app.port), "OPENID_PROVIDER_URL": app.url}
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
            caller(app, "m", organisations=["Lab"]),
        ]
        assert [each("overview").status_code for each in members] == [200, 403, 403]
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
        assert members[1]("votes", **sitting, votes=[vote]).json() == {"outcomes": ["stored"]}
        app.process.terminate()
        app.process.wait(60)
        boot(until="The study is open")
        assert members[1]("progress").json()["done"] == 1
    finally:
        app.kill()


@pytest.mark.parametrize("hardware", list(Hardware))
def test_the_upload_makes_calls_that_the_hubs_client_has(tmp_path, monkeypatch, hardware):
    monkeypatch.setattr(huggingface_hub, "HfApi", api := create_autospec(huggingface_hub.HfApi))
    upload_space(tmp_path, "a/b", hardware=hardware, private=False)
    asked = api.return_value.create_repo.call_args.kwargs["space_hardware"]
    assert asked == (huggingface_hub.SpaceHardware.ZERO_A10G if hardware is Hardware.ZERO else None)
    assert api.return_value.upload_folder.call_args.kwargs["folder_path"] == tmp_path
