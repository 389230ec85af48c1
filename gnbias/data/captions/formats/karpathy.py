"""Karpathy's dataset_coco.json and dataset_flickr30k.json: images with `sentences` and a split."""

import re
from collections.abc import Mapping
from typing import Any

from gnbias.base.errors import InputError
from gnbias.data.captions.columns import Cell, captions_in
from gnbias.data.captions.formats.json_records import entries, first_entry
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.data_file import JsonPath
from gnbias.data.sheets import json_table


def read(file: CaptionFile) -> Captions | None:
    first, (start, images) = first_entry(file), entries(file)
    sentences = first.get("sentences", [] if "cocoid" in first and start == (0, "images") else None)
    if not isinstance(sentences, list) or not all(type(each) is dict for each in sentences):
        return None
    try:
        records = [_record(image, file.options.image_column) for image in images]
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f'{file.path}: in Karpathy\'s layout each image has "sentences", each with its "raw"'
        ) from None

    def write(changes: Mapping[Cell, str]) -> bytes:
        values: dict[JsonPath, Any] = {}
        for (row, _, item), text in changes.items():
            sentence = (*start, row, "sentences", item or 0)
            values[*sentence, "raw"] = text
            values[*sentence, "tokens"] = re.sub(r"[^\w\s]", "", text.lower()).split()
        return file.with_json(values)

    return captions_in(json_table(file.path, records), file.options, "Karpathy's JSON", write)


def _record(image: dict[str, Any], image_column: str | None) -> dict[str, Any]:
    """Without `imgid`, which only counts the images, unless it is asked for."""
    record = {
        key: image[key] for key in ("image_id", "cocoid", "filename", image_column) if key in image
    }
    if image.get("filepath") and "filename" in record:
        record["filename"] = f"{image['filepath']}/{image['filename']}"
    raw = [each["raw"] for each in image.get("sentences", [])]
    return {**record, "raw": raw, "split": image.get("split", "train")}
