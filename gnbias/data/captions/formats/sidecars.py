"""A .txt file beside each picture, with a caption on each of its lines."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from gnbias.base.errors import InputError
from gnbias.base.progress import track
from gnbias.data.captions.cleaning import SPLIT_NAMES
from gnbias.data.captions.columns import text_array
from gnbias.data.captions.shards import Captions, ReadOptions, Shard
from gnbias.data.data_file import DataFile
from gnbias.data.ids import is_picture_name
from gnbias.data.pictures.images import files_under
from gnbias.data.sheets import note
from gnbias.data.source import Source

_MAX_BYTES, _MAX_LINES = 2**20, 10_000
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")


def shards(source: Source, options: ReadOptions) -> list[Shard]:
    files = list(files_under(source.path))
    pictures = defaultdict(list)
    for name in filter(is_picture_name, files):
        pictures[name.rpartition(".")[0]].append(name)
        pictures[name].append(name)  # for pond.jpg.txt
    texts = [name for name in files if name.lower().endswith(".txt")]
    named = {name: pictures[name[:-4]] for name in texts if name[:-4] in pictures}
    if not named and len(texts) == len(files) > 1:  # the pictures are elsewhere
        named = {name: [name[:-4]] for name in texts}
    if not named:
        return []
    is_alone = np.array([name not in named for name in texts])
    notes = note("Left out, as no picture has its name", is_alone, texts.__getitem__)
    return [
        Shard([source.path / name for name in named], partial(_read, source.path, named, notes))
    ]


def _read(root: Path, named: Mapping[str, list[str]], notes: list[str]) -> Captions:
    rows = []  # the file, its picture, the line's place among its captions, and the caption
    for name, (picture, *others) in track(named.items(), "Reading captions"):
        if others:
            raise InputError(f"{root / name}: it could be about {picture} or {others[0]}")
        lines = _LINE.findall(_file(root / name).text)
        rows += [(name, picture, n, text) for n, text in enumerate(lines or [""])]
    files, pictures, places, texts = zip(*rows, strict=True)
    if not any(re.search(r"[^\W\d]{2}", each) for each in texts):
        raise InputError(f"{root}: its .txt files hold no words, so they are no captions")

    def write(changes: Mapping[int, str]) -> dict[Path, bytes]:
        by_file: dict[Path, dict[int, str]] = defaultdict(dict)
        for row, text in changes.items():
            by_file[root / files[row]][places[row]] = text
        return {path: _with_lines(_file(path), lines) for path, lines in by_file.items()}

    splits = [SPLIT_NAMES.get(each.partition("/")[0].lower(), "") for each in files]
    return Captions(
        root,
        ".txt files beside the pictures",
        text_array(pictures),
        text_array(texts),
        files.__getitem__,
        write,
        splits=text_array(splits),
        notes=notes,
    )


def _file(path: Path) -> DataFile:
    return DataFile(path, _MAX_BYTES, _MAX_LINES)


def _with_lines(file: DataFile, lines: Mapping[int, str]) -> bytes:
    places = count()
    return file.with_text(_LINE.sub(lambda old: lines.get(next(places), old[0]), file.text))
