"""The audit of 600,000 captions against pycocotools loading them, and of ten times as many.

    python -m benchmarks.audit_speed CAPTIONS

Each caption joins the start of a real one to the end of another of the same image, since plain
repeats would flatter the audit. Each side runs in a fresh process, timed from after its imports.
"""

import argparse
import io
import json
import multiprocessing
import random
import resource
import tempfile
import time
from contextlib import redirect_stdout
from itertools import cycle, islice
from pathlib import Path

import scipy.stats  # noqa: F401  # the audit imports it late
from pycocotools.coco import COCO

from benchmarks.harness import report
from gnbias.audit.findings import audit_file
from gnbias.audit.report import audit_report
from gnbias.coco.caption_set import read_caption_set

_CAPTIONS = 600_000
_RUNS = 3


def write_captions(source: Path, count: int, out: Path) -> None:
    chance = random.Random(0)
    annotations: list[dict[str, object]] = []
    real = cycle(read_caption_set(source).captions.values())
    for image_id, captions in enumerate(islice(real, count // 5)):
        for _ in range(5):
            first, second = (chance.choice(captions).split() for _ in range(2))
            cut = chance.randint(3, 9)
            text = " ".join(first[:cut] + second[cut:])
            annotations.append({"image_id": image_id, "id": len(annotations), "caption": text})
    images = [{"id": n, "file_name": f"{n:012d}.jpg"} for n in range(count // 5)]
    out.write_text(json.dumps({"images": images, "annotations": annotations}))


def measure(tool: str, path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        COCO(str(path)) if tool == "pycocotools" else audit_report(audit_file(path))
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    source = parser.parse_args().captions
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as scratch, fresh:
        path = Path(scratch, "captions.json")
        fresh.apply(write_captions, (source, _CAPTIONS, path))
        runs = [
            [fresh.apply(measure, (tool, path)) for tool in ("pycocotools", "audit")]
            for _ in range(_RUNS)
        ]
        (load, _), (seconds, gigabytes) = map(min, zip(*runs, strict=True))
        fresh.apply(write_captions, (source, 10 * _CAPTIONS, path))
        tenfold_seconds, tenfold_gigabytes = fresh.apply(measure, ("audit", path))
    report(
        {
            "captions": _CAPTIONS,
            "pycocotools_seconds": load,
            "audit_seconds": seconds,
            "ratio": seconds / load,
            "gigabytes": gigabytes,
            "tenfold": {"time_ratio": tenfold_seconds / seconds, "gigabytes": tenfold_gigabytes},
        }
    )


if __name__ == "__main__":
    main()
