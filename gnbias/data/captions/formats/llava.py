"""LLaVA's conversations. The captions are the model's turns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gnbias.base.errors import InputError
from gnbias.data.captions.columns import Cell, captions_in
from gnbias.data.captions.formats.json_records import entries, first_entry
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.sheets import json_table


def read(file: CaptionFile) -> Captions | None:
    if "conversations" not in first_entry(file):
        return None
    start, found = entries(file)
    try:
        turns = [_answers(each["conversations"]) for each in found]
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f'{file.path}: each entry needs "conversations", whose turns have "from" and "value"'
        ) from None
    records = [{**each, "gpt": [*own.values()]} for each, own in zip(found, turns, strict=True)]
    table = json_table(file.path, records)
    if "image" in table.names:
        is_text_only = np.array([not each.get("image") for each in found])
        table = table.without(is_text_only, "Left out, as it is about no image")

    def write(changes: Mapping[Cell, str]) -> bytes:
        return file.with_json(
            {
                (*start, row, "conversations", list(turns[row])[item or 0], "value"): text
                for (row, _, item), text in changes.items()
            }
        )

    options = file.options._replace(caption_column="gpt")
    return captions_in(table, options, "LLaVA's conversations", write)


def _answers(conversation: Any) -> dict[int, Any]:
    """By their place in it."""
    turns = enumerate(conversation)
    return {n: turn["value"] for n, turn in turns if turn["from"].lower() in ("gpt", "assistant")}
