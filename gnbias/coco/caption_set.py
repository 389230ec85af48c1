"""Captions by image, from whatever holds them: references and a model's results alike."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gnbias.base.errors import InputError
from gnbias.base.files import TOO_MANY_DIGITS, decode, parse_json, read_bytes
from gnbias.base.garbage import collector_paused
from gnbias.base.image_ids import ImageId, parse_any_id
from gnbias.base.sheets import column_named, has_columns, json_lines, plain, read_sheet
from gnbias.coco.annotations import extract_people, extracted
from gnbias.coco.dataset import Dataset
from gnbias.words.text import MAX_CAPTION_CHARACTERS, require_caption_length

_ID_NAMES = ("imageid", "imgid", "cocoid", "image", "filename", "file", "id")
_WRITTEN = ("caption", "captions", "caption1", "text", "sentence", "comment")
_PREDICTED = ("prediction", "predicted", "predictedcaption", "hypothesis")
Names = Sequence[str]
Record = tuple[Any, Any]  # an image id and its caption, as the file has them


@dataclass(frozen=True)
class CaptionSet:
    name: str
    captions: Mapping[ImageId, Sequence[str]]
    splits: Mapping[ImageId, str] = field(default_factory=dict)
    # The largest person's share of the picture, or 0 for nobody; only where boxes are known.
    sizes: Mapping[ImageId, float] = field(default_factory=dict)

    @classmethod
    def of_dataset(cls, dataset: Dataset) -> "CaptionSet":
        images = [image for image in dataset.images.values() if image.captions]
        return cls(
            dataset.root.resolve().name,
            {image.id: image.captions for image in images},
            {image.id: image.split for image in images},
            {
                image.id: image.subject.share_box.area if image.subject else 0
                for image in images
                if image.has_boxes
            },
        )

    def only(self, image_ids: Iterable[ImageId]) -> "CaptionSet":
        return replace(self, captions={each: self.captions[each] for each in image_ids})

    def in_splits(self, splits: Collection[str]) -> "CaptionSet":
        return self.only(each for each in self.captions if self.splits.get(each) in splits)

    def require_split(self, split: str) -> "CaptionSet":
        chosen = self.in_splits([split])
        if not chosen.captions:
            known = ", ".join(sorted(set(self.splits.values()))) or "none"
            raise InputError(f"{self.name}: no image is in the split {split!r}; it has: {known}")
        return replace(chosen, name=f"{self.name} ({split})")


def read_caption_set(
    path: Path,
    *,
    instances: Path | None = None,
    are_results: bool = False,
    limit: int | None = None,
) -> CaptionSet:
    """A COCO folder, COCO's or Karpathy's JSON, a results list, JSON Lines, or a sheet.

    `limit` is the most captions that a file may hold.
    """
    # A file may hold a model's caption beside the human one.
    names = _PREDICTED + _WRITTEN if are_results else _WRITTEN + _PREDICTED
    found = CaptionSet.of_dataset(Dataset(path)) if path.is_dir() else _read_file(path, names)
    if not found.captions:
        raise InputError(f"{path}: it holds no captions")
    if limit and path.is_file() and sum(map(len, found.captions.values())) > limit:
        raise InputError(f"{path}: more than {limit:,} captions")
    if instances is None:
        return found
    if not instances.is_file():
        raise InputError(f"{instances}: no such file")
    sizes = {
        image_id: max((w * h for *_, w, h in people), default=0) / (width * height)
        for image_id, width, height, people in extracted(instances, "people", extract_people)
        if width and height
    }
    if sizes.keys().isdisjoint(found.captions):
        raise InputError(f"{instances}: it has none of the images of {path}")
    return replace(found, sizes=sizes)


@collector_paused()
def _read_file(path: Path, names: Names) -> CaptionSet:
    content = _json_document(path)
    if content is None:
        return CaptionSet(path.name, _grouped(_sheet_records(path, names), path, "row"))
    if isinstance(content, dict) and "annotations" not in content and "images" in content:
        return _karpathy(content["images"], path)
    if isinstance(content, dict):
        content = content.get("annotations", [content])
    if not isinstance(content, list | Iterator):
        raise InputError(f"{path}: not captions: its annotations are not a list")
    return CaptionSet(
        path.name, _grouped(enumerate(_records(content, path, names), 1), path, "entry")
    )


def _json_document(path: Path) -> Any:
    """JSON Lines come as an iterator. None if the file is a sheet."""
    text = decode(read_bytes(path, only_json=True), path)
    if not text:
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if "Extra data" in str(error):
            return (record for _, record in json_lines(text.rstrip("\x1a").encode(), path))
        return parse_json(text, path)  # which says what is wrong


def _records(entries: Iterable[Any], path: Path, names: Names) -> Iterator[Record]:
    keys = None  # the first entry's, which nearly all files keep to
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict):
            raise InputError(f"{path}: entry {number} is not an object")
        if keys is None or keys[0] not in entry or keys[1] not in entry:
            keys = _keys(list(entry), path, number, names)
        yield entry[keys[0]], entry[keys[1]]


def _keys(keys: list[str], path: Path, number: int, names: Names) -> tuple[str, str]:
    image, caption = (column_named(keys, each, path) for each in (_ID_NAMES, names))
    if caption is None and ("bbox" in keys or "segmentation" in keys):
        raise InputError(f"{path}: this is an instances file, with boxes and no captions")
    # Beside a caption, "id" is that caption's own.
    if image is None or caption is None or (keys[image], keys[caption]) == ("id", "caption"):
        lacking = "caption" if caption is None else "image_id"
        raise InputError(f'{path}: entry {number} has no "{lacking}"')
    return keys[image], keys[caption]


def _sheet_records(path: Path, names: Names) -> Iterator[tuple[int, Record]]:
    rows = read_sheet(path, has_columns(_ID_NAMES, names))
    if not rows:
        raise InputError(f"{path}: neither JSON nor a sheet with the columns image_id and caption")
    (_, header), *body = rows
    image, first = (column_named(header, each, path) or 0 for each in (_ID_NAMES, names))
    numbered = [n for n, name in enumerate(header) if re.fullmatch(r"caption\d+", plain(name))]
    further = [n for n in numbered if n != first and plain(header[first]).startswith("caption")]
    for number, cells in body:
        if any(cells[len(header) :]):
            raise InputError(f"{path}: row {number}: more cells than headers; quote the caption")
        if cells != header:
            cells = cells + [""] * len(header)
            yield number, (cells[image], [cells[first], *(cells[n] for n in further if cells[n])])


def _karpathy(images: Any, path: Path) -> CaptionSet:
    try:
        ids = [
            _image_id(str(each.get("cocoid") or each["filename"]), path, "image", number)
            for number, each in enumerate(images, start=1)
        ]
        records = [
            (image_id, [sentence["raw"] for sentence in image["sentences"]])
            for image_id, image in zip(ids, images, strict=True)
        ]
        splits = [each.get("split", "train").replace("restval", "train") for each in images]
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f'{path}: no captions: it has no "annotations", nor "sentences" as in Karpathy\'s file'
        ) from None
    captions = _grouped(enumerate(records, 1), path, "image")
    return CaptionSet(path.name, captions, dict(zip(ids, splits, strict=True)))


def _image_id(written: object, path: Path, unit: str, number: int) -> ImageId:
    if not isinstance(written, str | float) or not str(written).strip():
        raise InputError(f"{path}: {unit} {number} has no image id")
    if (image_id := parse_any_id(str(written))) is None:
        raise InputError(f"{path}: {unit} {number}: {TOO_MANY_DIGITS}")
    return image_id


def _grouped(
    records: Iterable[tuple[int, Record]], path: Path, unit: str
) -> dict[ImageId, list[str]]:
    captions: dict[ImageId, list[str]] = defaultdict(list)
    for number, (image_id, caption) in records:
        if type(image_id) is not int:
            image_id = _image_id(image_id, path, unit, number)
        for text in caption if type(caption) is list else (caption,):
            if type(text) is not str:
                raise InputError(f"{path}: the caption of {unit} {number} is not text")
            if len(text) > MAX_CAPTION_CHARACTERS:
                require_caption_length(text, f"{path}: {unit} {number}")
            captions[image_id].append(text)
    return dict(captions)
