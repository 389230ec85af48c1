"""Who a request comes from. Identity lives in a cookie, so each browser has its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any, Literal
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from gnbias.base.errors import InputError
from gnbias.hosting.space import Allowlist, signed_in_account
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer, Role, by_invitation, by_name

_COOKIE_SECONDS = 90 * 24 * 3600
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
Way = Literal["name", "invitation", "hub"]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class SignInSettings:
    """How people get in, which is known before any study is open."""

    trusts_loopback: bool  # true only where the app listens on loopback alone
    allowlist: Allowlist | None = None

    def way_in(self, request: Request) -> Way:
        # A tunnel or a proxy also connects from loopback, but gives itself away in the headers.
        is_local = (
            self.trusts_loopback
            and is_loopback(request.url.hostname)
            and not any(header in request.headers for header in _PROXY_HEADERS)
        )
        return "name" if is_local else "hub" if self.allowlist else "invitation"

    def account(self, request: Request) -> Mapping[str, Any] | None:
        return signed_in_account(request.scope.get("session", {})) if self.allowlist else None


@dataclass(frozen=True)
class Authenticator:
    database: Database
    settings: SignInSettings

    def identify(self, request: Request) -> Reviewer | None:
        """Checked against the database each time, so a revocation holds at once."""
        account, allowlist = self.settings.account(request), self.settings.allowlist
        if account and allowlist and (role := allowlist.role_of(account)):
            return replace(by_name(self.database, account["preferred_username"]), role=role)
        way, _, secret = unquote(request.cookies.get(self._cookie(), "")).partition(":")
        try:
            return self._reviewer(request, way, secret)
        except InputError:
            return None

    def sign_in(self, request: Request, response: Response, way: Way, secret: str) -> None:
        self._reviewer(request, way, secret)
        response.set_cookie(
            self._cookie(),
            quote(f"{way}:{secret}"),
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="lax",
            secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
        )

    def sign_out(self, request: Request, response: Response) -> None:
        request.scope.get("session", {}).pop("oauth_info", None)
        response.delete_cookie(self._cookie())

    def _reviewer(self, request: Request, way: str, secret: str) -> Reviewer:
        if way == "name" and self.settings.way_in(request) == "name":
            # Whoever sits at this machine can open the database file anyway.
            return replace(by_name(self.database, secret), role=Role.LEAD)
        if way == "invitation" and (reviewer := by_invitation(self.database, secret)):
            return reviewer
        raise InputError("this needs a valid invitation; ask the study’s lead for a new one")

    def _cookie(self) -> str:
        # Cookies ignore ports, so two studies on one host would share a fixed name.
        return f"gnbias-{self.database.id[:12]}"
