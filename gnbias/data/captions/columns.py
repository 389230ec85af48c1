"""The known column names, and the captions in a table that has them."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnbias.base.errors import InputError
from gnbias.data.captions.shards import Captions, NoCaptionsError, Places, ReadOptions
from gnbias.data.sheets import TEXT, IsHeader, Sheet, plain, repaired

# Case, spaces and punctuation do not matter. Names before a semicolon outrank those after it;
# a table with several of one rank is refused.
KNOWN_NAMES = {
    "image id": "image_id; coco_id; img_id",
    "file name": "file_name file image img image_name image_file image_filename image_path "
    "img_path photo picture; file_path path; url image_url img_url coco_url",
    "other id": "question_id; key; id; name",
    "caption": "caption captions text sentence sentences raw alt_text alt description; "
    "comment; title",
    "prediction": "prediction predictions pred predicted predicted_caption pred_caption "
    "hypothesis generated generated_caption generated_text model_caption output response",
    "split": "split",
    "label": "label; bb_gender; gender gender_label perceived_gender answer vote choice sex",
    "person": "annotation_id ann_id",
    "size rank": "size_rank",
    "in sample": "in_sample",
    "reason": "reason",
    **{f"box {side}": f"box_{side}" for side in "xywh"},
    "note": "note; notes; comment; comments",
    "seconds": "seconds secs; lead_time; work_time_in_seconds",
    "worker": "worker_id annotator",
}
_RANKS = {
    role: [set(map(plain, rank.split())) for rank in names.split(";")]
    for role, names in KNOWN_NAMES.items()
}
IMAGE_ROLES = ("image id", "file name", "other id")
# Text beside a model's captions that is surely not another model's.
_NOT_OUTPUT = re.compile(
    "prompt|question|instruction|note|comment|remark|ref|^gt|truth|target|original|human|licen[cs]e"
)
_COLUMNS_NAMED = 12


class Cell(NamedTuple):
    row: int  # in the file, from 0
    column: int
    item: int | None  # where the cell is a list


def columns_for(role: str, names: Sequence[str]) -> list[int]:
    """Those of the highest rank that there is. Captions may be numbered, as in `caption_2`."""
    spellings = [plain(name) for name in names]
    if role == "caption":
        spellings = [re.sub(r"(?<=[a-z])\d+$", "", each) for each in spellings]
    ranked = ([n for n, each in enumerate(spellings) if each in rank] for rank in _RANKS[role])
    return next(filter(None, ranked), [])


def has_column(names: Sequence[str], *roles: str) -> bool:
    return any(columns_for(role, names) for role in roles)


def listed(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names if name]
    if len(shown) > _COLUMNS_NAMED:
        shown[_COLUMNS_NAMED:] = ["…"]
    return ", ".join(shown) or "none"


def caption_header(options: ReadOptions) -> IsHeader:
    def is_header(cells: Sequence[str]) -> bool:
        wanted = [
            (options.image_column, IMAGE_ROLES),
            (options.caption_column, ("caption", "prediction")),
        ]
        return all(
            columns_named(n, cells) if n else has_column(cells, *roles) for n, roles in wanted
        )

    return is_header


def columns_named(name: str, names: Sequence[str]) -> list[int]:
    exact = [n for n, each in enumerate(names) if each == name]
    return exact or [n for n, each in enumerate(names) if plain(each) == plain(name) != ""]


def chosen_column(table: Sheet, name: str, option: str) -> int:
    """The one that the user named with `option`."""
    found = columns_named(name, table.names)
    if len(found) != 1:
        raise NoCaptionsError(
            f"{table.path}: {option} is {name!r}, but {'several' if found else 'none'} of its "
            f"columns have that name: {listed(table.names)}"
        )
    return found[0]


def _several(table: Sheet, columns: Sequence[int], role: str) -> InputError:
    return InputError(
        f"{table.path}: several columns could be the {role}: "
        f"{listed([table.names[n] for n in columns])}. Choose one with --{role}-column"
    )


def _caption_columns(table: Sheet, options: ReadOptions) -> list[int]:
    if options.caption_column:
        return [chosen_column(table, options.caption_column, "--caption-column")]
    written, predicted = (columns_for(role, table.names) for role in ("caption", "prediction"))
    found = predicted or written if options.are_results else written or predicted
    spellings = [plain(table.names[n]) for n in found]
    if len({each.rstrip("0123456789") for each in spellings}) > 1 or len(set(spellings)) < len(
        found
    ):
        raise _several(table, found, "caption")
    if options.are_results and found and not predicted:
        # Scoring people's captions in place of a model's would look like a perfect model.
        others = [n for n in range(min(len(table.names), 100)) if n not in found]
        if rivals := [n for n in others if _may_be_output(table, n)]:
            raise _several(table, [*found, *rivals], "caption")
    return sorted(found, key=lambda n: (len(plain(table.names[n])), plain(table.names[n])))


def _may_be_output(table: Sheet, column: int) -> bool:
    name = table.names[column]
    if _NOT_OUTPUT.search(plain(name)) or has_column([name], *IMAGE_ROLES):
        return False
    values = table.column(column)[:20]
    values = values if isinstance(values, list) else values.to_pylist()
    texts = [each[0] if each and isinstance(each, list) else each for each in values]
    sentences = [t for t in texts if isinstance(t, str) and re.search(r"(\b[a-zA-Z]+ ){2}\w", t)]
    return len(sentences) * 2 >= len(texts) > 0


def _image_columns(table: Sheet, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The column of ids, and that of file names if there are both."""
    if options.image_column:
        return [chosen_column(table, options.image_column, "--image-column")], []
    ids, files, others = (columns_for(role, table.names) for role in IMAGE_ROLES)
    if len(files) > 1:  # a name and a path of the same files are no choice
        texts = {n: table.texts(n) for n in files}
        texts = {n: each for n, each in texts.items() if pc.any(pc.not_equal(each, "")).as_py()}
        ends = [pc.replace_substring_regex(each, r"^.*[/\\]", "") for each in texts.values()]
        if ids or all(each.equals(ends[0]) for each in ends):
            fullest = sorted(texts, key=lambda n: -pc.sum(pc.binary_length(texts[n])).as_py())
            files = fullest[:1]
    found = ids or files or others
    if len(found) > 1:
        raise _several(table, found, "image")
    return found, files if ids else []


def captions_in(
    table: Sheet, options: ReadOptions, layout: str, write: Callable[[Mapping[Cell, str]], bytes]
) -> Captions:
    """`write` gives the file's content with other texts in these cells."""
    path, names = table.path, table.names
    if not (names or len(table.numbers)):
        nothing = pa.array([], TEXT)
        return Captions(
            path, layout, nothing, nothing, table.where, lambda _: {}, notes=table.notes
        )
    columns = _caption_columns(table, options)
    if not columns and {"bbox", "segmentation"} & set(names):
        raise NoCaptionsError(
            f"{path}: this is an instances file, with boxes and no captions; "
            "give it as the instances file (--instances), beside a captions file"
        )
    image, files = _image_columns(table, options)
    # Beside "caption" in JSON, "id" is that caption's own, as it is in COCO.
    is_own_id = table.unit == "entry" and [names[n] for n in image + columns] == ["id", "caption"]
    found = {"image": image and (options.image_column or not is_own_id), "caption": columns}
    if lacking := [role for role, has in found.items() if not has]:
        raise NoCaptionsError(
            f"{path}: no column is known as the {' or the '.join(lacking)}. Its columns are: "
            f"{listed(names)}. Choose with {' and '.join(f'--{each}-column' for each in lacking)}"
        )
    if image[0] in columns:
        raise InputError(f"{path}: the column {names[image[0]]!r} cannot be both image and caption")
    texts, rows, cell = _cells(table, columns)
    split = columns_for("split", names)[:1]

    def by_caption(found: list[int]) -> Any:
        if not found:
            return None
        values = table.texts(found[0])
        return values if np.array_equal(rows, np.arange(len(values))) else values.take(rows)

    ids, file_names = by_caption(image), by_caption(files)
    if files:
        ids = pc.if_else(pc.equal(ids, ""), file_names, ids)
    roles = {"image": image, "file name": files, "caption": columns, "split": split}
    return Captions(
        path,
        layout,
        ids,
        texts,
        lambda place: table.where(rows[place]),
        lambda changes: {path: write({cell(place): text for place, text in changes.items()})},
        {role: ", ".join(names[n] for n in found) for role, found in roles.items() if found},
        file_names,
        by_caption(split),
        table.notes,
        rows=rows,
    )


def _cells(table: Sheet, columns: list[int]) -> tuple[pa.Array, Places, Callable[[int], Cell]]:
    """The texts of these columns, row by row; the row of each; and where each is in the file."""
    parts = [_items(table, each) for each in columns]
    texts, rows, items = parts[0]
    which = np.zeros(len(rows), np.intp)
    if len(parts) > 1:
        texts = pa.concat_arrays([each[0] for each in parts])
        rows, items = (np.concatenate([each[n] for each in parts]) for n in (1, 2))
        which = np.arange(len(parts)).repeat([len(each[1]) for each in parts])
        is_filled = np.asarray(pc.not_equal(texts, "").fill_null(False))
        has_any = np.bincount(rows, is_filled)[rows] > 0
        kept = np.flatnonzero(is_filled | ((which == 0) & ~has_any))
        kept = kept[np.argsort(rows[kept], kind="stable")]
        texts, rows, items, which = texts.take(kept), rows[kept], items[kept], which[kept]

    def cell(place: int) -> Cell:
        row, item = int(table.numbers[rows[place]]) - 1, int(items[place])
        return Cell(row, columns[which[place]], None if item < 0 else item)

    return texts, rows, cell


def _items(table: Sheet, column: int) -> tuple[pa.Array, Places, Places]:
    """A column's texts, the row of each, and its place in that row's list, or -1."""
    values = table.column(column)
    rows, items = np.arange(len(values)), np.full(len(values), -1)
    if not isinstance(values, list):
        if isinstance(values, pa.ListArray | pa.LargeListArray):
            counts = np.asarray(pc.list_value_length(values).fill_null(0), dtype=np.intp)
            if counts.all() and _is_text(values.flatten()):
                starts = (counts.cumsum() - counts).repeat(counts)
                return (
                    values.flatten().cast(TEXT),
                    rows.repeat(counts),
                    np.arange(len(starts)) - starts,
                )
        if _is_text(values):
            return values.cast(TEXT), rows, items
        values = values.to_pylist()
    if set(map(type, values)) <= {str, type(None)}:
        return text_array(values), rows, items
    found = [
        (text, row, item)
        for row, value in enumerate(values)
        for item, text in (enumerate(value) if value and type(value) is list else [(-1, value)])
    ]
    texts = [_checked_text(text, table.path, table.where, row) for text, row, _ in found]
    rows, items = np.array([each[1:] for each in found], np.intp).reshape(-1, 2).T
    return text_array(texts), rows, items


def _is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), TEXT)


def _checked_text(value: Any, path: Path, where: Callable[[int], str], row: int) -> str | None:
    """None for a missing caption, which pandas writes as NaN."""
    if type(value) is str:
        return value
    if value is None or value == [] or value != value:
        return None
    raise InputError(f"{path}: the caption of {where(row)} is not text")


def text_array(texts: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(texts, TEXT)
    except UnicodeError:
        return pa.array([each and repaired(each) for each in texts], TEXT)
