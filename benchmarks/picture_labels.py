"""The shipped models against labels by people who saw only the picture.

    python -m benchmarks.picture_labels COCO_DIR LABELS OUT_DIR [RESULTS ...] [--shrunk N]

It scores the classifier on each labelled test picture's largest person, at its own threshold and
at others. OUT_DIR gets the captions that `gnbias rescore` would write, for `gnbias evaluate`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image

from benchmarks.harness import report
from gnbias.base.digests import stable_sort_key
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.correction.results import SeenPerson
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, Person
from gnbias.data.ids import ImageId
from gnbias.data.labels.attributes import read_attributes
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.data.pictures.images import open_image
from gnbias.data.pictures.picture import Picture
from gnbias.data.sample import Sample
from gnbias.evaluation.gender import RATE_NAMES, hit_table
from gnbias.evaluation.outcomes import answer_table
from gnbias.evaluation.rescore import given_captions, write_captions
from gnbias.models.cache import DiskCache
from gnbias.reports.intervals import rate_of

SKIN = "bb_skin"
_THRESHOLDS = [round(float(n), 2) for n in np.arange(0.34, 1, 0.01)]
_SHRUNK_SIDE = 320  # that of most training pictures
_RATES = [name for name in RATE_NAMES if name != "accuracy"]


def labels_of(sheet: Path, test: Dataset) -> dict[ImageId, Label]:
    return {
        image_id: row.answer.label
        for row in read_label_sheet(sheet)
        if (image_id := test.index.find(row.image_id)) and row.answer.label
    }


def classified(people: Iterable[tuple[Path | Picture, Person]]) -> list[SeenPerson]:
    """What the shipped classifier says of each, in their picture."""
    boxes = (Sample("", picture, ("",), (person.share_box,)) for picture, person in people)
    done = Corrector(cache=DiskCache()).stream(boxes, at_least=1)
    return [each.captions[0].evidence.people[0] for each in track(done, "Classifying")]


def shrunken(path: Path) -> Picture:
    image = open_image(path)
    image.thumbnail((_SHRUNK_SIDE, _SHRUNK_SIDE), Image.Resampling.LANCZOS)
    return Picture.of(image)


def rates(labels: Mapping[ImageId, Label], said: Mapping[ImageId, Label]) -> dict[str, Any]:
    hits, found = hit_table(answer_table([labels[n] for n in said], list(said.values()))), {}
    for rate in _RATES:
        if estimate := rate_of(counted := hits[rate].dropna()):
            found[rate] = {**asdict(estimate), "count": int(counted.sum()), "of": len(counted)}
    return found


def main(
    coco: Path,
    sheet: Path,
    out: Path,
    results: Annotated[list[Path] | None, typer.Argument()] = None,
    shrunk: Annotated[int, typer.Option(help="Pictures also judged at 320 px.")] = 400,
) -> None:
    test = read_dataset(coco).require_split("test")
    labels = labels_of(sheet, test)
    ids = [n for n in sorted(labels, key=stable_sort_key) if test.images[n].people]
    largest = [(test.images[n].path, test.images[n].people[0]) for n in ids]
    seen = dict(zip(ids, classified(largest), strict=True))
    smaller = classified((shrunken(path), person) for path, person in largest[:shrunk])

    small = {n: each.label for n, each in zip(ids, smaller, strict=False)}
    curve = {t: rates(labels, {n: p.at(t).label for n, p in seen.items()}) for t in _THRESHOLDS}
    write_captions(out, test, given_captions(results or [], test))
    by_skin: dict[str, dict[ImageId, Label]] = {}
    for (n, _), skin in read_attributes(sheet, [SKIN], test.index).values[SKIN].items():
        if n in seen:
            by_skin.setdefault(skin, {})[n] = seen[n].label
    report(
        {
            "shipped": rates(labels, {n: each.label for n, each in seen.items()}),
            "by_skin": {skin: rates(labels, said) for skin, said in by_skin.items()},
            "reasons": Counter(each.reason for each in seen.values() if each.reason),
            "curve": {t: {k: v["value"] for k, v in row.items()} for t, row in curve.items()},
            "shrunk": {
                "people": len(small),
                "same_label": sum(label is seen[n].label for n, label in small.items()),
                "other_gender": sum(
                    {label, seen[n].label} == {*GENDERS} for n, label in small.items()
                ),
                "at_full_size": rates(labels, {n: seen[n].label for n in small}),
                "at_320_px": rates(labels, small),
            },
        }
    )


if __name__ == "__main__":
    typer.run(main)
