"""A sheet of labels: the columns `image_id` and `label`, and a few optional ones."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from gnbias.base.errors import InputError
from gnbias.base.image_ids import ImageId, parse_any_id, parse_image_id
from gnbias.base.labels import Answer
from gnbias.base.sheets import column_named, has_columns, plain, read_sheet

log = logging.getLogger(__name__)

# Spellings, the most specific first, as `plain` leaves them.
_IMAGE_HEADERS = ("imageid", "imgid", "cocoid", "image", "filename", "file", "imagefile", "id")
_LABEL_HEADERS = ("label", "genderlabel", "gender", "perceivedgender", "answer", "vote", "sex")
_PERSON_HEADERS = ("annotationid", "annid")
_NOTE_HEADERS = ("note", "notes", "comment", "comments")
_SECONDS_HEADERS = ("seconds", "secs")
_ANSWERS = {
    spelling: answer
    for answer, spellings in {
        Answer.MALE: "male m man men boy appearsmale masculine",
        Answer.FEMALE: "female f w woman women girl appearsfemale feminine",
        Answer.INDETERMINATE: "indeterminate undetermined canttell cannottell unknown unsure "
        "notsure unclear ambiguous neutral person",
        Answer.WRONG_BOX: "wrongbox noperson wrongboxornoperson",
        Answer.SKIP: "skip skipped",
    }.items()
    for spelling in spellings.split()
}


class SheetLabel(NamedTuple):
    row: int
    image_id: ImageId
    annotation_id: int | None  # None means the image's largest person
    answer: Answer
    note: str = ""
    seconds: float | None = None


def read_label_sheet(
    path: Path, *, may_be_empty: bool = False, any_ids: bool = False, with_details: bool = False
) -> list[SheetLabel]:
    """`with_details` also reads each vote's note and seconds."""
    if path.is_dir() or path.suffix.lower() == ".zip":
        raise InputError(f"{path}: not a sheet; of an export, name the labels.csv in it")
    rows = read_sheet(path, has_columns(_IMAGE_HEADERS, _LABEL_HEADERS))
    if not rows:
        raise InputError(f"{path}: no header row with the columns image_id and label")
    (_, header), *body = rows
    columns = [
        column_named(header, each, path)
        for each in (_IMAGE_HEADERS, _PERSON_HEADERS, _LABEL_HEADERS)
    ]
    details = [
        column_named(header, each, path) if with_details else None
        for each in (_NOTE_HEADERS, _SECONDS_HEADERS)
    ]
    rivals = [cell for cell in header if plain(cell) in _LABEL_HEADERS]
    if len(rivals) > 1 and "label" not in map(plain, rivals):
        raise InputError(f"{path}: {rivals[0]!r} or {rivals[1]!r} could be the label; rename one")
    labels, untimed = [], []
    for number, cells in body:
        if cells == header:  # sheets that were joined end to end
            continue
        *values, note, time = (
            cells[index] if index is not None and index < len(cells) else ""
            for index in columns + details
        )
        label = _parse_row(path, number, any_ids, *values)
        # An export puts an apostrophe before what a spreadsheet would run as a formula.
        note = re.sub(r"^'(?=\s*[=+\-@])", "", note)
        labels.append(label._replace(note=note, seconds=_seconds(time)))
        if time and labels[-1].seconds is None:
            untimed.append(f"row {number}: {time[:40]!r}")
    if untimed:
        log.warning(
            "%s: %s is not clearly a number of seconds, such as 2.5. Rows read without a time: %d.",
            path,
            untimed[0],
            len(untimed),
        )
    if not (labels or may_be_empty):
        raise InputError(f"{path}: no rows under the header")
    return labels


def _seconds(text: str) -> float | None:
    """With a point or a comma. "1,500" could mean 1.5 or 1500, so it is not read."""
    is_number = re.fullmatch(r"\d{1,9}([.,]\d+)?", text)
    is_clear = is_number and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
    return float(text.replace(",", ".")) if is_clear else None


def _parse_row(
    path: Path, number: int, any_ids: bool, image: str, person: str, label: str
) -> SheetLabel:
    image_id = parse_any_id(image) if any_ids and image else parse_image_id(image)
    annotation_id = parse_image_id(person)
    if image_id is None:
        cause = f"{image[:40]!r} is not an image id" if image else "the image id is empty"
    elif person and annotation_id is None:
        cause = f"{person[:40]!r} is not an annotation id"
    elif plain(label) not in _ANSWERS or re.search(r"\?|\w\s*/\s*\w", label):  # "male?"
        cause = f"the label {label[:40]!r} is not male, female or indeterminate"
    else:
        return SheetLabel(number, image_id, annotation_id, _ANSWERS[plain(label)])
    raise InputError(f"{path}: row {number}: {cause}")
