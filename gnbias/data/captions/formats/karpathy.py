"""Karpathy's dataset_coco.json and dataset_flickr30k.json: images with `sentences` and a split."""

from typing import Any

from gnbias.data.captions.formats.json_records import captions_at, entries, first_entry
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.sheets import json_table


def read(file: CaptionFile) -> Captions | None:
    first, (start, images) = first_entry(file), entries(file)
    sentences = first.get("sentences", [] if "cocoid" in first and start == (0, "images") else None)
    if not isinstance(sentences, list) or not all(type(each) is dict for each in sentences):
        return None
    records = [_record(n, file.options.image_column) if type(n) is dict else n for n in images]
    return captions_at(file, start, json_table(file.path, records), "Karpathy's JSON")


def _record(image: dict[str, Any], image_column: str | None) -> dict[str, Any]:
    """Without `imgid`, which only counts the images, unless it is asked for."""
    record = {"split": "train", "sentences": [], **image}
    if image_column != "imgid":
        record.pop("imgid", None)
    if (folder := record.pop("filepath", None)) and "filename" in record:
        record["filename"] = f"{folder}/{record['filename']}"
    return record
