"""Whose face shows, from the keypoints files of a COCO folder."""

from enum import IntEnum
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.data.dataset import Dataset
from gnbias.data.labels.instances import Extracts, extracted

_VISIBLE = 2
_FACE_POINTS = 3  # COCO lists the nose and the two eyes first


class Showing(IntEnum):
    """COCO gives no keypoints to people who are tiny, or barely in the picture."""

    NO_KEYPOINTS = 0
    NO_FACE = 1
    FACE = 2


def read_showing(dataset: Dataset) -> dict[int, Showing]:
    """By annotation id. Empty if the data set has no keypoints."""
    files = sorted((dataset.source.path / "annotations").glob("person_keypoints_*.json*"))
    rows = (row for path in files for row in extracted(path, "showing", _extract, "keypoints"))
    return {annotation_id: Showing(value) for annotation_id, value in rows}


def _extract(path: Path) -> Extracts:
    def showing(visibility: list[int]) -> Showing:
        if _VISIBLE in visibility[:_FACE_POINTS]:
            return Showing.FACE
        return Showing.NO_FACE if any(visibility) else Showing.NO_KEYPOINTS

    try:
        people = read_json(path)["annotations"]
        return {"showing": [[int(n["id"]), showing(n["keypoints"][2::3])] for n in people]}
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f'{path}: not COCO’s keypoints: each annotation needs an "id" and "keypoints"'
        ) from None
