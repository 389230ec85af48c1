"""Errors as a visitor may read them."""

import logging
import re

log = logging.getLogger(__name__)

# A name may hold spaces and commas, so a path runs on to an extension, or else its clause's end.
_PATH = re.compile(
    r"""(?<![^\s(“"']) (?: /[^\s/]+/ | [A-Za-z]:[/\\] | \\\\ )
    (?: [^:;]*\.[A-Za-z]\w+ (?= [\s:;,.)”"'] | $ ) (?! [^:;]*[/\\] )
      | .*? (?= [)”"']? (?: [:;,.](?:\s|$) | $ ) ) )""",
    re.VERBOSE,
)


def without_paths(text: str) -> str:
    """A path tells of the server, and a picture's name may tell a reviewer its gender."""
    shown = _PATH.sub("a file on the server", text)
    if shown != text:
        log.warning("%s", text)
    return shown
