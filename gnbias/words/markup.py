"""HTML and Markdown. The rules read a caption without them, and edits go back in between."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gnbias.words.text import Edit, edited_characters

_MAY_HOLD_MARKUP = re.compile(r"[<&*_\[`]")
_MARKUP = re.compile(
    r"""(?P<code><!--.*?-->|<(?P<raw>script|style|code|pre|q|cite)\b[^<>]*>.*?</(?P=raw)>|`[^`\n]+`)
    |<(?P<end>/?)(?P<tag>[a-z][\w:-]*+)(?P<attributes>\s(?:"[^"]*+"|'[^']*+'|[^<>])*+)?/?>
    |(?P<entity>&\#?\w+;)
    |(?P<link>\[(?=[^\[\]]*\]\()|\]\((?:[^()]|\([^()]*\))*+\))
    |(?P<emphasis>(?<![\w*])(?:\*++|_++)(?=\S)|(?<=[^\s*_])(?:\*++|_++)(?![^\W_]))""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# Any other tag begins a new line.
_INLINE = frozenset(
    {"a", "abbr", "b", "big", "del", "em", "font", "i", "img", "ins", "mark", "s", "small"}
    | {"span", "strong", "sub", "sup", "time", "u", "wbr"}
)
_THING = "0"  # stands for code or a cited work, which the rules may take for a noun


@dataclass(eq=False)
class _Mark:
    """Markup that takes up no room in the plain text."""

    at: int
    written: str
    is_bare: bool  # it says nothing once its words are gone, as "<b>" does and a link does not
    opener: "_Mark | None" = None


class Markup:
    def __init__(self, written: str) -> None:
        self.written = self.plain = written
        self._marks: list[_Mark] = []
        self._spelled: dict[int, str] = {}  # characters of `plain` that are written otherwise
        self.fixed: list[tuple[int, int]] = []  # those that stand for a tag or for code
        if _MAY_HOLD_MARKUP.search(written):
            self._read()

    def _read(self) -> None:
        self.plain, end = "", 0
        opened: dict[str, list[_Mark]] = defaultdict(list)
        for match in _MARKUP.finditer(self.written):
            self.plain += self.written[end : match.start()]
            end, tag = match.end(), (match["tag"] or "").lower()
            if match["emphasis"] or match["link"] or tag in _INLINE:
                mark = _Mark(len(self.plain), match[0], not (match["attributes"] or match["link"]))
                alike = opened[tag or match["emphasis"] or "link"]
                if alike and (match["end"] or not tag):
                    mark.opener = alike.pop()
                else:
                    alike.append(mark)
                self._marks.append(mark)
            elif match["entity"] and len(html.unescape(match[0])) != 1:
                self.plain += match[0]
            else:
                self._spelled[len(self.plain)] = match[0]
                if not match["entity"]:
                    self.fixed.append((len(self.plain), len(self.plain) + 1))
                character = _THING if match["code"] else "\n" if tag else html.unescape(match[0])
                self.plain += character.replace("\xa0", " ")
        self.plain += self.written[end:]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where these characters of the plain text are written."""

        def place(at: int, last_mark: int) -> int:
            marks = sum(len(each.written) for each in self._marks if each.at <= last_mark)
            return at + marks + sum(len(e) - 1 for n, e in self._spelled.items() if n < at)

        return (
            (start, end)
            if self.plain is self.written
            else (place(start, start), place(end, end - 1))
        )

    def edited(self, edits: Iterable[Edit]) -> str:
        """The written text, after edits of the plain one."""
        edits = list(edits)
        characters = edited_characters(self.plain, edits)
        places = self._places(edits, characters)
        for at, written in self._spelled.items():
            if characters[at] == self.plain[at]:
                characters[at] = written
        for mark, at in reversed(places.items()):
            characters[at] = mark.written + characters[at]
        return "".join(characters)

    def _places(self, edits: list[Edit], characters: list[str]) -> dict[_Mark, int]:
        """Marks within an edit move to one of its ends, and a pair that is left empty goes."""
        places = {mark: mark.at for mark in self._marks}
        for start, end, _ in edits if places else ():
            within = [each for each in self._marks if start < each.at < end]
            closes = any(each.opener and each.opener not in within for each in within)
            places.update(dict.fromkeys(within, end if closes else start))
        for mark in self._marks:
            if (opener := mark.opener) is None or not self.plain[opener.at : mark.at].strip():
                continue
            held = "".join(characters[places[opener] : places[mark]])
            if opener.is_bare and not held.strip():
                del places[opener], places[mark]
            elif held.strip() and not self.plain[mark.at - 1].isspace():
                while not characters[places[mark] - 1].strip():  # "**A male** umpire"
                    places[mark] -= 1
        return places
