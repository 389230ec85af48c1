"""A file for each layout, with its reader and its writer.

To add a layout of files, write `read(file: CaptionFile) -> Captions | None`, which gives None for
a file in another layout, and add it to the list below. Those of folders are listed in reading.py.
"""

from pathlib import Path

from gnbias.data.captions.formats import (
    arrow_tables,
    coco,
    json_dict,
    json_records,
    karpathy,
    text_sheet,
    webdataset,
    workbook,
)
from gnbias.data.captions.shards import CaptionFile, Captions, ReadOptions

# The most particular first. What is none of these is read as a text sheet.
_LAYOUTS = [webdataset, arrow_tables, workbook, coco, karpathy, json_dict, json_records]


def read_file(path: Path, options: ReadOptions) -> Captions:
    file = CaptionFile(path, options)
    return next(filter(None, (each.read(file) for each in _LAYOUTS)), None) or text_sheet.read(file)
