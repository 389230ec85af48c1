"""Stretches of a caption that are never edited: links, file names, handles and quotations."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

Span = tuple[int, int]

_MAY_HOLD_ADDRESS = re.compile(r"[/\\@#_+]|\.\w|-\w+-\w+-")
_MAY_HOLD_LINK = re.compile(r"://|\w[.@][a-z]{2}")
_ADDRESS = re.compile(
    r"""(?<![\w.+%-])[\w.+%-]+\.(?:jpe?g|png|gif|webp|svg|bmp|tiff?|heic|avif|psd|eps|pdf|docx?|txt
        |csv|json|xml|html?|php|mp[34]|mov|avi|wav|zip)\b
    |(?<!\w)[@\#]\w[\w.-]*                      # a handle or a hashtag
    |(?<![^\s(])(?:[a-z]:|[.~]*)[/\\]\w\S*      # a path
    |(?<![\w+-])[^\W_]++(?:[-_+][^\W_]++){4,}   # words-run-together-for-an-address
    |(?<!\w)[^\W_]++(?:_[^\W_]++)*_\d+\b        # "woman_04"
    |(?<!\S)\w++://\S+""",
    re.IGNORECASE | re.VERBOSE,
)
_MAY_HOLD_QUOTATION = re.compile(r"""["“„«‘]|(?<!\w)'""")
_QUOTATION = re.compile(
    r"""(?<![\w".,!?])("++)(?P<straight>.+?)(?<!")\1(?!"|(?<=\s")\w)
    |[“„«](?P<curly>[^“”«»]+)[”“»"]
    |(?<![\w'.,!?])['‘](?!(?:s|t|d|m|n|ll|re|ve|em|\d\ds?)\b)(?=\S)(?P<single>.{1,300}?)(?<=\S)['’](?!\w)""",
    re.DOTALL | re.VERBOSE,
)
# A captioner's words before its answer.
_OFFERS_CAPTION = re.compile(
    r"(?:^\W*(?:caption|description|alt text)|\b(?:caption|description)\b[^.]* be)\W*$|^\s*$", re.I
)


def verbatim_spans(text: str) -> Iterator[Span]:
    if _MAY_HOLD_ADDRESS.search(text):
        yield from (each.span() for each in _ADDRESS.finditer(text))
        if _MAY_HOLD_LINK.search(text):
            yield from ((each.index, each.last_index) for each in _links().match(text) or ())
    if _MAY_HOLD_QUOTATION.search(text):
        yield from _quotations(text, 0)


def _quotations(text: str, offset: int) -> Iterator[Span]:
    """A caption that is all in quotation marks is still a caption."""
    for match in _QUOTATION.finditer(text):
        start, end = match.span(match.lastgroup or 0)
        if not text[match.end() :].strip(" .\n") and _OFFERS_CAPTION.search(text[: match.start()]):
            yield from _quotations(text[start:end], offset + start)
        else:
            yield offset + start, offset + end


@cache
def _links() -> Any:
    from linkify_it import LinkifyIt  # here, since few captions need it

    return LinkifyIt(options={"fuzzy_link": True})
