"""A COCO folder, in the 2014 or the 2017 layout, with its boxes and splits."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import read_text
from gnbias.data.captions.cleaning import grouped, ids_of
from gnbias.data.captions.formats import coco, karpathy
from gnbias.data.captions.shards import CaptionFile, Captions, ReadOptions, Shard
from gnbias.data.dataset import Dataset, ReadReport, Split, as_table
from gnbias.data.ids import ImageId, ImageIndex, is_picture_name, whole_number
from gnbias.data.labels.instances import Extracts, Instances, extracted, with_instances
from gnbias.data.pictures.fetching import MARKER_FILE
from gnbias.data.pictures.images import PictureFolder
from gnbias.data.source import Source

log = logging.getLogger(__name__)

_YEARS = ("2017", "2014")  # both hold the same images, so the first one found is enough
_KARPATHY_FILES = ("dataset_coco.json", "annotations/dataset_coco.json", "splits/dataset_coco.json")


def caption_files(root: Path) -> dict[str, Path]:
    """By the name of their pictures' folder. None if this is no COCO folder."""
    for year in _YEARS:
        names = (f"train{year}", f"val{year}")
        if found := {n: path for n in names if (path := _annotation_file(root, f"captions_{n}"))}:
            return found
    return {}


def _annotation_file(root: Path, stem: str) -> Path | None:
    candidates = (root / "annotations" / f"{stem}{suffix}" for suffix in (".json", ".json.gz"))
    return next((path for path in candidates if path.is_file()), None)


def read(
    source: Source, options: ReadOptions, *, skip_unreadable: bool, with_boxes: bool
) -> Dataset:
    root, problems, notes = source.path, list[str](), list[str]()
    captions: dict[ImageId, list[str]] = {}
    folders: dict[ImageId, Path] = {}
    names: dict[ImageId, str] = {}
    splits: dict[ImageId, str] = {}
    credits, shards, instances = [], [], []

    @contextmanager
    def skipping() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not skip_unreadable:
                raise
            log.error("Going on without %s", error)
            problems.append(str(error))

    for part, path in caption_files(root).items():
        nested = root / "images" / part
        folder = (nested if nested.is_dir() else root / part).resolve()
        with skipping():
            shard = Shard([path], partial(_captions, path, options))
            found = extracted(path, "captions", partial(_extract, shard, options), options)
            if twice := next(filter(captions.__contains__, found["ids"]), None):
                raise InputError(f"{path}: the image id {twice} is also in the training captions")
            captions.update(zip(found["ids"], found["captions"], strict=True))
            names.update(zip(found["ids"], found["names"], strict=True))
            folders.update(dict.fromkeys(found["ids"], folder))
            own = Split.TRAIN if part.startswith("train") else Split.VAL
            splits.update(dict.fromkeys(found["ids"], own.value))
            credits.append(found["credit"])
            notes += [f"{path.name}: {each}" for each in found["notes"]]
            shards.append(shard)
            if source.instances or not with_boxes:
                continue
            if boxes := _annotation_file(root, f"instances_{part}"):
                instances.append(Instances(boxes, ImageIndex(found["ids"], names)))
            else:
                log.warning("%s: no instances_%s.json, so these images have no boxes", root, part)
    # Without its splits nothing is read, lest test images pass for training ones.
    images: dict[ImageId, list[str]] = {}
    with skipping():
        if (listed := _listed_splits(root, ImageIndex(captions, names))) is not None:
            splits = {each: listed.get(each, Split.UNUSED.value) for each in captions}
        images = captions
    elsewhere = PictureFolder(source.images) if source.images else None
    dataset = Dataset(
        root.resolve().name,
        source,
        *as_table(images),
        _Pictures(folders, names, elsewhere),
        names,
        splits if images else {},
        on_demand=not elsewhere and (root / MARKER_FILE).is_file(),
        report=ReadReport("a COCO folder", notes=notes, problems=problems, credits=credits),
        shards=shards,
    )
    return with_instances(dataset, instances) if images else dataset


@dataclass(frozen=True)
class _Pictures:
    folders: Mapping[ImageId, Path]
    names: Mapping[ImageId, str]
    elsewhere: PictureFolder | None
    found: dict[ImageId, Path] = field(default_factory=dict)  # the boxes ask too

    def __call__(self, image_id: ImageId) -> Path:
        if image_id not in self.found:
            self.found[image_id] = self._find(image_id)
        return self.found[image_id]

    def _find(self, image_id: ImageId) -> Path:
        if image_id not in self.names:
            raise InputError(f'image {image_id} is not listed under "images"')
        if self.elsewhere:
            return self.elsewhere.find(self.names[image_id], self.folders[image_id].name)
        return self.folders[image_id] / self.names[image_id]


def _captions(path: Path, options: ReadOptions) -> Captions:
    return _read(CaptionFile(path, options))


def _read(file: CaptionFile) -> Captions:
    if not file.data.strip():
        raise InputError(f"{file.path}: the file is empty")
    if (found := coco.read(file)) is None:
        raise InputError(f'{file.path}: not a COCO file: it has no "annotations" list')
    return found


def _extract(shard: Shard, options: ReadOptions, path: Path) -> Extracts:
    """Every listed image, also one without captions."""
    file = CaptionFile(path, options)
    read, images = _read(file), file.json[0].get("images")
    if options.for_writing:
        shard.captions = read
    if not isinstance(images, list):
        raise InputError(f'{path}: not a COCO file: it has no "images" list')
    ids, names = coco.listed_images(images, path)
    # Only the name, so that a data file cannot point outside the pictures' folder.
    bare = [each.replace("\\", "/").rpartition("/")[2] for each in names.to_pylist()]
    listed = dict(zip(ids_of(ids, path), bare, strict=True))
    if "" in listed or "" in bare:
        raise InputError(f'{path}: an image has no "{"id" if "" in listed else "file_name"}"')
    found = grouped(read, are_results=options.are_results, for_writing=options.for_writing)
    captions: dict[ImageId, list[str]] = {each: [] for each in found.ids.to_pylist()}
    lists = list(captions.values())
    for place, text in zip(found.image.tolist(), found.texts.to_pylist(), strict=True):
        lists[place].append(" ".join(text.split()))
    if strays := [each for each in captions if each not in listed]:
        found.notes.append(f"Left out, as the image is not listed: {len(strays):,} ({strays[0]}).")
    part = {"ids": [*listed], "names": [*listed.values()], "credit": read.credit}
    texts = [captions.get(each, []) for each in listed]
    return {"captions": {**part, "captions": texts, "notes": found.notes}}


def _listed_splits(root: Path, index: ImageIndex) -> dict[ImageId, str] | None:
    """From the id lists in splits/, else from Karpathy's file; None leaves it to the folders."""
    names = [
        f"{split}.txt{gz}" for split in (Split.TRAIN, Split.VAL, Split.TEST) for gz in ("", ".gz")
    ]
    if lists := [path for name in names if (path := root / "splits" / name).is_file()]:
        return _from_lists(lists, index)
    for name in _KARPATHY_FILES:
        if (root / name).is_file():
            return dict(extracted(root / name, "splits", _extract_splits))
    return None


def _from_lists(lists: list[Path], index: ImageIndex) -> dict[ImageId, str]:
    splits: dict[ImageId, str] = {}
    for path in lists:
        split = path.name.partition(".")[0]
        for number, line in enumerate(map(str.strip, read_text(path).splitlines()), start=1):
            if not line or line.startswith("#"):
                continue
            image_id = index.find(line)
            if image_id is None and whole_number(line) is None and not is_picture_name(line):
                raise InputError(f"{path}: line {number}: {line[:40]!r} is not an image id")
            if (first := splits.setdefault(image_id or line, split)) != split:
                raise InputError(
                    f"{path}: line {number}: image {image_id or line} is also in {first}.txt"
                )
        if split not in splits.values():
            log.warning("%s lists no image", path)
    return splits


def _extract_splits(path: Path) -> Extracts:
    file = CaptionFile(path, ReadOptions(are_results=True))  # which keeps images without sentences
    if (read := karpathy.read(file)) is None:
        raise InputError(f'{path}: not Karpathy\'s file: it has no "images" with a "cocoid"')
    found = grouped(read, are_results=True)
    return {"splits": dict(zip(found.ids.to_pylist(), found.splits.to_pylist(), strict=True))}
