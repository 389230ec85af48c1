"""Errors as a visitor may read them."""

import logging
import re

log = logging.getLogger(__name__)

# A name may hold spaces, so a path runs on to where its clause ends.
_PATH = re.compile(r"(?<![^\s(“\"'])(?:/[^\s/]+/|[A-Za-z]:[/\\]|\\\\).*?(?=[:;,.)”\"'](?:\s|$)|$)")


def without_paths(text: str) -> str:
    """A path tells of the server, and a picture's name may tell a reviewer its gender."""
    shown = _PATH.sub("a file on the server", text)
    if shown != text:
        log.warning("%s", text)
    return shown
