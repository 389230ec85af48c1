"""Who a request comes from. Identity lives in a cookie, so each browser has its own."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder
from gnbias.hosting.space import Allowlist, signed_in_account
from gnbias.review.database import Database
from gnbias.review.reviewers import Reviewer, Role, by_invitation, by_name, invitation_refusal

_COOKIE_SECONDS = 90 * 24 * 3600
Way = Literal["name", "invitation", "hub"]
OWNER_PATH = "/owner"


class Owner:
    """Whoever started the app. As in Jupyter, a secret link proves it.

    Nothing else can: behind a proxy, every visitor has this machine's address and headers.
    The link lasts for one run, since logs keep it. The cookie's key outlasts a restart.
    """

    def __init__(self, db: Path) -> None:
        name = digest(db.resolve())
        self.token, self.key = secrets.token_urlsafe(24), _stored_key(cache_folder("owners") / name)
        # Cookies ignore ports, so two apps on one host would share a fixed name.
        self.cookie = f"gnbias-owner-{name[:12]}"

    def link(self, address: str) -> str:
        return f"{address.rstrip('/')}{OWNER_PATH}?token={self.token}"


def _stored_key(path: Path) -> str:
    if not (path.is_file() and path.stat().st_size):
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(secrets.token_urlsafe(24), encoding="ascii")
    return path.read_text(encoding="ascii")


def _is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def is_from_another_site(request: Request) -> bool:
    """A browser sends our cookies for a page on another port too."""
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(
        name, value, max_age=_COOKIE_SECONDS, httponly=True, samesite="lax", secure=is_https
    )


@dataclass(frozen=True)
class SignInSettings:
    """How people get in, which is known before any study is open."""

    owner: Owner | None
    allowlist: Allowlist | None = None

    def is_owner(self, request: Request) -> bool:
        owner = self.owner
        return bool(owner and _is_secret(request.cookies.get(owner.cookie, ""), owner.key))

    def admit_owner(self, request: Request, response: Response, token: str) -> bool:
        """An earlier run's link still serves in a browser that is the owner's already."""
        if not (self.owner and (_is_secret(token, self.owner.token) or self.is_owner(request))):
            return False
        _set_cookie(request, response, self.owner.cookie, self.owner.key)
        return True

    def way_in(self, request: Request) -> Way:
        return "name" if self.is_owner(request) else "hub" if self.allowlist else "invitation"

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
        try:
            return self._reviewer(request, *self._in_cookie(request))
        except InputError:
            return None

    def refusal(self, request: Request) -> str | None:
        """For one who is not identified: why the invitation that they had no longer works."""
        way, secret = self._in_cookie(request)
        return invitation_refusal(self.database, secret) if way == "invitation" else None

    def sign_in(self, request: Request, response: Response, way: Way, secret: str) -> None:
        self._reviewer(request, way, secret)
        _set_cookie(request, response, self._cookie(), quote(f"{way}:{secret}"))

    def sign_out(self, request: Request, response: Response) -> None:
        request.scope.get("session", {}).pop("oauth_info", None)
        response.delete_cookie(self._cookie())

    def _reviewer(self, request: Request, way: str, secret: str) -> Reviewer:
        if way == "name" and self.settings.is_owner(request):
            # Whoever started the app can open the database file anyway.
            return replace(by_name(self.database, secret), role=Role.LEAD)
        if way != "invitation":
            raise InputError("this needs an invitation, or the owner’s link")
        if reviewer := by_invitation(self.database, secret):
            return reviewer
        raise InputError(invitation_refusal(self.database, secret))

    def _in_cookie(self, request: Request) -> tuple[str, str]:
        way, _, secret = unquote(request.cookies.get(self._cookie(), "")).partition(":")
        return way, secret

    def _cookie(self) -> str:
        # Cookies ignore ports, so two studies on one host would share a fixed name.
        return f"gnbias-{self.database.id[:12]}"
