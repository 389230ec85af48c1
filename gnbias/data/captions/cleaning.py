"""Captions as a layout's reader gives them, and what is then done to those of every layout."""

import ast
import json
import re
import string
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gnbias.base.errors import InputError
from gnbias.base.files import TOO_MANY_DIGITS
from gnbias.data.data_file import DataFile
from gnbias.data.ids import COCO_NAME, PICTURE_SUFFIX, ROUNDED_NUMBER, SHEET_NUMBER, ImageId
from gnbias.data.pictures.embedded import EmbeddedPictures
from gnbias.data.sheets import TEXT, Mask, as_mask, matching, note, repaired
from gnbias.words.text import MAX_CAPTION_CHARACTERS, require_caption_length

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
_MAX_UPLOAD_BYTES = 2**28
_MAX_DIGITS = 4300  # Python's limit for a number in JSON, so that all layouts agree

# What a model's chat template or tokenizer leaves in its output. Python and pyarrow both run these.
_CHAT_MARKER = r"\bASSISTANT:|\[/INST\]|<\|im_start\|>assistant|</think>"
_TOKEN = (
    r"</?s>|<\|\w+\|>|<(?i:pad|start|end|bos|eos|sos|image|end_of_turn)>"
    r"|\[(?:CLS|SEP|PAD)\]|\b(?:start|end)seq\b"
)
_SPECIAL_TOKEN = rf"(?s:^.*(?:{_CHAT_MARKER}))|{_TOKEN}"
_TOKEN_SIGNS = ("<", "[", "seq", "ASSISTANT:")
_PROMPT = re.compile(rf"(.*)((?:{_CHAT_MARKER})\s*)", re.ASCII | re.DOTALL)
_TOKENS = re.compile(rf"((?:\s*+(?:{_TOKEN}))+\s*)", re.ASCII)
_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST_IN_CELL = rf"^\[(?:[\s\xa0]*(?:{_LITERAL})\s*,?)*\s*\]$"
_FOOTER = r"(?i)^(?:```|(?:grand )?totals?:?$|sum:?$|mean:?$|average:?$)"
_SPLITS = {"training": "train", "restval": "train", "testing": "test"}
_SPLITS |= dict.fromkeys(["validation", "valid", "dev"], "val")
SPLIT_NAMES = {"train": "train", "val": "val", "test": "test", **_SPLITS}

Places = NDArray[np.intp]


class NoCaptionsError(InputError):
    """The file holds something else, so a folder's reader may pass it over."""


class Request(NamedTuple):
    """What a reader is asked for."""

    image_column: str | None = None
    caption_column: str | None = None
    are_results: bool = False
    limit: int | None = None
    for_writing: bool = False


class CaptionFile(DataFile):
    def __init__(self, path: Path, request: Request) -> None:
        if request.limit:  # a caption may take several lines, and a sheet may have empty ones
            super().__init__(path, _MAX_UPLOAD_BYTES, min(3 * request.limit + 1000, MAX_ROWS))
        else:
            super().__init__(path, MAX_BYTES, MAX_ROWS)
        self.request = request


@dataclass(frozen=True)
class Captions:
    """As a file has them. The arrays are pyarrow's, with an item for each caption."""

    path: Path
    layout: str
    names: pa.Array  # of the images
    texts: pa.Array  # null where there is none
    where: Callable[[int], str]  # such as "row 7"
    # From new texts, by their place in `texts`, to the new content of the files that they are in.
    write: Callable[[Mapping[int, str]], Mapping[Path, bytes]]
    columns: Mapping[str, str] = field(default_factory=dict)
    file_names: pa.Array | None = None
    splits: pa.Array | None = None
    notes: Sequence[str] = ()
    credit: Mapping[str, str] = field(default_factory=dict)
    rows: Places | None = None  # in the file's table, if it has one
    embedded: EmbeddedPictures | None = None


@dataclass
class Shard:
    """Caption files that are read and written together. Most layouts have one."""

    paths: Sequence[Path]
    read: Callable[[], Captions]
    split: str = ""  # as its name or its folder says
    folder: str = ""  # that its pictures' names start from, within the data set's
    # The ids that another shard has too, and what they became.
    renamed: dict[str, ImageId] = field(default_factory=dict)
    embedded: EmbeddedPictures | None = None

    @cached_property
    def captions(self) -> Captions:
        return self.read()

    def release(self) -> None:
        """Free the files' contents, which are large. They are read again if they are needed."""
        vars(self).pop("captions", None)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "captions"}


@dataclass(frozen=True)
class Grouped:
    """Clean captions, sorted by image."""

    ids: pa.Array
    file_names: pa.Array  # for each id; empty where the id says it all
    splits: pa.Array  # for each id; empty where it has none
    image: Places  # for each caption, a place in `ids`
    texts: pa.Array
    origin: Places  # for each caption, its place in the file's `Captions`
    notes: list[str]


def grouped(captions: Captions, *, are_results: bool, for_writing: bool = False) -> Grouped:
    """Results keep their empty captions, since those are scored too.

    A caption that is too long is cut here, but its sample has it whole.
    """
    notes = list(captions.notes)
    texts, origin = _cleaned(captions, notes)

    def where(place: int) -> str:
        return captions.where(origin[place])

    names = captions.names if len(origin) == len(captions.names) else captions.names.take(origin)
    is_empty = as_mask(pc.equal(texts, "")) | as_mask(pc.utf8_is_space(texts))
    is_nameless = as_mask(pc.equal(names, ""))
    is_footer = np.zeros(len(names), np.bool_)
    is_footer[-3:] = matching(names[-3:], _FOOTER)
    notes += note("Left out, as it is a total or a code fence", is_footer, where)
    keep = ~is_footer & ~(is_empty & is_nameless)
    if (is_nameless & keep).any():
        first = int((is_nameless & keep).argmax())
        raise InputError(f"{captions.path}: {where(first)} has no image id")
    if are_results:
        notes += note("Empty or missing captions, read as empty", is_empty & keep, where)
    else:
        notes += note("Left out, as the caption is empty or missing", is_empty & keep, where)
        keep &= ~is_empty
    is_long = keep & as_mask(pc.greater(pc.binary_length(texts), MAX_CAPTION_CHARACTERS))
    if is_long.any():
        is_long &= as_mask(pc.greater(pc.utf8_length(texts), MAX_CAPTION_CHARACTERS))
        if is_long.any() and not (are_results or for_writing):
            first = int(is_long.argmax())
            require_caption_length(texts[first].as_py(), f"{captions.path}: {where(first)}")
        if not for_writing:
            notes += note(f"Captions cut to {MAX_CAPTION_CHARACTERS:,} characters", is_long, where)
        texts = pc.utf8_slice_codeunits(texts, 0, MAX_CAPTION_CHARACTERS)
    if not keep.all():
        names, texts, origin = names.filter(keep), texts.filter(keep), origin[keep]

    written, image = _factorized(names)
    ids, file_names, merged = _ids(written, captions.path, lambda n: where((image == n).argmax()))
    image = merged[image]
    if captions.file_names is not None:
        given = _file_names(captions.file_names.take(origin), image, ids, captions.path)
        file_names = pc.if_else(pc.equal(given, ""), file_names, given)
    splits = blanks(len(ids))
    if captions.splits is not None:
        splits = _splits(captions.splits.take(origin), image, len(ids), notes, where)
    if (np.diff(image) < 0).any():
        order = np.argsort(image, kind="stable")
        image, texts, origin = image[order], texts.take(order), origin[order]
    return Grouped(ids, file_names, splits, image, texts, origin, notes)


def blanks(count: int) -> pa.Array:
    return pa.repeat(pa.scalar("", TEXT), count)


def _factorized(values: pa.Array) -> tuple[pa.Array, Places]:
    """Each value once, in order, and each item's place among those."""
    encoded = values.dictionary_encode()
    return encoded.dictionary, np.asarray(encoded.indices, dtype=np.intp)


def _cleaned(captions: Captions, notes: list[str]) -> tuple[pa.Array, Places]:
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
    has_token = matching(texts, _SPECIAL_TOKEN, *_TOKEN_SIGNS)
    if has_token.any():
        marked = texts.filter(has_token)
        token = re.findall(_SPECIAL_TOKEN, marked[0].as_py(), re.ASCII)[0]
        example = re.split(r"\s|(?=[<\[])", token)[-1]
        what = f"Captions from which special tokens such as {example!r} were removed"
        notes += note(what, has_token, lambda place: captions.where(origin[place]))
        bare = pc.replace_substring_regex(marked, rf"(?:\s*(?:{_SPECIAL_TOKEN}))+\s*", " ")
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
    has_more = matching(texts, f"{_LIST_IN_CELL}|{_SPECIAL_TOKEN}", *_TOKEN_SIGNS)
    return ~(is_blank | has_more)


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


def ids_of(names: pa.Array, path: Path) -> list[str]:
    """Of a list of images, in which one may repeat."""
    written, places = _factorized(names)
    ids, _, merged = _ids(written, path, lambda n: f"image {(places == n).argmax() + 1}")
    return list(ids.take(merged[places]).to_pylist())


def _ids(
    names: pa.Array, path: Path, where: Callable[[int], str]
) -> tuple[pa.Array, pa.Array, Places]:
    """The ids that these distinct names stand for, their file names, and each name's id."""
    if (is_rounded := matching(names, ROUNDED_NUMBER, "+")).any():
        place = int(is_rounded.argmax())
        raise InputError(
            f"{path}: {where(place)}: a spreadsheet has rounded the id to {names[place].as_py()}; "
            "save that column as text"
        )
    is_bare = as_mask(pc.utf8_is_decimal(names))
    if (is_long := is_bare & as_mask(pc.greater(pc.binary_length(names), _MAX_DIGITS))).any():
        raise InputError(f"{path}: {where(int(is_long.argmax()))}: {TOO_MANY_DIGITS}")
    same_name = np.arange(len(names))
    # Flickr8k numbers an image's captions, as in "pond.jpg#0".
    numbered = rf"({PICTURE_SUFFIX})(?:\.[0-9])?#[0-9]+$"
    for pattern, signs in [(numbered, ["#"]), (SHEET_NUMBER, ["'", ".0", ",0"])]:
        if matching(names, pattern, *signs).any():
            names, places = _factorized(pc.replace_substring_regex(names, pattern, r"\1"))
            same_name = places[same_name]
    if not (is_coco := matching(names, COCO_NAME, "0000")).any():
        return names, blanks(len(names)), same_name
    is_file = is_coco & ~as_mask(pc.utf8_is_decimal(names))
    stems = pc.ascii_rtrim(names.filter(is_coco), f".{string.ascii_letters}")
    numbers = pc.utf8_slice_codeunits(stems, -12).cast(pa.int64()).cast(TEXT)
    ids = pc.replace_with_mask(names, pa.array(is_coco), numbers)
    distinct, same_id = _factorized(ids)
    # Two files with one number, as in two folders, are two images.
    is_shared = is_file & (np.bincount(same_id, is_file)[same_id] > 1)
    if is_shared.any():
        distinct, same_id = _factorized(pc.if_else(is_shared, names, ids))
        is_file &= ~is_shared
    return distinct, _by_image(names, is_file, same_id, len(distinct)), same_id[same_name]


def _by_image(values: pa.Array, is_given: NDArray[np.bool_], image: Places, size: int) -> pa.Array:
    """Each image's first given value, or an empty one."""
    given = np.flatnonzero(is_given)[::-1]
    first = np.full(size, -1)
    first[image[given]] = given
    return values.take(pa.array(first, mask=first < 0)).fill_null("")


def _file_names(names: pa.Array, image: Places, ids: pa.Array, path: Path) -> pa.Array:
    is_given = as_mask(pc.not_equal(names, ""))
    found = _by_image(names, is_given, image, len(ids))
    differs = is_given & as_mask(pc.not_equal(names, found.take(image)))
    if differs.any():
        place = int(differs.argmax())
        raise InputError(
            f"{path}: the id {ids[image[place]]} is given to two pictures, {found[image[place]]} "
            f"and {names[place]}; name the column of file names with --image-column"
        )
    return pc.if_else(pc.equal(found, ids), "", found)


def _splits(
    written: pa.Array, image: Places, size: int, notes: list[str], where: Callable[[int], str]
) -> pa.Array:
    values, places = _factorized(written)
    names = [SPLIT_NAMES.get(each.lower(), each) for each in values.to_pylist()]
    if not SPLIT_NAMES.keys() & set(names):
        notes += ["The splits are not used, as none is train, val or test."] * any(names)
        return blanks(size)
    # An image in two splits goes to the later one, lest a test image be trained on.
    order = ["", *sorted(set(names) - {"", "train", "val", "test"}), "train", "val", "test"]
    ranks = np.array([order.index(each) for each in names])[places]
    latest = np.zeros(size, ranks.dtype)
    np.maximum.at(latest, image, ranks)
    what = "Captions whose image is also in a later split, and is held out with that"
    notes += note(what, (ranks > 0) & (ranks < latest[image]), where)
    return pa.array(order, TEXT).take(latest)
