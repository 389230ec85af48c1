"""SPICE, from pycocoevalcap's jar and the CoreNLP jars that the user supplies.

pycocoevalcap's wrapper would download them over plain HTTP, and write into site-packages.
"""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.spice import spice

from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json
from gnbias.evaluation.java import JavaError, run_java
from gnbias.evaluation.quality import Case

_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
_MAIN_CLASS = "edu.anu.spice.SpiceScorer"
_START_SECONDS = 600
_SECONDS_A_CASE = 2


def require_spice(folder: Path) -> None:
    for name in _JARS:
        if not (folder / name).is_file():
            raise InputError(f"{folder}: SPICE needs {name} in this folder")


def spice_by_case(cases: Sequence[Case], folder: Path) -> dict[Case, float]:
    own = Path(spice.__file__).parent
    jars = [own / spice.SPICE_JAR, own / "lib" / "*", *(folder.resolve() / name for name in _JARS)]
    distinct = list(dict.fromkeys(cases))
    with tempfile.TemporaryDirectory() as scratch:
        asked, scored = Path(scratch, "in.json"), Path(scratch, "out.json")
        entries = [
            {"image_id": n, "test": c.caption, "refs": c.references} for n, c in enumerate(distinct)
        ]
        write_json(asked, entries)
        java = ["-Xmx8G", "-cp", os.pathsep.join(map(str, jars)), _MAIN_CLASS]
        seconds = _START_SECONDS + _SECONDS_A_CASE * len(distinct)
        run_java([*java, asked, "-out", scored, "-silent"], seconds=seconds)
        if not scored.is_file():
            raise JavaError("it wrote no scores")
        return {
            distinct[int(each["image_id"])]: float(each["scores"]["All"]["f"] or 0)
            for each in read_json(scored)
        }
