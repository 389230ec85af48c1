"""A data set as a stream of samples, and its files written again from such a stream."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import itemgetter
from pathlib import Path

import numpy as np

from gnbias.base.errors import InputError
from gnbias.base.outputs import replacing, require_place_for_copy
from gnbias.data.captions.cells import is_bare, rewritten, texts_in
from gnbias.data.captions.cleaning import grouped
from gnbias.data.captions.reading import relative_path
from gnbias.data.captions.shards import Content, Shard
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.sample import Sample

# A text's place in its file's `Captions`, the text, and whether it is one caption and no more.
_Cell = tuple[int, str, bool]
_CELLS_AT_ONCE = 10_000


def samples(
    dataset: Dataset, pictures: PictureFinder | None = None, *, with_boxes: bool = False
) -> Iterator[Sample]:
    """Each image of each caption file, in order. Without `pictures`, none is looked for.

    An image that several files have comes once for each.
    """
    for shard in _shards(dataset):
        embedded = pictures.embedded(shard) if pictures else None
        contents = embedded.of_images() if embedded else repeat(None)
        for (image_id, cells), content in zip(_images(shard), contents, strict=False):
            captions, prompts = _texts(cells)
            if pictures is None:
                yield Sample(image_id, None, captions, prompts=prompts)
                continue
            try:
                picture = pictures.picture(image_id, content)
                boxes = pictures.share_boxes(image_id, content) if with_boxes else None
            except InputError as error:
                yield Sample(image_id, None, captions, prompts=prompts, why_missing=str(error))
            else:
                on_demand = pictures.home(image_id)[0].on_demand
                yield Sample(image_id, picture, captions, boxes, prompts, on_demand)


def write_dataset(dataset: Dataset, stream: Iterable[Sample] | None, out: Path) -> int:
    """Write its caption files again, and return how many captions changed.

    `stream` has each of `samples(dataset)` in order, with other captions or prompts, or is None
    for a plain copy. `out` is a file if the data set is one, and else a folder.
    """
    source, given, changed = dataset.source, iter(stream or ()), 0
    require_place_for_copy(source.path, out)
    with replacing(out) as scratch:
        for shard in _shards(dataset):
            changes = {}
            for image_id, cells in () if stream is None else _images(shard):
                for place, text, count in _changes(image_id, cells, next(given, None)):
                    changes[place], changed = text, changed + count
            contents = shard.captions.write(changes) if changes or shard.is_pipe else {}
            for path in dict.fromkeys([*shard.paths, *contents]):  # a folder before its files
                target = scratch / relative_path(source, path) if source.is_folder else scratch
                target.parent.mkdir(parents=True, exist_ok=True)
                _write(path, contents.get(path), target)
        if extra := next(given, None):
            raise ValueError(f"the stream has a sample too many, {extra.id}")
    return changed


def _write(original: Path, content: Content | None, target: Path) -> None:
    if isinstance(content, bytes):
        target.write_bytes(content)
    elif content:
        content(target)
    elif original.is_dir():
        shutil.copytree(original, target, copy_function=shutil.copyfile)
    elif target.is_fifo():  # which copyfile refuses
        with original.open("rb") as file, target.open("wb") as copy:
            shutil.copyfileobj(file, copy)
    else:
        shutil.copyfile(original, target)


def _shards(dataset: Dataset) -> Iterable[Shard]:
    if not dataset.shards:
        raise InputError(f"{dataset.name}: it was not read from files, so it has no layout")
    return dataset.shards


def _images(shard: Shard) -> Iterator[tuple[ImageId, list[_Cell]]]:
    for name, rows in groupby(_cells(shard), itemgetter(0)):
        yield shard.renamed.get(name, name), [row[1:] for row in rows]


def _cells(shard: Shard) -> Iterator[tuple[str, int, str, bool]]:
    """Each with its image, and sorted by that."""
    found = grouped(shard.captions, are_results=True)  # an empty answer may have a prompt
    firsts = np.flatnonzero(np.diff(found.origin, prepend=-1))  # a list in a cell is one text
    for start in range(0, len(firsts), _CELLS_AT_ONCE):
        chunk = firsts[start : start + _CELLS_AT_ONCE]
        texts = shard.captions.texts.take(found.origin[chunk]).fill_null("")
        yield from zip(
            found.ids.take(found.image[chunk]).to_pylist(),
            found.origin[chunk].tolist(),
            texts.to_pylist(),
            is_bare(texts).tolist(),
            strict=True,
        )


def _texts(cells: list[_Cell]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """An image's captions, and its prompts."""
    captions, prompts = [], []
    for _, text, bare in cells:
        if bare:
            captions.append(text)
        else:
            found = texts_in(text)
            captions += found[0]
            prompts += found[1]
    return tuple(captions), tuple(prompts)


def _changes(
    image_id: ImageId, cells: list[_Cell], sample: Sample | None
) -> Iterator[tuple[int, str, int]]:
    """Each changed text with its place, and how many of its captions changed."""
    old = _texts(cells)
    new = (sample.captions, sample.prompts) if sample else old
    if sample is None or sample.id != image_id or [*map(len, new)] != [*map(len, old)]:
        raise ValueError(f"the stream does not have the sample {image_id} in its place, whole")
    if new == old:
        return
    captions, prompts = map(iter, new)
    for place, text, bare in cells:
        if bare:
            written, count = next(captions), 1
        else:
            written, count = rewritten(text, lambda _: next(captions), lambda _: next(prompts))
        if written != text:
            yield place, written, count
