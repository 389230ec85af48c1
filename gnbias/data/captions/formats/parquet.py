"""Parquet, as pandas and Hugging Face write it. It may hold the pictures too."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gnbias.base.errors import InputError
from gnbias.data.captions.cleaning import grouped
from gnbias.data.captions.columns import Cell, captions_in, has_column
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.pictures.embedded import EmbeddedPictures, open_parquet
from gnbias.data.sheets import TEXT, Sheet, note


def read(file: CaptionFile) -> Captions | None:
    if not file.starts_with(b"PAR1"):
        return None
    path = file.path
    with open_parquet(path) as parquet:
        schema, size = parquet.schema_arrow, parquet.metadata.num_rows
    if size > file.max_rows:
        raise InputError(f"{path}: more than {file.max_rows:,} rows")
    pictures = [each.name for each in schema if _is_picture(each.type)]

    @cache
    def column(number: int) -> pa.Array:
        name = schema.names[number]
        with open_parquet(path) as parquet:
            values = parquet.read([f"{name}.path" if name in pictures else name]).column(0)
        if name in pictures:  # one without a name is known by its row
            rows = pa.array(np.arange(1, size + 1)).cast(TEXT)
            unnamed = pc.utf8_replace_slice(rows, 0, 0, f"{path.stem}-")
            values = pc.coalesce(pc.struct_field(values, "path").cast(TEXT), unnamed)
        elif pa.types.is_dictionary(values.type) or values.type in (pa.string(), pa.string_view()):
            values = values.cast(TEXT)
        return values.combine_chunks()

    # The pictures' own names count only where no other column has any.
    names = [
        f"{n} (pictures)" if n in pictures and _names_files(schema, pictures) else n
        for n in schema.names
    ]
    table = Sheet(path, names, column, np.arange(1, size + 1))
    found = captions_in(table, file.options, "Parquet", partial(_write, path))
    return _with_pictures(found, pictures[0]) if pictures else found


def _names_files(schema: pa.Schema, pictures: list[str]) -> bool:
    return has_column([n for n in schema.names if n not in pictures], "image id", "file name")


def _is_picture(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {each.name for each in kind} == {"bytes", "path"}


def _with_pictures(found: Captions, column: str) -> Captions:
    """Rows with one name and different pictures are different images, each known by its row."""
    pictures, rows = EmbeddedPictures(found.path, column, {}), np.asarray(found.rows)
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


def _write(path: Path, changes: Mapping[Cell, str]) -> bytes:
    """With the same schema, metadata, compression and size of row groups."""
    with open_parquet(path) as parquet:
        table, group = parquet.read(), parquet.metadata.row_group(0)
    by_column = defaultdict(list)
    for cell in changes:
        by_column[cell.column].append(cell)
    for number, cells in by_column.items():
        values, kind = table.column(number).to_pylist(), table.field(number)
        for cell in cells:
            if cell.item is None:
                values[cell.row] = changes[cell]
            else:
                values[cell.row][cell.item] = changes[cell]
        table = table.set_column(number, kind, pa.array(values, kind.type))
    codec = group.column(0).compression.replace("UNCOMPRESSED", "NONE").removesuffix("_RAW")
    content = pa.BufferOutputStream()
    pq.write_table(table, content, row_group_size=group.num_rows or None, compression=codec)
    return bytes(content.getvalue())
