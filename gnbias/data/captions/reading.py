"""Read a data set in any layout, join results to it, and write it again with other captions."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnbias.base.collector import collector_paused
from gnbias.base.errors import InputError
from gnbias.base.outputs import replacing
from gnbias.base.progress import track
from gnbias.data.captions.cleaning import (
    Captions,
    Grouped,
    NoCaptionsError,
    Part,
    Request,
    grouped,
    rewritten,
)
from gnbias.data.captions.formats import coco_folder, imagefolder, plain_folder, read_file, sidecars
from gnbias.data.dataset import Dataset, ReadReport
from gnbias.data.ids import ImageId, is_url
from gnbias.data.labels.instances import Instances, with_instances
from gnbias.data.pictures.images import PictureFolder
from gnbias.data.sheets import TEXT, as_mask
from gnbias.data.source import Source

# After COCO's. A folder is read in the first layout that finds caption files in it.
_FOLDER_LAYOUTS = [imagefolder, plain_folder, sidecars]


@collector_paused()
def read_dataset(
    source: Source | Path,
    *,
    are_results: bool = False,
    skip_unreadable: bool = False,
    limit: int | None = None,
    with_boxes: bool = True,
) -> Dataset:
    """With `are_results`, a model's captions are wanted, which a file may hold beside people's.

    With `skip_unreadable`, a folder is read without its faulty files, which the report names.
    `limit` is the most captions that a file may hold. It marks an upload, which has lower limits
    on its size too, and cannot name a picture by an absolute path. Without `with_boxes`, a
    COCO folder's instances files are not read, which takes most of its time.
    """
    source = source if isinstance(source, Source) else Source(path=source)
    path, is_folder = source.path, source.path.is_dir()
    _check_options(source)
    limit = None if is_folder else limit
    request = Request(source.image_column, source.caption_column, are_results, limit)
    if not is_folder:
        read = partial(read_file, path, request)
        part = Part([path], read if path.is_file() else cache(read))  # a pipe is read only once
        found = _joined(source, request, [part], skipping=False)
    elif coco_folder.caption_files(path):
        found = coco_folder.read(
            source, request, skip_unreadable=skip_unreadable, with_boxes=with_boxes
        )
    else:
        parts = _parts(source, request)
        found = _joined(source, request, parts, skipping=skip_unreadable and len(parts) > 1)
    if found.table.empty and not (skip_unreadable and is_folder):
        raise InputError(" ".join([f"{path}: it holds no captions.", *found.report.notes])[:-1])
    if limit and len(found.table) > limit:
        raise InputError(f"{path}: more than {limit:,} captions")
    if source.instances is None:
        return found
    instances = Instances(source.instances, found.index)
    if not instances.people:
        raise InputError(f"{source.instances}: it has none of the images of {path}")
    return with_instances(found, [instances])


def check_readable(source: Source | Path) -> None:
    """Refuse a missing path, or a folder that is no data set. It reads no file."""
    source = source if isinstance(source, Source) else Source(path=source)
    path = source.path
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    _check_options(source)
    if path.is_dir() and not (coco_folder.caption_files(path) or plain_folder.candidates(path)):
        _parts(source, Request())


def _parts(source: Source, request: Request) -> list[Part]:
    fault = None
    for layout in _FOLDER_LAYOUTS:
        try:
            if parts := layout.parts(source, request):
                return list(parts)
        except NoCaptionsError as error:
            fault = error
    raise fault or _no_data_set(source.path)


def _check_options(source: Source) -> None:
    if source.images and not source.images.is_dir():
        raise InputError(f"{source.images}: no such folder")
    if source.instances and not source.instances.is_file():
        raise InputError(f"{source.instances}: no such file")


def _no_data_set(folder: Path) -> InputError:
    cause = (
        f"{folder}: not a data set: it is not a COCO folder, and it has no captions file, "
        "nor .txt files beside pictures"
    )
    if boxes := next(folder.glob("*/_annotations.coco.json"), None):  # as Roboflow names it
        name = boxes.relative_to(folder)
        return InputError(f"{cause}. {name} has only boxes; give it with --instances")
    return InputError(cause)


def _joined(source: Source, request: Request, parts: Sequence[Part], *, skipping: bool) -> Dataset:
    """One data set of all the parts."""
    read, problems = list[tuple[Part, Captions, Grouped]](), []
    for part in parts:
        try:
            captions = part.read()
            read.append((part, captions, grouped(captions, are_results=request.are_results)))
        except InputError as error:
            problems.append(str(error))
            if not skipping or len(problems) == len(parts):
                raise
    notes = [
        f"{_relative(source, captions.path)}: {note}" if len(parts) > 1 else note
        for _, captions, found in read
        for note in found.notes
    ]
    parts, found = _kept_apart([(part, each) for part, _, each in read], notes)
    sizes = [len(each.ids) for _, _, each in read]
    report = ReadReport(
        read[0][1].layout if len(parts) == 1 else f"{len(parts)} files: {read[0][1].layout}",
        read[0][1].columns,
        notes,
        problems,
        [captions.credit for _, captions, _ in read],
    )
    # Only these are kept: the files' contents are large.
    homes = [(part, captions.picture) for part, (_, captions, _) in zip(parts, read, strict=True)]
    is_folder = source.path.is_dir()
    pictures = PictureFolder(
        source.images or (source.path if is_folder else source.path.parent),
        allows_absolute=not (is_folder or request.limit or source.images),
    )
    file_names, splits = _Column(found.ids, found.file_names), _Column(found.ids, found.splits)
    part_of = _Column(
        found.ids, pa.array(np.arange(len(sizes)).repeat(sizes)[found.origin]).cast(TEXT)
    )

    def picture_path(image_id: ImageId) -> Path:
        part, held = homes[int(part_of.get(image_id, 0)) if len(homes) > 1 else 0]
        own_id = image_id.removeprefix(f"{_prefix(part)}/") if part.renamed else image_id
        own_id = own_id if own_id in part.renamed else image_id
        if held and not source.images:
            return held(own_id)
        name = file_names.get(image_id, own_id)
        if own_id != image_id or part.folder not in ("", "data"):  # and never another part's
            name = name if is_url(name) else posixpath.join(_prefix(part), name)
        return pictures.find(name, splits.get(image_id, ""))

    return Dataset(
        source.path.resolve().name if is_folder else source.path.name,
        source,
        pd.Index(_for_pandas(found.ids)),
        pd.DataFrame({"image": found.image, "text": _for_pandas(found.texts)}, copy=False),
        picture_path,
        file_names,
        splits,
        report=report,
        parts=parts,
    )


def _for_pandas(texts: pa.Array) -> pd.arrays.ArrowStringArray:
    return pd.arrays.ArrowStringArray(pa.chunked_array([texts], TEXT))


def _prefix(part: Part) -> str:
    """Parts with one prefix, as the shards of a split are, mean one image by one id."""
    return part.split if part.folder in ("", "data") else part.folder


def _kept_apart(
    read: Sequence[tuple[Part, Grouped]], notes: list[str]
) -> tuple[list[Part], Grouped]:
    """An id that two splits or folders have is two images, as in train/1.jpg and test/1.jpg.

    The result's `origin` has, for each image, its first place among all the parts' images.
    """
    if len(read) == 1 and not read[0][0].split:
        return [read[0][0]], replace(read[0][1], origin=np.arange(len(read[0][1].ids)))
    parts, ids, names, splits, images, count = [], [], [], [], [], 0
    for part, found in read:
        others = [each.ids for other, each in read if _prefix(other) != _prefix(part)]
        repeats = as_mask(pc.is_in(found.ids, pa.chunked_array(others, TEXT)))
        start = f"{_prefix(part)}/".lstrip("/")
        renamed = {each: start + each for each in found.ids.filter(repeats).to_pylist()}
        parts.append(part._replace(renamed=renamed))
        ids.append(pc.if_else(repeats, pc.utf8_replace_slice(found.ids, 0, 0, start), found.ids))
        names.append(found.file_names)
        splits.append(pc.if_else(pc.equal(found.splits, ""), part.split, found.splits))
        images.append(found.image + count)
        count += len(found.ids)
    if examples := [new for part in parts for new in part.renamed.values()]:
        notes.append(
            f"Images named with their folder or split, as their ids repeat: {len(examples):,} "
            f"(such as {examples[-1]})."
        )
    encoded = pa.concat_arrays(ids).dictionary_encode()
    places = np.asarray(encoded.indices, dtype=np.intp)
    first = np.unique(places, return_index=True)[1]
    image = places[np.concatenate(images)]
    order = np.argsort(image, kind="stable")
    texts = pa.concat_arrays([found.texts for _, found in read]).take(order)
    file_names, split = (pa.concat_arrays(each).take(first) for each in (names, splits))
    return parts, Grouped(encoded.dictionary, file_names, split, image[order], texts, first, notes)


class _Column(Mapping[ImageId, str]):
    """The images' texts that are not empty. Millions become a dict only if they are asked for."""

    def __init__(self, ids: pa.Array, texts: pa.Array) -> None:
        self._ids, self._texts = ids, texts

    @cached_property
    def _found(self) -> dict[ImageId, str]:
        is_given = pc.not_equal(self._texts, "")
        ids, texts = (each.filter(is_given).to_pylist() for each in (self._ids, self._texts))
        return dict(zip(ids, texts, strict=True))

    def __getitem__(self, image_id: ImageId) -> str:
        return self._found[image_id]

    def __contains__(self, image_id: object) -> bool:
        return image_id in self._found

    def __iter__(self) -> Iterator[ImageId]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)


def matched_ids(results: Dataset, references: Dataset) -> dict[ImageId, ImageId]:
    """The references' id for each of the results' images that they have."""
    index, names = references.index, results.file_names
    found = (
        (each, index.find_file(names[each], each) if each in names else index.find(each))
        for each in results.ids.tolist()
    )
    return {each: match for each, match in found if match is not None}


def caption_files(dataset: Dataset) -> list[Path]:
    """What `write_dataset` writes: paths within `out` for a folder, or the one file's name."""
    return [_relative(dataset.source, path) for part in dataset.parts for path in part.paths]


def _relative(source: Source, path: Path) -> Path:
    return Path(path.name) if path == source.path else path.relative_to(source.path)


@collector_paused()
def write_dataset(dataset: Dataset, rewrite: Callable[[ImageId, str], str], out: Path) -> int:
    """Write its caption files again, whole, and return how many captions `rewrite` changed.

    `out` is a file if the data set is one, and else a folder. `rewrite` is given each caption of
    the data set's images, without special tokens.
    """
    source, wanted, changed = dataset.source, set(dataset.ids.tolist()), 0
    if not dataset.parts:
        raise InputError(f"{dataset.name}: it was not read from files, so it has no layout")
    if out.resolve() == source.path.resolve():
        raise InputError(f"{out}: this would overwrite the original captions; name another place")
    with replacing(out) as scratch:
        for part in dataset.parts:
            captions = part.read()
            changes = {}
            for place, image_id, text in track(_cells(part, captions), "Rewriting captions"):
                if image_id in wanted:
                    new, count = rewritten(text, partial(rewrite, image_id))
                    if count:
                        changes[place], changed = new, changed + count
            contents = captions.write(changes) if changes or not part.paths[0].is_file() else {}
            for path in part.paths:
                target = scratch / _relative(source, path) if source.path.is_dir() else scratch
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(contents[path] if path in contents else path.read_bytes())
    return changed


@collector_paused()
def captions_as_written(dataset: Dataset) -> dict[ImageId, list[str]]:
    """Exactly what `write_dataset` would give to its `rewrite`, for work that comes before it."""
    found: dict[ImageId, list[str]] = {each: [] for each in dataset.ids.tolist()}

    def collect(image_id: ImageId, caption: str) -> str:
        found[image_id].append(caption)
        return caption

    for part in dataset.parts:
        for _, image_id, text in _cells(part, part.read()):
            if image_id in found:
                rewritten(text, partial(collect, image_id))
    return found


def _cells(part: Part, captions: Captions) -> list[tuple[int, ImageId, str]]:
    """The texts that are not empty, each with its place in the file and its image."""
    found = grouped(captions, are_results=True)
    ids = [part.renamed.get(each, each) for each in found.ids.to_pylist()]
    places, first = np.unique(found.origin, return_index=True)
    texts = captions.texts.take(places).to_pylist()
    rows = zip(places.tolist(), found.image[first].tolist(), texts, strict=True)
    return [(place, ids[image], text) for place, image, text in rows if text]
