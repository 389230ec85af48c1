"""A COCO folder, in the 2014 or the 2017 layout."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from gnbias.base.errors import InputError
from gnbias.base.garbage import collector_paused
from gnbias.base.labels import Box
from gnbias.base.progress import track
from gnbias.coco.annotations import extract_captions, extract_people, extracted
from gnbias.coco.fetching import UnreachableError
from gnbias.coco.images import stored_size
from gnbias.coco.on_demand import MARKER_FILE, fetch_picture
from gnbias.coco.splits import Split, read_splits

log = logging.getLogger(__name__)

_FETCHES_AT_ONCE = 8
_YEARS = ("2017", "2014")  # both hold the same images, so the first one found is enough


@dataclass(frozen=True, slots=True)
class Person:
    annotation_id: int
    box: Box  # in the annotation file's pixels
    share_box: Box  # as shares of the picture's sides, which still holds if the file was resized


@dataclass(frozen=True, slots=True)
class CocoImage:
    id: int
    path: Path
    split: Split
    captions: tuple[str, ...]
    people: tuple[Person, ...]  # largest first, without crowds
    has_boxes: bool  # if not, an empty `people` does not mean that nobody is there
    on_demand: bool = False

    def file(self, *, retries: bool = True) -> Path:
        """`path`, fetched first if the folder gets its pictures on demand."""
        if self.on_demand:
            fetch_picture(self.path, retries=retries)
        return self.path

    def is_resized(self) -> bool:
        """Whether the file has another size than its boxes were drawn at."""
        size = stored_size(self.path)
        if not (size and self.subject):
            return False
        box, shares = self.subject.box, self.subject.share_box
        return sorted(size) != sorted([round(box.w / shares.w), round(box.h / shares.h)])

    @property
    def subject(self) -> Person | None:
        """The person whom a label is about, unless it names another."""
        return self.people[0] if self.people else None


class Dataset:
    @collector_paused()
    def __init__(self, root: Path, *, skip_unreadable: bool = False) -> None:
        """With `skip_unreadable`, a faulty file goes to `problems`, and the rest is read."""
        self.root = root
        self.images: dict[int, CocoImage] = {}
        self.problems: list[str] = []
        self.sources: list[dict[str, str]] = []  # what each captions file says of itself
        self._skip_unreadable = skip_unreadable
        self._instance_files: list[Path] = []
        self._masks: dict[str, Any] | None = None
        parts = find_parts(root)
        # Without its splits nothing is read, lest test images pass for training ones.
        with self._skipping():
            splits = read_splits(root)
            for part, captions_file in parts.items():
                with self._skipping():
                    self._read_part(part, captions_file, splits)

    def in_split(self, split: Split) -> list[CocoImage]:
        return [image for image in self.images.values() if image.split is split]

    @property
    def scoring_split(self) -> Split:
        return Split.TEST if self.in_split(Split.TEST) else Split.VAL

    def mask(self, image: CocoImage, person: Person) -> NDArray[np.bool_] | None:
        """The person's pixels, or None where COCO has no usable outline."""
        if self._masks is None:
            self._masks = {}
            for path in self._instance_files:
                self._masks.update(extracted(path, "masks", extract_people))
        encoded = self._masks.get(f"{image.id} {person.annotation_id}")
        if encoded is None:
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools against NumPy 2
            return np.ascontiguousarray(coco_mask.decode(encoded), dtype=np.bool_)

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._skip_unreadable:
                raise
            log.error("Going on without %s", error)
            self.problems.append(str(error))

    def _read_part(self, part: str, captions_file: Path, splits: dict[int, Split] | None) -> None:
        nested = self.root / "images" / part
        folder = (nested if nested.is_dir() else self.root / part).resolve()
        people = {}
        with self._skipping():
            people = self._read_people(part)
        on_demand = (self.root / MARKER_FILE).is_file()
        folder_split = Split.TRAIN if part.startswith("train") else Split.VAL
        for image_id, name, captions in extracted(captions_file, "captions", extract_captions):
            split = folder_split if splits is None else splits.get(image_id, Split.UNUSED)
            self.images[image_id] = CocoImage(
                image_id,
                folder / name,
                split,
                tuple(captions),
                people.get(image_id, ()),
                has_boxes=image_id in people,
                on_demand=on_demand,
            )
        self.sources.append(extracted(captions_file, "source", extract_captions))

    def _read_people(self, part: str) -> dict[int, tuple[Person, ...]]:
        path = _annotation_file(self.root, f"instances_{part}")
        if path is None:
            log.warning("%s: no instances_%s.json, so these images have no boxes", self.root, part)
            return {}
        people = {}
        for image_id, width, height, rows in extracted(path, "people", extract_people):
            boxes = {annotation_id: Box(*box) for annotation_id, *box in rows}
            people[image_id] = tuple(
                Person(annotation_id, box, box.scaled(1 / width, 1 / height))
                for annotation_id, box in sorted(boxes.items(), key=lambda each: -each[1].area)
            )
        self._instance_files.append(path)
        return people


def fetch_missing(images: Iterable[CocoImage]) -> None:
    """Get the pictures that come on demand, several at a time. One that fails is named."""
    missing = {image.path: image for image in images if image.on_demand and not image.path.exists()}
    with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
        try:
            for job in track(
                [pool.submit(each.file) for each in missing.values()], "Fetching pictures"
            ):
                if isinstance(error := job.exception(), UnreachableError):
                    raise error
                if error:
                    log.warning("%s", error)
        finally:
            pool.shutdown(cancel_futures=True)


def _annotation_file(root: Path, stem: str) -> Path | None:
    candidates = (root / "annotations" / f"{stem}{suffix}" for suffix in (".json", ".json.gz"))
    return next((path for path in candidates if path.is_file()), None)


def find_parts(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    for year in _YEARS:
        parts = {
            part: path
            for part in (f"train{year}", f"val{year}")
            if (path := _annotation_file(root, f"captions_{part}"))
        }
        if parts:
            return parts
    raise InputError(
        f"{root}: not a COCO folder: it has no annotations/captions_train2017.json, "
        "nor that of val2017, train2014 or val2014"
    )
