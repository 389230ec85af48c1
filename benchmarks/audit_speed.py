"""Loading and auditing 1,000,000 captions against merely reading them, and ten times as many.

    python -m benchmarks.audit_speed CAPTIONS [--count N]

pandas reads the CSV and Parquet files, and pycocotools the COCO file. Each caption joins the start
of a real one to the end of another of the same image, since plain repeats would flatter the audit.
Each side runs in a fresh process, timed from after its imports; the quickest of three runs counts.
"""

import argparse
import io
import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset  # pandas imports this and the next late
import pyarrow.parquet  # noqa: F401
import scipy.stats  # noqa: F401  # the audit imports it late
from pycocotools.coco import COCO
from tqdm import tqdm

from benchmarks.harness import report
from gnbias.audit.findings import audit_file
from gnbias.audit.report import audit_report
from gnbias.data.captions.reading import read_dataset
from gnbias.data.source import Source

_RUNS = 3
_READERS: dict[str, Callable[[str], object]] = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "json": COCO,
}


def _captions(source: Path, count: int) -> Iterator[tuple[int, str]]:
    """Five for each image id."""
    chance, real = random.Random(0), cycle(read_dataset(source).captions.values())
    for image_id, captions in enumerate(islice(real, count // 5)):
        words = [each.split() for each in captions]
        for _ in range(5):
            cut = chance.randint(3, 9)
            yield image_id, " ".join(chance.choice(words)[:cut] + chance.choice(words)[cut:])


def write_captions(source: Path, count: int, out: Path) -> None:
    """As a COCO file."""
    annotations = [
        {"image_id": image_id, "id": number, "caption": text}
        for number, (image_id, text) in enumerate(_captions(source, count))
    ]
    images = [{"id": n, "file_name": f"{n:012d}.jpg"} for n in range(count // 5)]
    out.write_text(json.dumps({"images": images, "annotations": annotations}))


def write_sheets(source: Path, count: int, stem: Path) -> float:
    """As CSV and as Parquet. Returns the share of the captions that are distinct."""
    rows = ((f"{image_id:012d}.jpg", text) for image_id, text in _captions(source, count))
    table = pd.DataFrame(rows, columns=["file_name", "caption"])
    table.to_csv(stem.with_suffix(".csv"), index=False)
    table.to_parquet(stem.with_suffix(".parquet"))
    return table["caption"].nunique() / len(table)


def measure(path: Path, audited: bool) -> dict[str, float]:
    start, processor_start = time.perf_counter(), time.process_time()
    with redirect_stdout(io.StringIO()):
        if audited:
            audit_report(audit_file(Source(path=path)))
        else:
            _READERS[path.suffix[1:]](str(path))
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - processor_start,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    given = parser.parse_args()
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    figures: dict[str, Any] = {"captions": given.count, "pandas": pd.__version__}

    def quickest(path: Path, *, audited: bool, runs: int = _RUNS) -> dict[str, float]:
        steps = tqdm(range(runs), f"{'Auditing' if audited else 'Reading'} {path.name}")
        found = [fresh.apply(measure, (path, audited)) for _ in steps]
        return {key: min(each[key] for each in found) for key in found[0]}

    def ratios(ours: dict[str, float], theirs: dict[str, float]) -> dict[str, float]:
        return {
            "ratio": ours["seconds"] / theirs["seconds"],
            "cpu_ratio": ours["cpu_seconds"] / theirs["cpu_seconds"],
        }

    with tempfile.TemporaryDirectory() as scratch, fresh:
        stem, tenfold = Path(scratch, "captions"), Path(scratch, "tenfold")
        figures["distinct"] = fresh.apply(write_sheets, (given.captions, given.count, stem))
        fresh.apply(write_captions, (given.captions, given.count, stem.with_suffix(".json")))
        for kind in _READERS:
            path = stem.with_suffix(f".{kind}")
            read, audit = quickest(path, audited=False), quickest(path, audited=True)
            figures[kind] = {"read": read, "audit": audit, **ratios(audit, read)}
        figures["tenfold_distinct"] = fresh.apply(
            write_sheets, (given.captions, 10 * given.count, tenfold)
        )
        for kind in ("csv", "parquet"):
            audit = quickest(tenfold.with_suffix(f".{kind}"), audited=True, runs=1)
            figures[kind]["tenfold"] = {**audit, **ratios(audit, figures[kind]["audit"])}
    report(figures)


if __name__ == "__main__":
    main()
