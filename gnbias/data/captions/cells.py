"""What a file's text may hold around its captions: a list, special tokens, or a chat prompt."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnbias.data.captions.shards import Captions, Places
from gnbias.data.sheets import TEXT, Mask, as_mask, matching, note, repaired

# What a model's chat template or tokenizer leaves in its output. Python and pyarrow both run these.
_CHAT_TAG = r"\[/INST\]|<\|im_start\|>assistant|</think>"
_CHAT_MARKER = rf"\bASSISTANT:|{_CHAT_TAG}"
_TOKEN = (
    r"</?s>|<\|\w+\|>|<(?i:pad|start|end|bos|eos|sos|image|end_of_turn)>"
    r"|\[(?:CLS|SEP|PAD)\]|\b(?:start|end)seq\b"
)
_SPECIAL_TOKEN = rf"(?s:^.*(?:{_CHAT_MARKER}))|{_TOKEN}"
# A caption that a person wrote may hold "ASSISTANT:", as the text of a sign, and have no prompt.
_SURELY_SPECIAL = rf"(?s:^(?:.*(?:USER:|HUMAN:|<image>).*)?ASSISTANT:|^.*(?:{_CHAT_TAG}))|{_TOKEN}"
_TOKEN_SIGNS = ("<", "[", "seq", "ASSISTANT:")
_PROMPT = re.compile(rf"(.*)((?:{_CHAT_MARKER})\s*)", re.ASCII | re.DOTALL)
_TOKENS = re.compile(rf"((?:\s*+(?:{_TOKEN}))+\s*)", re.ASCII)
_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST_IN_CELL = rf"^\[(?:[\s\xa0]*(?:{_LITERAL})\s*,?)*\s*\]$"


def bare_captions(
    captions: Captions, notes: list[str], *, are_results: bool
) -> tuple[pa.Array, Places]:
    """With a caption for each item of a list in a cell, and without special tokens."""
    texts, origin = captions.texts.fill_null(""), np.arange(len(captions.texts))
    is_list = matching(texts, _LIST_IN_CELL, "[")
    if is_list.any():
        cells = texts.filter(is_list).to_pylist()
        lists = [[_unquoted(each) for each in re.findall(_LITERAL, cell)] or [""] for cell in cells]
        counts = np.ones(len(texts), np.intp)
        counts[is_list] = list(map(len, lists))
        origin = origin.repeat(counts)
        items = pa.array([text for each in lists for text in each], TEXT)
        texts = pc.replace_with_mask(texts.take(origin), pa.array(is_list[origin]), items)
    special = _SPECIAL_TOKEN if are_results else _SURELY_SPECIAL
    has_token = matching(texts, special, *_TOKEN_SIGNS)
    if has_token.any():
        marked = texts.filter(has_token)
        token = re.findall(special, marked[0].as_py(), re.ASCII)[0]
        example = re.split(r"\s|(?=[<\[])", token)[-1]
        what = f"Captions from which special tokens such as {example!r} were removed"
        notes += note(what, has_token, lambda place: captions.where(origin[place]))
        bare = pc.replace_substring_regex(marked, rf"(?:\s*(?:{special}))+\s*", " ")
        texts = pc.replace_with_mask(texts, pa.array(has_token), pc.utf8_trim_whitespace(bare))
    return texts, origin


def _unquoted(literal: str) -> str:
    """The text of a string in JSON's or Python's notation."""
    if "\\" in literal:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return repaired(parse(literal))
    return literal[1:-1]


def is_bare(texts: pa.Array) -> Mask:
    """Which are one caption, with nothing around it."""
    is_blank = as_mask(pc.equal(texts, "")) | as_mask(pc.utf8_is_space(texts))
    return ~(is_blank | has_more(texts))


def has_more(texts: pa.Array) -> Mask:
    """Which hold a list, a special token or a prompt."""
    return matching(texts, f"{_LIST_IN_CELL}|{_SPECIAL_TOKEN}", *_TOKEN_SIGNS)


def texts_in(text: str) -> tuple[list[str], list[str]]:
    """The captions and the prompts that `rewritten` would replace."""
    captions, prompts = list[str](), list[str]()

    def add(found: list[str], each: str) -> str:
        found.append(each)
        return each

    rewritten(text, partial(add, captions), partial(add, prompts))
    return captions, prompts


def rewritten(
    text: str, new_caption: Callable[[str], str], new_prompt: Callable[[str], str]
) -> tuple[str, int]:
    """A file's text with its captions and prompts replaced, and how many captions changed."""
    changed = 0

    def caption(old: str) -> str:
        nonlocal changed
        prompt, marker = start.groups() if (start := _PROMPT.match(old)) else ("", "")
        pieces = _TOKENS.split(old[len(prompt + marker) :])
        pieces[::2] = [new_caption(each) if each.strip() else each for each in pieces[::2]]
        new = "".join([new_prompt(prompt) if prompt.strip() else prompt, marker, *pieces])
        changed += new != old
        return new

    def literal(match: re.Match[str]) -> str:
        old = _unquoted(match[0])
        if (new := caption(old)) == old:
            return match[0]
        is_json = match[0][0] == '"'
        return json.dumps(new, ensure_ascii="\\u" in match[0]) if is_json else repr(new)

    is_list = text.startswith("[") and matching(pa.array([text]), _LIST_IN_CELL)[0]
    return re.sub(_LITERAL, literal, text) if is_list else caption(text), changed
