"""Loading and auditing 1,000,000 captions, against an earlier release.

    python -m benchmarks.audit_speed CAPTIONS RELEASE [--count N] [--runs N]

RELEASE is a folder with that release's source, as `git worktree add RELEASE 8b3308d` makes.
Each caption joins the start of a real one to the end of another of the same image, since plain
repeats would flatter the audit. Each run is a fresh process, timed from after its imports. The
releases take turns, and the quickest run of each counts.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchmarks.harness import report
from gnbias.data.captions.reading import read_dataset

# It uses only the public API, which every release has. A small audit first does the imports.
_MEASURE = """
import json, os, resource, sys
import gnbias

gnbias.audit_captions(sys.argv[1])
before = os.times()
gnbias.audit_captions(sys.argv[2])
*processor, seconds = (now - then for now, then in zip(os.times(), before))
print(json.dumps({
    "seconds": seconds,
    "cpu_seconds": sum(processor),
    # What the clock would show with two free cores. Other programs do not change it.
    "two_core_seconds": sum(processor[:2]) + sum(processor[2:]) / 2,
    "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
}))
"""
_WARM_UP = 1000  # captions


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


def write_files(source: Path, count: int, stem: Path) -> float:
    """As CSV, Parquet and COCO's JSON. Returns the share of the captions that are distinct."""
    rows = ((f"{image_id:012d}.jpg", text) for image_id, text in _captions(source, count))
    table = pd.DataFrame(rows, columns=["file_name", "caption"])
    table.to_csv(stem.with_suffix(".csv"), index=False)
    table.to_parquet(stem.with_suffix(".parquet"))
    write_captions(source, count, stem.with_suffix(".json"))
    return table["caption"].nunique() / len(table)


def measure(release: Path, small: Path, large: Path) -> dict[str, float]:
    """The processor's seconds include those of the audit's workers; the memory does not."""
    command = [sys.executable, "-P", "-c", _MEASURE, str(small), str(large)]
    environment = {**os.environ, "PYTHONPATH": str(release.resolve())}
    return dict(json.loads(subprocess.check_output(command, env=environment)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    if not (given.release / "gnbias").is_dir():  # the installed one would be measured instead
        parser.error(f"{given.release} has no folder gnbias")
    releases = {"earlier": given.release, "now": Path(__file__).parents[1]}
    figures: dict[str, Any] = {"captions": given.count}
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        # In another process, since a child's peak of memory starts at its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as writer:
            writer.apply(write_files, (given.captions, _WARM_UP, small))
            figures["distinct"] = writer.apply(write_files, (given.captions, given.count, large))
        for kind in ("csv", "parquet", "json"):
            files = small.with_suffix(f".{kind}"), large.with_suffix(f".{kind}")
            runs = pd.DataFrame(
                {"release": name, **measure(folder, *files)}
                for _ in tqdm(range(given.runs), f"Auditing {kind}")
                for name, folder in releases.items()
            )
            best = runs.groupby("release").min().T
            best["ratio"] = best["now"] / best["earlier"]
            figures[kind] = best.to_dict()
    report(figures)


if __name__ == "__main__":
    main()
