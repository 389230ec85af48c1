"""What is different on a Hugging Face Space: who signs in, and how the GPU is had."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gnbias.review.reviewers import Role

F = TypeVar("F", bound=Callable[..., Any])


def on_space() -> bool:
    return os.environ.get("SYSTEM") == "spaces" and bool(os.environ.get("SPACE_ID"))


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def with_gpu(function: F) -> F:
    """On ZeroGPU, a GPU is lent only for the length of a marked call."""
    if not on_zero_gpu():
        return function
    import spaces

    marked: F = spaces.GPU(duration=20)(function)
    return marked


@dataclass(frozen=True)
class Allowlist:
    """The Hugging Face accounts that may take part, in lower case. Without any, nobody may."""

    leads: frozenset[str]
    reviewers: frozenset[str]
    organisations: frozenset[str]

    @classmethod
    def from_environment(cls) -> "Allowlist | None":
        """None unless this is a Space with OAuth."""
        if not (on_space() and os.environ.get("OAUTH_CLIENT_SECRET")):
            return None
        names = (
            os.environ.get(f"GNBIAS_{each}", "") for each in ("LEADS", "REVIEWERS", "ORGANISATIONS")
        )
        return cls(*(frozenset(each.lower().replace(",", " ").split()) for each in names))

    def role_of(self, account: Mapping[str, Any]) -> Role | None:
        name = str(account["preferred_username"]).lower()
        member_of = {
            str(each.get("preferred_username")).lower() for each in account.get("orgs") or []
        }
        if name in self.leads:
            return Role.LEAD
        return Role.REVIEWER if name in self.reviewers or member_of & self.organisations else None


def signed_in_account(session: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """From the signed cookie in which Gradio keeps the OAuth reply."""
    reply = session.get("oauth_info") or {}
    account = reply.get("userinfo") or {}
    is_current = reply.get("expires_at", 0) > time.time()
    return account if is_current and account.get("preferred_username") else None
