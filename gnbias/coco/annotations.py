"""Read COCO's caption and instance files with pycocotools, keeping only what gnbias needs."""

import io
import logging
import math
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from gnbias.base.digests import digest, file_identity
from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.labels import Box
from gnbias.base.outputs import write_json
from gnbias.base.paths import cache_folder
from gnbias.words.text import require_caption_length

log = logging.getLogger(__name__)

_EXTRACT_VERSION = 1  # raise it when what is extracted changes
_LONGEST_CREDIT = 300
Extracts = dict[str, Any]


def extracted(path: Path, part: str, extract: Callable[[Path], Extracts]) -> Any:
    """One part of `extract(path)`. All parts are cached, so a big file is read once."""
    folder = cache_folder("annotations") / digest(_EXTRACT_VERSION, file_identity(path))
    try:
        return read_json(folder / f"{part}.json")
    except InputError:
        log.info("Reading %s", path)
    parts = extract(path)
    for name, value in parts.items():
        write_json(folder / f"{name}.json", value, indent=None)
    return parts[part]


def read_coco_file(path: Path, *, field: str) -> dict[str, Any]:
    """A COCO file whose annotations all have an `image_id` and this field."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("annotations"), list):
        raise InputError(f'{path}: not a COCO file: it has no "annotations" list')
    for number, annotation in enumerate(content["annotations"], start=1):
        if not isinstance(annotation, dict):
            raise InputError(f"{path}: annotation {number} is not an object")
        if field == "caption" and "bbox" in annotation and "caption" not in annotation:
            raise InputError(f"{path}: this is an instances file, with boxes and no captions")
        for key in ("image_id", field):
            if annotation.get(key) is None:
                raise InputError(f'{path}: annotation {number} has no "{key}"')
        if field == "caption":
            if not isinstance(annotation["caption"], str):
                raise InputError(f"{path}: the caption of annotation {number} is not text")
            require_caption_length(annotation["caption"], f"{path}: annotation {number}")
    return content


def _indexed(path: Path, field: str) -> COCO:
    coco: Any = COCO()
    coco.dataset = read_coco_file(path, field=field)
    if not isinstance(coco.dataset.get("images"), list):
        raise InputError(f'{path}: not a COCO file: it has no "images" list')
    if field == "caption":
        coco.dataset.pop("categories", None)  # pycocotools would ask each caption for its category
    for image in coco.dataset["images"]:
        image["id"] = int(image["id"])
    for number, annotation in enumerate(coco.dataset["annotations"]):
        annotation["image_id"] = int(annotation["image_id"])
        annotation.setdefault("id", number)
    with redirect_stdout(io.StringIO()):
        coco.createIndex()
    if strays := sorted(set(coco.imgToAnns) - set(coco.imgs)):
        log.warning(
            "%s: skipped annotations of %d unlisted images, such as %d",
            path,
            len(strays),
            strays[0],
        )
    return coco


def naming_faults(extract: Callable[[Path], Extracts]) -> Callable[[Path], Extracts]:
    """Turn a missing key or a wrong type, anywhere in a file, into an error that names the file."""

    def checked(path: Path) -> Extracts:
        try:
            return extract(path)
        except KeyError as error:
            raise InputError(f'{path}: an entry has no "{error.args[0]}"') from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"{path}: an entry has the wrong form: {error}") from None

    return checked


@naming_faults
def extract_captions(path: Path) -> Extracts:
    """Rows of image id, file name and captions; and what the file says of its source."""
    coco = _indexed(path, "caption")
    rows = []
    for image_id, image in coco.imgs.items():
        annotations: list[Any] = coco.imgToAnns.get(image_id, [])
        captions = [" ".join(annotation["caption"].split()) for annotation in annotations]
        # Only the name, so that a data file cannot point outside the image folder.
        name = image["file_name"].replace("\\", "/").rsplit("/", 1)[-1]
        rows.append([image_id, name, [caption for caption in captions if caption]])
    info = coco.dataset.get("info")
    source = {
        key: " ".join(info[key].split())[:_LONGEST_CREDIT]
        for key in ("description", "contributor", "url")
        if isinstance(info, dict) and isinstance(info.get(key), str) and info[key].strip()
    }
    return {"captions": rows, "source": source}


@naming_faults
def extract_people(path: Path) -> Extracts:
    """Rows of image id, width, height and people; and apart from them, each person's mask."""
    coco = _indexed(path, "bbox")
    names = {int(each["id"]): str(each["name"]).strip().lower() for each in coco.cats.values()}
    categories = {category for category, name in names.items() if name == "person"}
    if not categories:
        raise InputError(f'{path}: it has no category named "person"')
    rows, masks, empty = [], {}, 0
    for image_id, image in coco.imgs.items():
        width, height, people = int(image["width"]), int(image["height"]), []
        for annotation in coco.imgToAnns.get(image_id, []):
            is_crowd = int(annotation.get("iscrowd") or 0)
            if int(annotation["category_id"]) not in categories or is_crowd:
                continue
            box = _box(annotation, path).clipped(width, height)
            if box.area == 0:
                empty += 1
                continue
            people.append([int(annotation["id"]), *box])
            if mask := _run_lengths(annotation.get("segmentation"), width, height):
                masks[f"{image_id} {int(annotation['id'])}"] = mask
        rows.append([image_id, width, height, people])
    if empty:
        log.warning("%s: skipped %d person boxes with no area", path, empty)
    return {"people": rows, "masks": masks}


def _box(annotation: dict[str, Any], path: Path) -> Box:
    with suppress(TypeError, ValueError):
        box = Box(*map(float, annotation["bbox"]))
        if all(map(math.isfinite, box)):
            return box
    raise InputError(f"{path}: the bbox of annotation id {annotation['id']} is not four numbers")


def _run_lengths(segmentation: Any, width: int, height: int) -> dict[str, Any] | None:
    """Compressed run lengths, or None for an empty or degenerate outline."""
    encoded: Any = segmentation
    if isinstance(segmentation, list):
        polygons = [each for each in segmentation if isinstance(each, list) and len(each) >= 6]
        encoded = polygons and coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    elif segmentation and isinstance(segmentation["counts"], list):
        encoded = coco_mask.frPyObjects(segmentation, *segmentation["size"])
    if not encoded or coco_mask.area(encoded) == 0:
        return None
    counts = encoded["counts"]
    return {
        "size": encoded["size"],
        "counts": counts if isinstance(counts, str) else counts.decode(),
    }
