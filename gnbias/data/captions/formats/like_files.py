"""A folder or a glob of like files: WebDataset tars, Parquet, Arrow, JSON Lines, img2dataset's."""

import glob
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import is_glob
from gnbias.data.captions.formats import (
    arrow_tables,
    coco_folder,
    imagefolder,
    plain_folder,
    sidecars,
)
from gnbias.data.captions.formats.members import stem_of
from gnbias.data.captions.shards import ReadOptions, Shard
from gnbias.data.ids import is_picture_name
from gnbias.data.pictures.images import files_under
from gnbias.data.source import Source

# A folder is read in the first kind that it has. Arrow's cache-*.arrow are left by `map`.
_KINDS = [
    r".*\.(tar|tar\.gz|tgz)",
    r"(?!cache-).*\.arrow",
    r"(?!metadata\.).*\.parquet",
    r"(.*[-_.]|part|shard|chunk)?\d+([-_.].*)?\.(jsonl|ndjson)(\.gz)?",
]
# What describes the shards, and is copied with them.
ABOUT_SHARDS = re.compile(
    r"(\d+_stats|state|dataset_dict|dataset_infos?|sizes|_info|wids-meta)\.json|README\.md|__len__"
)
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")


def shards(source: Source, options: ReadOptions) -> list[Shard]:
    root, is_chosen = source.folder, is_glob(source.path)
    paths = _matches(source.path) if is_chosen else _listed(root)
    # img2dataset lists each tar or folder's samples in a Parquet file of the same name.
    holders = {path.with_name(f"{stem_of(path)}.parquet"): path for path in paths}
    found = {}
    for path in paths:
        if holders.get(path, path) != path or (is_chosen and ABOUT_SHARDS.fullmatch(path.name)):
            continue
        shard, stem = imagefolder.file_shard(root, path, options), stem_of(path)
        if path.is_dir():
            folder = path.relative_to(root).as_posix()
            shard = replace(shard, read=partial(sidecars.read_folder, path, options), folder=folder)
        stem = stem.removesuffix(".parquet")
        if (listing := path.with_name(f"{stem}.parquet")) != path and listing.is_file():
            shard.read = partial(arrow_tables.with_listing, shard.read, listing)
        beside = (path.with_name(stem + end) for end in (".parquet", "_stats.json"))
        shard.paths = list(dict.fromkeys([path, *filter(Path.is_file, beside)]))
        found[path] = shard
    if found and not is_chosen:
        taken = {path for shard in found.values() for path in shard.paths}
        folders = dict.fromkeys([root, *(path.parent for path in found)])
        about = (n for each in folders for n in each.iterdir() if ABOUT_SHARDS.fullmatch(n.name))
        first = next(iter(found.values()))
        first.paths = [*first.paths, *sorted(set(about) - taken)]
    return list(found.values())


def _listed(root: Path) -> list[Path]:
    """Those in the folder itself, or else in its sub-folders."""
    top = sorted(name for name in os.listdir(root) if name[0] != ".")  # noqa: PTH208
    numbered = [root / n for n in top if n.isdecimal() and (root / f"{n}.parquet").is_file()]
    if folders := list(filter(Path.is_dir, numbered)):
        return folders
    if imagefolder.metadata_files(root) or coco_folder.caption_files(root):
        return []
    others = [n for n in plain_folder.candidates(root) if not ABOUT_SHARDS.fullmatch(n.name)]
    if not (found := _of_one_kind(root, top)):
        start = root / "data" if others else root  # a folder of photos is slow to list
        found = _of_one_kind(start, list(files_under(start))) if start.is_dir() else []
    is_numbered = all(re.search(r"(?<![a-z\d])\d|\d\d", path.name) for path in found)
    if is_numbered and (len(found) > 1 or any("-of-" in path.name for path in found)):
        return found
    # An archive of the pictures, or a table of something else, may lie beside the captions.
    own = {f"{stem_of(path)}.parquet" for path in found} | {path.name for path in found}
    if any(each.name not in own or (each in found and not is_numbered) for each in others):
        return []
    is_apart = all(path.parent == root / "data" for path in found)
    return found if is_apart or not any(map(is_picture_name, files_under(root))) else []


def _of_one_kind(root: Path, names: list[str]) -> list[Path]:
    patterns = (re.compile(rf"(.*/)?(?!.*/){each}").fullmatch for each in _KINDS)
    kinds = ([root / name for name in names if fits(name)] for fits in patterns)
    return next(filter(None, kinds), [])


def _matches(pattern: Path) -> list[Path]:
    """Also of WebDataset's {000..099}, where each has to be there."""
    if span := _RANGE.search(str(pattern)):
        numbers = (str(n).zfill(len(span[1])) for n in range(int(span[1]), int(span[2]) + 1))
        patterns = (Path(str(pattern).replace(span[0], each, 1)) for each in numbers)
        return [path for each in patterns for path in _matches(each)]
    if not (found := sorted(glob.glob(str(pattern), recursive=True))):  # noqa: PTH207
        raise InputError(f"{pattern}: no such folder or file")
    return list(map(Path, found))
