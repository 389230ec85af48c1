"""The samples that lmms-eval logs. The captions are the model's, in `filtered_resps`."""

from collections.abc import Iterator, Mapping
from typing import Any

from gnbias.data.captions.columns import Cell, captions_in
from gnbias.data.captions.formats.json_records import entries, first_entry
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.data_file import JsonPath
from gnbias.data.sheets import json_table

_RESPONSES = "filtered_resps"
_COPIES = ("resps", "pred")  # of the response, before filtering and in each metric's inputs


def read(file: CaptionFile) -> Captions | None:
    if _RESPONSES not in first_entry(file):
        return None
    start, samples = entries(file)
    table = json_table(file.path, [_flattened(each) for each in samples])

    def write(changes: Mapping[Cell, str]) -> bytes:
        values = {}
        for (row, column, item), text in changes.items():
            name = table.names[column]
            old = _flattened(samples[row])[name]
            keys = (name, *_COPIES) if name == _RESPONSES else (name,)
            for path in _holding(samples[row], old if item is None else old[item], ()):
                if any(key in path for key in keys):
                    values[*start, row, *path] = text
        return file.with_json(values)

    options = file.options._replace(caption_column=file.options.caption_column or _RESPONSES)
    return captions_in(table, options, "an lmms-eval log", write)


def _flattened(sample: Any) -> Any:
    """The image is named in `doc`, or among a metric's inputs."""
    if not isinstance(sample, dict):
        return sample
    inner = [each for each in sample.values() if isinstance(each, dict)]
    found = {**{key: value for each in inner[::-1] for key, value in each.items()}, **sample}
    match found.get(_RESPONSES):
        case [list() as responses]:  # as some versions nest them
            found[_RESPONSES] = responses
    return found


def _holding(value: Any, text: str, path: JsonPath) -> Iterator[JsonPath]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _holding(each, text, (*path, key))
    elif value == text:
        yield path
