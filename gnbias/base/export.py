"""The export folder: what review writes and training reads."""

import csv
import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gnbias.base.errors import InputError, NewerFormatError
from gnbias.base.files import read_bytes, read_json, replacing, require_unused, write_json
from gnbias.base.label_sheet import read_label_sheet
from gnbias.base.labels import Label

log = logging.getLogger(__name__)

FORMAT = 1
LABELS_FILE = "labels.csv"
_MANIFEST_FILE = "manifest.json"


class ExportRow(NamedTuple):
    """A row of labels.csv. No cell holds text that a user typed."""

    image_id: int
    label: Label
    annotation_id: int
    box_x: float
    box_y: float
    box_w: float
    box_h: float
    votes: int
    share_male: float
    share_female: float
    share_indeterminate: float
    original_label: Label | None
    reason: str | None
    split: str


@dataclass(frozen=True)
class Export:
    path: Path
    sha256: str  # of labels.csv
    labels: dict[tuple[int, int | None], Label]  # by image id and annotation id

    def label_of(self, image_id: int, annotation_id: int, *, is_subject: bool) -> Label | None:
        """A row that names no person is about the image's subject, its largest."""
        by_default = self.labels.get((image_id, None)) if is_subject else None
        return self.labels.get((image_id, annotation_id), by_default)


def write_export(out: Path, rows: Sequence[ExportRow], *, min_votes: int) -> None:
    require_unused(out)
    with replacing(out) as folder:
        folder.mkdir()
        with (folder / LABELS_FILE).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([ExportRow._fields, *rows])
        manifest = {
            "format": FORMAT,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "consensus": "majority",
            "min_votes": min_votes,
            "labels": len(rows),
            "sha256": {LABELS_FILE: _sha256(folder / LABELS_FILE)},
        }
        write_json(folder / _MANIFEST_FILE, manifest)


def read_export(path: Path) -> Export:
    """An export folder, or a label sheet by itself."""
    sheet = path / LABELS_FILE if path.is_dir() else path
    if not sheet.exists():
        raise InputError(f"{path}: not an export: there is no {LABELS_FILE}")
    sha256 = _sha256(sheet)
    if (path / _MANIFEST_FILE).is_file():
        manifest = read_json(path / _MANIFEST_FILE)
        NewerFormatError.check(manifest, FORMAT, path)
        if not isinstance(manifest, dict) or sha256 not in str(manifest.get("sha256")):
            log.warning("%s was changed after it was exported", sheet)
    labels: dict[tuple[int, int | None], Label] = {}
    for row in read_label_sheet(sheet):
        if labels.setdefault((row.image_id, row.annotation_id), row.label) is not row.label:
            raise InputError(f"{sheet}: row {row.row}: a second label for image {row.image_id}")
    return Export(path, sha256, labels)


def _sha256(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()
