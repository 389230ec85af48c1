import os
import subprocess

import pytest

from gnbias.review.reviewers import Role, by_invitation, invite
from tests.review.support import vote
from tests.support import command, gnbias, skip_without


def test_a_script_cannot_hand_someones_votes_to_a_namesake_by_accident(database):
    first = invite(database, "Ana", Role.LEAD)
    vote(database, "Ana", 2, "male")
    refused = gnbias("review", "invite", "ana", "--db", database.path, status=1)
    assert "already has Ana, a lead with 1 answer." in refused.stderr
    assert (refused.stdout, by_invitation(database, first).name) == ("", "Ana")
    for arguments in (["ana", "--yes"], ["Ana"]):
        link = gnbias("review", "invite", *arguments, "--db", database.path).stdout
        assert by_invitation(database, link.strip().split("=")[-1]).role == "lead"


@pytest.mark.parametrize(("action", "reply"), [("invite", "n"), ("revoke", "n"), ("revoke", "y")])
def test_at_a_terminal_it_asks_first(database, action, reply):
    if not hasattr(os, "openpty"):
        skip_without("a terminal")
    code, (keyboard, terminal) = invite(database, "Ana"), os.openpty()
    os.write(keyboard, f"{reply}\n".encode())
    arguments = command("review", action, "Ana", "--db", database.path)
    result = subprocess.run(arguments, stdin=terminal, capture_output=True, timeout=60, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert b"[y/N]" in result.stderr
    assert bool(by_invitation(database, code)) == (reply == "n")
