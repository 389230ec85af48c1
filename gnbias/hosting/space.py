"""What is different on a Hugging Face Space: who signs in, and how the GPU is had."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

from gnbias.base.errors import first_line
from gnbias.hosting.memberships import SCOPE, Memberships, organisations_in
from gnbias.models.devices import computing_on
from gnbias.review.reviewers import Role

log = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")
GPU = "cuda"


def on_space() -> bool:
    return os.environ.get("SYSTEM") == "spaces" and bool(os.environ.get("SPACE_ID"))


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def with_gpu(work: Callable[P, R]) -> Callable[P, R]:
    """On ZeroGPU it runs in a forked process that is lent a GPU, or else on the CPU."""
    if not on_zero_gpu():
        return work
    import spaces

    # Here `spaces` only pretends to have CUDA, and only in the main thread until the app starts.
    os.environ["ACCELERATE_USE_CPU"] = "1"

    @spaces.GPU(duration=20)  # type: ignore[untyped-decorator]
    def on_gpu(*arguments: P.args, **options: P.kwargs) -> R:
        with computing_on(GPU):
            return work(*arguments, **options)

    def run(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            return cast(R, on_gpu(*arguments, **options))
        except Exception as error:  # a spent quota, no free GPU, a lost worker: no common class
            log.warning("ZeroGPU did not serve, so the CPU does: %s", first_line(error))
            return work(*arguments, **options)

    return run


@dataclass(frozen=True)
class Allowlist:
    """The Hugging Face accounts that may take part, in lower case. Without any, nobody may."""

    leads: frozenset[str]
    reviewers: frozenset[str]
    organisations: frozenset[str]
    memberships: Memberships | None = None

    @classmethod
    def from_environment(cls) -> "Allowlist | None":
        """None unless this is a Space with OAuth."""
        if not (on_space() and os.environ.get("OAUTH_CLIENT_SECRET")):
            return None
        leads, reviewers, organisations = (
            frozenset(os.environ.get(f"GNBIAS_{each}", "").lower().replace(",", " ").split())
            for each in ("LEADS", "REVIEWERS", "ORGANISATIONS")
        )
        if organisations and SCOPE not in os.environ.get("OAUTH_SCOPES", ""):
            log.warning("GNBIAS_ORGANISATIONS needs `hf_oauth_scopes: [%s]` in README.md", SCOPE)
        provider = os.environ.get("OPENID_PROVIDER_URL", "")
        return cls(
            leads, reviewers, organisations, Memberships(provider) if organisations else None
        )

    def role_of(self, account: Mapping[str, Any]) -> Role | None:
        name = str(account["preferred_username"]).lower()
        if name in self.leads:
            return Role.LEAD
        return Role.REVIEWER if name in self.reviewers or self._is_member(account) else None

    def _is_member(self, account: Mapping[str, Any]) -> bool:
        if self.organisations & organisations_in(account):
            return True
        token = account.get("access_token")
        return bool(token and self.memberships and self.organisations & self.memberships.of(token))


def signed_in_account(session: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """From the signed cookie in which Gradio keeps the OAuth reply."""
    reply = session.get("oauth_info") or {}
    account = reply.get("userinfo") or {}
    is_current = reply.get("expires_at", 0) > time.time()
    if not (is_current and account.get("preferred_username")):
        return None
    return {**account, "access_token": reply.get("access_token")}
