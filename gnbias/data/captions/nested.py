"""Values inside a cell, by a dotted path such as `regions.phrase`. A path goes through lists."""

from collections.abc import Iterator, Sequence
from typing import Any
from unicodedata import normalize

from gnbias.data.data_file import JsonPath
from gnbias.data.sheets import plain

_ANSWERERS = ("assistant", "gpt", "model")
_SAID = ("content", "value", "parts", "text")  # what a turn of a chat holds its words in


def leaves(
    value: Any, steps: Sequence[str], *, answers_only: bool = False, path: JsonPath = ()
) -> Iterator[tuple[JsonPath, Any]]:
    """What the steps lead to, each with its place. `answers_only` passes over a chat's prompts."""
    if type(value) is list:
        for n, each in enumerate(value):
            yield from leaves(each, steps, answers_only=answers_only, path=(*path, n))
    elif type(value) is not dict:
        if not steps:
            yield path, value
    elif answers_only and _speaker(value) not in (None, *_ANSWERERS):
        return
    elif steps:
        key, *rest = steps
        if key in value:
            yield from leaves(value[key], rest, answers_only=answers_only, path=(*path, key))
    elif "text" in value or "type" in value:  # a part of a turn, which may be a picture
        if value.get("text") is not None:
            yield (*path, "text"), value["text"]
    else:
        yield path, value


def dotted_paths(value: Any, steps: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The steps to each plain value, and whether they lead to a model's words in a chat."""
    if type(value) is list:
        for each in value:
            yield from dotted_paths(each, steps)
    elif type(value) is dict:
        if _speaker(value) in _ANSWERERS:
            yield from [((*steps, key), True) for key in _SAID if value.get(key)][:1]
        for key, each in value.items():
            yield from dotted_paths(each, (*steps, key))
    elif steps and value is not None:
        yield steps, False


def _speaker(turn: dict[str, Any]) -> str | None:
    name = turn.get("role") or turn.get("from")
    is_turn = type(name) is str and any(key in turn for key in _SAID)
    return plain(normalize("NFKC", str(name))) if is_turn else None
