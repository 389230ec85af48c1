"""COCO's captions file, as VizWiz, nocaps and CVAT write it too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnbias.base.errors import InputError
from gnbias.data.captions.formats.json_records import captions_at
from gnbias.data.captions.shards import CaptionFile, Captions, NoCaptionsError
from gnbias.data.sheets import as_mask, as_texts, json_table, matching

_LONGEST_CREDIT = 300


def read(file: CaptionFile) -> Captions | None:
    content = file.json[0] if len(file.json) == 1 else None
    if not isinstance(content, dict) or "annotations" not in content:
        return None
    if not isinstance(content["annotations"], list):
        raise NoCaptionsError(f"{file.path}: not captions: its annotations are not a list")
    table = json_table(file.path, content["annotations"])
    if flags := [
        n for n, name in enumerate(table.names) if name in ("is_rejected", "is_precanned")
    ]:
        is_flagged = np.any([matching(table.texts(n), "(?i)^(true|1)$") for n in flags], axis=0)
        table = table.without(is_flagged, "Left out, as it is marked rejected or precanned")
    found = captions_at(file, (0, "annotations"), table, "COCO")
    ids, names = listed_images(content.get("images"), file.path)
    if len(ids):
        found = replace(found, file_names=names.take(pc.index_in(found.names, ids)).fill_null(""))
    return replace(found, credit=_credit(content.get("info")))


def listed_images(images: Any, path: Path) -> tuple[pa.Array, pa.Array]:
    """Their ids, and their file names or empty texts."""
    images = [each for each in images if type(each) is dict] if isinstance(images, list) else []
    ids, names = (as_texts([each.get(key) for each in images]) for key in ("id", "file_name"))
    first = pc.index_in(ids, ids)
    differs = as_mask(pc.not_equal(names, names.take(first))) & as_mask(pc.not_equal(ids, ""))
    if differs.any():
        place = int(differs.argmax())
        raise InputError(
            f"{path}: the image id {ids[place]} is listed twice, "
            f"for {names.take(first)[place]} and for {names[place]}"
        )
    return ids, names


def _credit(info: Any) -> dict[str, str]:
    return {
        key: " ".join(info[key].split())[:_LONGEST_CREDIT]
        for key in ("description", "contributor", "url")
        if isinstance(info, dict) and isinstance(info.get(key), str) and info[key].strip()
    }
