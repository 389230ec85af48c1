"""From the captions of any layout to clean ones, by image, with each image's id and split."""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gnbias.base.errors import InputError, option
from gnbias.base.files import TOO_MANY_DIGITS
from gnbias.data.captions.cells import bare_captions
from gnbias.data.captions.shards import Captions, Places
from gnbias.data.ids import COCO_NAME, PICTURE_SUFFIX, ROUNDED_NUMBER, SHEET_NUMBER
from gnbias.data.pictures.embedded import EmbeddedPictures
from gnbias.data.sheets import TEXT, as_mask, matching, note
from gnbias.words.text import MAX_CAPTION_CHARACTERS, require_caption_length

_MAX_DIGITS = 4300  # Python's limit for a number in JSON, so that all layouts agree

_FOOTER = r"(?i)^(?:```|(?:grand )?totals?:?$|sum:?$|mean:?$|average:?$)"
_SPLITS = {"training": "train", "restval": "train", "testing": "test"}
_SPLITS |= dict.fromkeys(["validation", "valid", "dev"], "val")
SPLIT_NAMES = {"train": "train", "val": "val", "test": "test", **_SPLITS}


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
    # The writer puts special tokens back, so it has nothing to say of them.
    texts, origin = bare_captions(captions, [] if for_writing else notes, are_results=are_results)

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


def with_pictures(found: Captions, read: Callable[[], Iterator[bytes | None]]) -> Captions:
    """`read` gives each row's. Rows with one name and different pictures are different images."""
    pictures, rows = EmbeddedPictures(found.path, read, {}), np.asarray(found.rows)
    images = grouped(found, are_results=True)
    if len(np.unique(rows[images.origin])) > len(images.ids):
        cells = pd.DataFrame({"image": images.image, "row": rows[images.origin]}, images.origin)
        cells["picture"] = [pictures.digests[row] for row in cells["row"]]
        cells = cells[cells.groupby("image")["picture"].transform("nunique") > 1]
        firsts = cells.groupby(["image", "picture"], dropna=False)["row"].transform("min")
        names = np.array(found.names.to_pylist(), object)
        names[firsts.index] = [f"{found.path.stem}-{row + 1}" for row in firsts]
        what = "Captions whose image is named by its row, as another picture has the same name"
        notes = note(what, np.isin(np.arange(len(names)), firsts.index), found.where)
        found = replace(found, names=pa.array(names, TEXT), notes=[*found.notes, *notes])
        images = grouped(found, are_results=True)
    first_cells = images.origin[np.unique(images.image, return_index=True)[1]]
    pictures.rows = dict(zip(images.ids.to_pylist(), rows[first_cells].tolist(), strict=True))
    return replace(found, embedded=pictures)


def blanks(count: int) -> pa.Array:
    return pa.repeat(pa.scalar("", TEXT), count)


def _factorized(values: pa.Array) -> tuple[pa.Array, Places]:
    """Each value once, in order, and each item's place among those."""
    encoded = values.dictionary_encode()
    return encoded.dictionary, np.asarray(encoded.indices, dtype=np.intp)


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
            f"and {names[place]}; name the column of file names with " + option("image_column")
        )
    return pc.if_else(pc.equal(found, ids), "", found)


def _splits(
    written: pa.Array, image: Places, size: int, notes: list[str], where: Callable[[int], str]
) -> pa.Array:
    values, places = _factorized(written)
    names = [SPLIT_NAMES.get(each.lower(), each) for each in values.to_pylist()]
    if not SPLIT_NAMES.keys() & set(names):
        if any(names):
            notes.append("The splits are not used, as none is train, val or test.")
        return blanks(size)
    # An image in two splits goes to the later one, lest a test image be trained on.
    order = ["", *sorted(set(names) - {"", "train", "val", "test"}), "train", "val", "test"]
    ranks = np.array([order.index(each) for each in names])[places]
    latest = np.zeros(size, ranks.dtype)
    np.maximum.at(latest, image, ranks)
    what = "Captions whose image is also in a later split, and is held out with that"
    notes += note(what, (ranks > 0) & (ranks < latest[image]), where)
    return pa.array(order, TEXT).take(latest)
