"""Which step leaves a man or a woman without a gender in the final caption, by skin tone.

    python -m benchmarks.neutral_captions COCO_DIR LABELS

The people are those of the test pictures whom annotators, seeing only the picture, gave a gender
and a skin tone.
"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from benchmarks.harness import report
from benchmarks.picture_labels import SKIN, labels_of
from gnbias.base.labels import GENDERS, Reason
from gnbias.base.progress import track
from gnbias.correction.comparison import Comparison, compare
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.attributes import read_attributes
from gnbias.data.sample import Sample
from gnbias.models.cache import DiskCache
from gnbias.reports.intervals import difference, share_of
from gnbias.words.referents import referents

STEPS = ("no_word", "group", "detector", "classifier", "linker")
_STEP_OF = {
    Reason.NOBODY: "detector",
    Reason.NO_FACE: "classifier",
    Reason.UNCLEAR: "classifier",
    Reason.TOO_SMALL: "classifier",
    Reason.UNSURE_LINK: "linker",
}


def step_without_gender(made: Comparison) -> str | None:
    """The first of `STEPS` that rules a gender out. None if the caption has one."""
    if any(each.label in GENDERS for each in made.referents):
        return None
    pairs = zip(referents(made.neutral), made.referents, strict=True)
    if not (usable := [(said, judged) for said, judged in pairs if said.can_be_gendered]):
        return "no_word"
    alone = [judged for said, judged in usable if said.count == 1]
    return _STEP_OF.get(alone[0].reason, "linker") if alone else "group"


def main(coco: Path, sheet: Path) -> None:
    test = read_dataset(coco).require_split("test")
    labels, cache = labels_of(sheet, test), DiskCache()
    counts = {skin: Counter[str | None]() for skin in ("Dark", "Light")}
    skins = read_attributes(sheet, [SKIN], test.index).values[SKIN]
    people = [(n, skin) for (n, _), skin in skins.items() if labels.get(n) in GENDERS]
    for image_id, skin in track([each for each in people if each[1] in counts], "Captioning"):
        picture = Sample(image_id, test.images[image_id].path, ())
        [made] = compare([picture], at_least=0, cache=cache)
        counts[skin][step_without_gender(made)] += 1

    def row(*steps: str) -> dict[str, Any]:
        found = {skin: sum(each[step] for step in steps) for skin, each in counts.items()}
        dark, light = filter(None, (share_of(found[n], each.total()) for n, each in counts.items()))
        return {**found, "gap": asdict(difference(dark, light))}

    totals = {skin: each.total() for skin, each in counts.items()}
    report({"people": totals, "steps": {step: row(step) for step in STEPS}, "all": row(*STEPS)})


if __name__ == "__main__":
    typer.run(main)
