"""The export folder: what review writes and training reads."""

import hashlib
import logging
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gnbias.base.errors import InputError, NewerFormatError, first_line
from gnbias.base.files import read_json
from gnbias.base.image_ids import ImageId
from gnbias.base.label_sheet import read_label_sheet
from gnbias.base.labels import Answer, Label
from gnbias.base.outputs import replacing, require_unused, write_json
from gnbias.base.sheets import MAX_BYTES

log = logging.getLogger(__name__)

FORMAT = 1
LABELS_FILE = "labels.csv"
WRONG_BOXES_FILE = "wrong_boxes.csv"
CAPTIONS_FILE = "captions.json"
_MANIFEST_FILE = "manifest.json"

PersonKey = tuple[ImageId, int | None]  # with the annotation id, or None for the largest person


class ExportRow(NamedTuple):
    """A row of labels.csv or wrong_boxes.csv."""

    image_id: int
    label: Answer
    annotation_id: int
    box_x: float
    box_y: float
    box_w: float
    box_h: float
    votes: int
    share_male: float
    share_female: float
    share_indeterminate: float
    share_wrong_box: float
    original_label: Label | None
    reason: str | None
    in_sample: bool
    split: str
    decided_by: str


@dataclass(frozen=True)
class Export:
    path: Path
    sha256: str  # of labels.csv
    answers: dict[PersonKey, Answer]  # labels and wrong boxes

    @property
    def labels(self) -> dict[PersonKey, Label]:
        return {key: answer.label for key, answer in self.answers.items() if answer.label}

    def answer_for(self, image_id: int, annotation_id: int, *, is_subject: bool) -> Answer | None:
        by_default = self.answers.get((image_id, None)) if is_subject else None
        return self.answers.get((image_id, annotation_id), by_default)

    def labels_by_image(self) -> dict[ImageId, Label]:
        """For work on captions, which cannot tell an image's people apart."""
        labels: dict[ImageId, Label] = {}
        for (image_id, _), label in self.labels.items():
            if labels.setdefault(image_id, label) is not label:
                raise InputError(f"{self.path}: image {image_id} has two different labels")
        return labels


@contextmanager
def writing(out: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Give a folder to fill and a manifest to add to. The export appears whole or not at all."""
    require_unused(out)
    with replacing(out) as folder:
        folder.mkdir()
        manifest = {"format": FORMAT, "created": datetime.now(UTC).isoformat(timespec="seconds")}
        yield folder, manifest
        hashes = {path.name: _sha256(path) for path in sorted(folder.iterdir())}
        write_json(folder / _MANIFEST_FILE, {**manifest, "sha256": hashes})


def read_export(path: Path, *, any_ids: bool = False) -> Export:
    """An export folder, its zip as the Study page gives it, or a label sheet by itself."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with tempfile.TemporaryDirectory() as folder:
            try:
                return replace(
                    read_export(_unpacked(path, Path(folder)), any_ids=any_ids), path=path
                )
            except InputError as error:
                raise InputError(str(error).replace(folder, str(path))) from None
    sheets = [path / LABELS_FILE if path.is_dir() else path]
    if not sheets[0].exists():
        cause = f"not an export: there is no {LABELS_FILE}" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}")
    if (path / WRONG_BOXES_FILE).is_file():
        sheets.append(path / WRONG_BOXES_FILE)
    if (path / _MANIFEST_FILE).is_file():
        manifest = read_json(path / _MANIFEST_FILE)
        NewerFormatError.check(manifest, FORMAT, path)
        for sheet in sheets:
            if not isinstance(manifest, dict) or _sha256(sheet) not in str(manifest.get("sha256")):
                log.warning("%s was changed after it was exported", sheet)
    answers: dict[PersonKey, Answer] = {}
    for sheet in sheets:
        for row in read_label_sheet(sheet, may_be_empty=len(sheets) > 1, any_ids=any_ids):
            key = (row.image_id, row.annotation_id)
            if row.answer is not Answer.SKIP and answers.setdefault(key, row.answer) != row.answer:
                raise InputError(f"{sheet}: row {row.row}: a second label for image {row.image_id}")
    if not answers:
        raise InputError(f"{path}: it holds no label")
    return Export(path, _sha256(sheets[0]), answers)


def read_image_labels(path: Path) -> dict[ImageId, Label]:
    """For the audit and the evaluation, whose images may have any names."""
    return read_export(path, any_ids=True).labels_by_image()


def _unpacked(path: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.rsplit("/", 1)[-1]: each for each in archive.infolist()}
            for name, member in members.items():
                if name in (LABELS_FILE, WRONG_BOXES_FILE, _MANIFEST_FILE):
                    if member.file_size > MAX_BYTES:
                        raise InputError(f"{path}: {name} is larger than {MAX_BYTES // 2**20} MB")
                    (folder / name).write_bytes(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable zip file: {first_line(error)}") from None
    return folder


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
