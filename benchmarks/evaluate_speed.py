"""The full report for one system, against pycocoevalcap's plain scorers on the same file.

    python -m benchmarks.evaluate_speed RESULTS REFERENCES [more options of gnbias evaluate]

Both are timed as whole processes. Ours scores twice, gendered and neutralised, and draws its plots.
"""

import subprocess
import sys
import tempfile
import time

from benchmarks.harness import GNBIAS, report

_RUNS = 2
_PLAIN = """
import sys
from pycocotools.coco import COCO
from pycocoevalcap.eval import Bleu, Cider, Meteor, PTBTokenizer, Rouge
references = COCO(sys.argv[2])
results = references.loadRes(sys.argv[1])
wanted, given = (
    PTBTokenizer().tokenize({n: each.imgToAnns[n] for n in results.getImgIds()})
    for each in (references, results)
)
for scorer in (Bleu(4), Meteor(), Rouge(), Cider()):
    scorer.compute_score(wanted, given)
"""


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    results, references, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        outputs = ["--html", f"{scratch}/report.html", "--tables", scratch]
        commands = (
            [sys.executable, "-c", _PLAIN, results, references],
            [*GNBIAS, "evaluate", results, "--references", references, *options, *outputs],
        )
        runs = [list(map(seconds, commands)) for _ in range(_RUNS)]
    plain, ours = map(min, zip(*runs, strict=True))
    report({"plain_seconds": plain, "report_seconds": ours, "ratio": ours / plain})


if __name__ == "__main__":
    main()
