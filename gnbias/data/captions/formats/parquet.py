"""Parquet, as pandas and Hugging Face write it. It may hold the pictures too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gnbias.base.digests import digest, file_identity
from gnbias.base.errors import InputError, first_line
from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.data.captions.cleaning import CaptionFile, Captions, grouped
from gnbias.data.captions.columns import Cell, captions_in, has_column
from gnbias.data.sheets import TEXT, Table


def read(file: CaptionFile) -> Captions | None:
    if not file.starts_with(b"PAR1"):
        return None
    path = file.path
    with _opened(path) as parquet:
        schema, size = parquet.schema_arrow, parquet.metadata.num_rows
    if size > file.max_rows:
        raise InputError(f"{path}: more than {file.max_rows:,} rows")
    pictures = [each.name for each in schema if _is_picture(each.type)]

    @cache
    def column(number: int) -> pa.Array:
        name = schema.names[number]
        with _opened(path) as parquet:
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
    table = Table(path, names, column, np.arange(1, size + 1))
    found = captions_in(table, file.request, "Parquet", partial(_write, path))
    return replace(found, picture=_unpacker(found, pictures[0])) if pictures else found


def _names_files(schema: pa.Schema, pictures: list[str]) -> bool:
    return has_column([n for n in schema.names if n not in pictures], "image id", "file name")


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {first_line(error)}") from None


def _is_picture(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {each.name for each in kind} == {"bytes", "path"}


def _unpacker(found: Captions, column: str) -> Callable[[str], Path]:
    """The pictures are copied to the cache when the first is needed."""

    @cache
    def files() -> dict[str, Path]:
        folder = cache_folder("pictures") / digest(file_identity(found.path), column)
        if not folder.is_dir():
            with replacing(folder) as scratch:
                scratch.mkdir()
                for row, content in enumerate(track(_pictures(found.path, column), "Unpacking")):
                    if content:
                        (scratch / f"row {row + 1}").write_bytes(content)
        images = grouped(found, are_results=True)
        firsts = images.origin[np.unique(images.image, return_index=True)[1]]
        return {
            n: folder / found.where(at)
            for n, at in zip(images.ids.to_pylist(), firsts, strict=True)
        }

    return lambda image_id: files()[image_id]


def _pictures(path: Path, column: str) -> Iterator[bytes | None]:
    with _opened(path) as parquet:
        for batch in parquet.iter_batches(64, columns=[column]):
            yield from pc.struct_field(batch.column(0), "bytes").to_pylist()


def _write(path: Path, changes: Mapping[Cell, str]) -> bytes:
    """With the same schema, metadata, compression and size of row groups."""
    with _opened(path) as parquet:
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
