"""The organisations of a signed-in account. The sign-in's own reply does not list them."""

import logging
import time
from collections.abc import Mapping
from typing import Any

import httpx

from gnbias.base.errors import first_line

log = logging.getLogger(__name__)

SCOPE = "read-memberships"
_FRESH_SECONDS = 600  # the longest that someone who left an organisation can still vote
_RETRY_SECONDS = 20
_TIMEOUT_SECONDS = 5
_MAX_TOKENS = 10_000


def organisations_in(account: Mapping[str, Any]) -> frozenset[str]:
    # The hub's client reads the first key, and its manual names the second.
    listed = account.get("orgs") or account.get("organizations") or []
    return frozenset(str(each.get("preferred_username")).lower() for each in listed)


class Memberships:
    def __init__(self, provider: str) -> None:
        self._provider = provider.rstrip("/")
        self._known: dict[str, tuple[float, frozenset[str]]] = {}  # until when, by access token

    def of(self, token: str) -> frozenset[str]:
        """While the hub does not answer, its last answer holds."""
        until, names = self._known.get(token, (0.0, frozenset()))
        if time.monotonic() < until:
            return names
        try:
            names, seconds = self._ask(token), _FRESH_SECONDS
        except (httpx.HTTPError, ValueError, KeyError) as error:
            log.warning("%s did not list organisations: %s", self._provider, first_line(error))
            seconds = _RETRY_SECONDS
        if len(self._known) >= _MAX_TOKENS:
            self._known.clear()
        self._known[token] = (time.monotonic() + seconds, names)
        return names

    def _ask(self, token: str) -> frozenset[str]:
        with httpx.Client(timeout=_TIMEOUT_SECONDS) as client:
            routes = client.get(f"{self._provider}/.well-known/openid-configuration")
            address = routes.raise_for_status().json()["userinfo_endpoint"]
            reply = client.get(address, headers={"Authorization": f"Bearer {token}"})
        if reply.status_code == httpx.codes.UNAUTHORIZED:  # the account withdrew its consent
            return frozenset()
        return organisations_in(reply.raise_for_status().json())
