"""Hugging Face's folders: a metadata file beside the pictures of each split."""

import re
from functools import partial
from pathlib import Path

from gnbias.data.captions.cleaning import SPLIT_NAMES
from gnbias.data.captions.formats import read_file
from gnbias.data.captions.shards import ReadOptions, Shard
from gnbias.data.source import Source

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def shards(source: Source, options: ReadOptions) -> list[Shard]:
    return [file_shard(source.path, path, options) for path in metadata_files(source.path)]


def metadata_files(root: Path) -> list[Path]:
    return sorted(
        n for up in ("", "*/", "data/*/") for name in _METADATA for n in root.glob(up + name)
    )


def file_shard(root: Path, path: Path, options: ReadOptions) -> Shard:
    """In the split that its name or its folder's says, as train-00000.parquet does."""
    relative = path.relative_to(root)
    words = re.findall("[a-z]+", relative.as_posix().lower())
    split = next((SPLIT_NAMES[each] for each in words[::-1] if each in SPLIT_NAMES), "")
    return Shard([path], partial(read_file, path, options), split, "/".join(relative.parts[:-1]))
