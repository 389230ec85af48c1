"""Errors as a visitor may read them."""

import logging
import re
from collections.abc import Mapping

from gnbias.base.errors import Setting, worded

log = logging.getLogger(__name__)

# A name may hold spaces and commas, so a path runs on to an extension, or else its clause's end.
_PATH = re.compile(
    r"""(?<![^\s(“"']) (?: /[^\s/]+/ | [A-Za-z]:[/\\] | \\\\ )
    (?: [^:;]*\.[A-Za-z]\w+ (?= [\s:;,.)”"'] | $ ) (?! [^:;]*[/\\] )
      | .*? (?= [)”"']? (?: [:;,.](?:\s|$) | $ ) ) )""",
    re.VERBOSE,
)


def with_labels(text: str | Exception, labels: Mapping[str, str] = {}) -> str:
    """`labels` has the page's words for the settings that it offers. The command has the others."""

    def wording(setting: Setting) -> str:
        if setting.name not in labels:
            return f"the command’s option {setting.as_flag}"
        return (
            f"“{setting.value}” in {labels[setting.name]}"
            if setting.value
            else labels[setting.name]
        )

    return worded(text, wording)


def without_paths(problem: str | Exception) -> str:
    """A path tells of the server, and a picture's name may tell a reviewer its gender."""
    text = with_labels(problem)
    shown = _PATH.sub("a file on the server", text)
    if shown != text:
        log.warning("%s", text)
    return shown
