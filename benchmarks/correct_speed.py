"""`gnbias correct` on a results file, against `gnbias caption` on each of its pictures.

    python -m benchmarks.correct_speed RESULTS PICTURES [N]

N captions are used, by default 1,000. Each command is timed as a whole process, with an empty
cache but for the networks' 8-bit copies, which a machine makes only once. The times are the
processor's, so set OMP_NUM_THREADS=1.

A shared machine's speed drifts by a third within minutes. So the two run side by side, and
`correct` is repeated for as long as `caption` takes.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import report
from gnbias.base.digests import stable_sort_key
from gnbias.base.paths import cache_folder
from gnbias.correction.corrector import Corrector
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.source import Source
from gnbias.models.folder import ModelFolder

# The command. The file named first gets a line for each file that it opens and for each pass of an
# 8-bit network, and then its seconds.
_WATCHED = """
import atexit, sys, time
from gnbias.cli.main import main
from gnbias.models.int8 import Int8Network
log, run = open(sys.argv[1], "w", buffering=1), Int8Network.__call__
sys.addaudithook(lambda event, values: event == "open" and print(values[0], file=log))
Int8Network.__call__ = lambda self, x: print("pass", self._name, file=log) or run(self, x)
atexit.register(lambda: print("seconds", time.process_time(), file=log))
main(sys.argv[2:])
"""


def timed(arguments: list[object], pictures: list[Path]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "int8").symlink_to(cache_folder("int8"), target_is_directory=True)
        log = Path(scratch, "log.txt")
        subprocess.run(
            [sys.executable, "-c", _WATCHED, str(log), *map(str, arguments)],
            env={**os.environ, "GNBIAS_CACHE": scratch},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        lines = Counter(log.read_text().splitlines())
    [seconds] = (float(line.split()[1]) for line in lines if line.startswith("seconds "))
    counts = [lines[str(each)] for each in pictures]
    return {
        "seconds": seconds,
        "pictures_opened": sum(count > 0 for count in counts),
        "opened_twice": sum(count > 1 for count in counts),
        "passes": {line[5:]: count for line, count in lines.items() if line.startswith("pass ")},
    }


def main() -> None:
    results, images, *rest = sys.argv[1:]
    finder = PictureFinder.read(Source(path=Path(results), images=Path(images)))
    captions = finder.captions.captions
    chosen = sorted(filter(finder.is_there, captions), key=stable_sort_key)
    chosen = chosen[: int(rest[0]) if rest else 1000]
    pictures = [finder.file(each) for each in chosen]
    Corrector(ModelFolder()).warm_up()  # makes the 8-bit copies if need be, and reads the weights
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        sample, out = Path(scratch, "sample.json"), Path(scratch, "corrected.json")
        sample.write_text(json.dumps([{"image_id": n, "caption": captions[n][0]} for n in chosen]))
        captioning, runs = pool.submit(timed, ["caption", *pictures], pictures), list[Any]()
        while not (runs and captioning.done()):
            runs.append(timed(["correct", sample, "--images", images, "--out", out], pictures))
    # The last one ended alone, which is quicker.
    times = [each["seconds"] for each in runs[:-1] or runs]
    ours, other = {**runs[0], "seconds": mean(times), "runs": times}, captioning.result()
    speed_up = other["seconds"] / ours["seconds"]
    report({"captions": len(chosen), "correct": ours, "caption": other, "speed_up": speed_up})


if __name__ == "__main__":
    main()
