"""Which images train, validate and test."""

import logging
from enum import StrEnum
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import read_json, read_text
from gnbias.base.image_ids import parse_image_id
from gnbias.coco.annotations import Extracts, extracted, naming_faults

log = logging.getLogger(__name__)

_KARPATHY_FILES = ("dataset_coco.json", "annotations/dataset_coco.json", "splits/dataset_coco.json")


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"
    UNUSED = "unused"  # in the folder, but in none of its lists


def read_splits(root: Path) -> dict[int, Split] | None:
    """From the id lists in splits/, else from Karpathy's file; None leaves it to the folders."""
    lists = {
        split: path
        for split in (Split.TRAIN, Split.VAL, Split.TEST)
        if (path := root / "splits" / f"{split}.txt").is_file()
    }
    if lists:
        return _from_lists(lists)
    for name in _KARPATHY_FILES:
        if (root / name).is_file():
            rows = extracted(root / name, "splits", _extract_karpathy)
            return {image_id: Split(split) for image_id, split in rows}
    return None


def _from_lists(lists: dict[Split, Path]) -> dict[int, Split]:
    splits: dict[int, Split] = {}
    for split, path in lists.items():
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            image_id = parse_image_id(line)
            if image_id is None:
                raise InputError(f"{path}: line {number}: {line[:40]!r} is not an image id")
            if splits.setdefault(image_id, split) is not split:
                raise InputError(
                    f"{path}: line {number}: image {image_id} is also in {splits[image_id]}.txt"
                )
        if split not in splits.values():
            log.warning("%s lists no image", path)
    return splits


@naming_faults
def _extract_karpathy(path: Path) -> Extracts:
    # "restval" is the rest of val2014, which Karpathy's split trains on.
    return {
        "splits": [
            [int(image["cocoid"]), Split(image["split"].replace("restval", "train"))]
            for image in read_json(path)["images"]
        ]
    }
