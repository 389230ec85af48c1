"""A sheet of labels: the columns `image_id` and `label`, and optionally `annotation_id`."""

import re
from pathlib import Path
from typing import NamedTuple

from gnbias.base.errors import InputError
from gnbias.base.image_ids import parse_image_id
from gnbias.base.labels import Answer
from gnbias.base.sheets import read_sheet

# Spellings, the most specific first, as `_plain` leaves them.
_IMAGE_HEADERS = ("imageid", "imgid", "cocoid", "image", "filename", "file", "imagefile", "id")
_LABEL_HEADERS = ("label", "genderlabel", "gender", "perceivedgender", "answer", "vote", "sex")
_PERSON_HEADERS = ("annotationid", "annid")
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
    image_id: int
    annotation_id: int | None  # None means the image's largest person
    answer: Answer


def read_label_sheet(path: Path, *, may_be_empty: bool = False) -> list[SheetLabel]:
    rows = read_sheet(path, _is_header)
    if not rows:
        raise InputError(f"{path}: no header row with the columns image_id and label")
    (_, header), *body = rows
    columns = [
        _column(header, each, path) for each in (_IMAGE_HEADERS, _PERSON_HEADERS, _LABEL_HEADERS)
    ]
    labels = []
    for number, cells in body:
        if cells == header:  # sheets that were joined end to end
            continue
        values = (
            cells[index] if index is not None and index < len(cells) else "" for index in columns
        )
        labels.append(_parse_row(path, number, *values))
    if not (labels or may_be_empty):
        raise InputError(f"{path}: no rows under the header")
    return labels


def _parse_row(path: Path, number: int, image: str, person: str, label: str) -> SheetLabel:
    image_id, annotation_id = parse_image_id(image), parse_image_id(person)
    if image_id is None:
        cause = f"{image[:40]!r} is not an image id" if image else "the image id is empty"
    elif person and annotation_id is None:
        cause = f"{person[:40]!r} is not an annotation id"
    elif _plain(label) not in _ANSWERS or re.search(r"\?|\w\s*/\s*\w", label):  # "male?"
        cause = f"the label {label[:40]!r} is not male, female or indeterminate"
    else:
        return SheetLabel(number, image_id, annotation_id, _ANSWERS[_plain(label)])
    raise InputError(f"{path}: row {number}: {cause}")


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _is_header(cells: list[str]) -> bool:
    names = set(map(_plain, cells))
    return not names.isdisjoint(_IMAGE_HEADERS) and not names.isdisjoint(_LABEL_HEADERS)


def _column(header: list[str], spellings: tuple[str, ...], path: Path) -> int | None:
    names = [_plain(cell) for cell in header]
    name = next((spelling for spelling in spellings if spelling in names), None)
    if name is not None and names.count(name) > 1:
        raise InputError(f"{path}: two columns are named {header[names.index(name)]!r}")
    return names.index(name) if name else None
