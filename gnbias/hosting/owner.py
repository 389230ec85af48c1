"""The owner is whoever started the app. As in Jupyter, a secret link proves it.

Nothing else can: behind a proxy, every visitor has this machine's address and headers.
"""

import secrets
from pathlib import Path

from gnbias.base.digests import digest
from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder

OWNER_PATH = "/owner"


class Owner:
    """The link lasts for one run, since logs keep it. The cookie's key outlasts a restart."""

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


def is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
