"""Small files that once cost gigabytes or never finished. The tests use them too."""

import gzip
import io
import re
import time
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import openpyxl

from gnbias.base.errors import InputError
from gnbias.data.captions.reading import read_dataset

LONG_NUMBER = "9" * 5000


def repeated(start: bytes, part: bytes, times: int, end: bytes = b"") -> bytes:
    """As gzip. `times` is in millions."""
    return gzip.compress(start) + gzip.compress(part * 10**6) * times + gzip.compress(end)


def workbook(rows: Iterable[str]) -> bytes:
    """The header `image_id, caption`, and under it these rows of XML."""
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["image_id", "caption"])
    book.save(plain)
    end = "</sheetData>"
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, text.replace(end, "".join(rows) + end) if end in text else text)
    return changed.getvalue()


def row(number: int, image_id: object = 1, further: str = "") -> str:
    caption = '<c t="inlineStr"><is><t>a man</t></is></c>'
    return f'<row r="{number}"><c><v>{image_id}</v></c>{caption}{further}</row>'


FILES: dict[str, Callable[[], bytes]] = {
    "empty_lists.json.gz": lambda: repeated(b"[", b"[],", 108, b"[]]"),
    "empty_objects.json.gz": lambda: repeated(b'{"annotations": [', b"{}, ", 100, b"{}]}"),
    "empty_objects.jsonl.gz": lambda: repeated(b"", b"{}\n", 100),
    "26_million_rows.csv.gz": lambda: repeated(b"image_id,caption\n", b"1,m\n", 26),
    "a_gigabyte_of_rows.csv.gz": lambda: repeated(b"image_id,caption\n", b"1,m\n", 250),
    "empty_rows.csv.gz": lambda: repeated(b"image_id,caption\n", b"\n", 100),
    "one_wide_row.csv.gz": lambda: repeated(b"image_id,caption\n1,m", b",", 100),
    "row_2_billion.xlsx": lambda: workbook([row(2_000_000_000)]),
    "column_xfd.xlsx": lambda: workbook(row(n, n, f'<c r="XFD{n}"/>') for n in range(2, 6000)),
    "long_id.json": lambda: f'[{{"image_id": {LONG_NUMBER}, "caption": "a"}}]'.encode(),
}


def reading_cost(path: Path) -> dict[str, Any]:
    start = time.perf_counter()
    try:
        outcome = f"read {len(read_dataset(path).captions):,} images"
    except InputError as error:
        outcome = str(error).removeprefix(f"{path}: ")
    seconds = time.perf_counter() - start
    # Not getrusage, whose peak a new process inherits from the one that started it.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {"seconds": seconds, "peak_mb": int(peak) // 1024, "outcome": outcome}
