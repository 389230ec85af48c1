"""The shipped models against labels by people who saw only the picture.

    python -m benchmarks.picture_labels COCO_DIR LABELS OUT_DIR [RESULTS ...] [--shrunk N]

It scores the classifier on each labelled test picture's largest person, and cross-fits its
threshold: each half of the pictures is judged at the threshold that the other half gives. OUT_DIR
gets the captions that `gnbias rescore` would write with those thresholds, for `gnbias evaluate`.
"""

import argparse
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import report
from gnbias.base.digests import stable_sort_key
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.correction.results import SeenPerson
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.ids import ImageId
from gnbias.data.labels.attributes import read_attributes
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.data.pictures.images import open_image
from gnbias.evaluation.gender import RATE_NAMES, hits
from gnbias.evaluation.rescore import given_captions, half, write_captions
from gnbias.models.cache import DiskCache
from gnbias.models.folder import ModelFolder
from gnbias.reports.intervals import rate_of

SKIN = "bb_skin"
_RIGHT_WANTED = 0.85
_THRESHOLDS = [round(float(n), 2) for n in np.arange(0.34, 1, 0.01)]
_SHRUNK_SIDE = 320  # that of most training pictures
_RATES = [name for name in RATE_NAMES if name != "accuracy"]


def labels_of(sheet: Path, test: Dataset) -> dict[ImageId, Label]:
    return {
        image_id: row.answer.label
        for row in read_label_sheet(sheet)
        if (image_id := test.index.find(row.image_id)) and row.answer.label
    }


def largest_person(
    corrector: Corrector, image: DatasetImage, picture: Image.Image, cache: DiskCache
) -> SeenPerson:
    boxes = [each.share_box for each in image.people]
    return corrector.scene(picture, share_boxes=boxes, cache=cache).people([0])[0]


def rates(labels: Mapping[ImageId, Label], said: Mapping[ImageId, Label]) -> dict[str, Any]:
    truth, found = [labels[n] for n in said], {}
    for rate in _RATES:
        counted = hits(rate, truth, list(said.values()))
        if estimate := rate_of(counted):
            found[rate] = {**asdict(estimate), "count": int(sum(counted)), "of": len(counted)}
    return found


def threshold_for(labels: Mapping[ImageId, Label], seen: Mapping[ImageId, SeenPerson]) -> float:
    """The highest at which enough of the men and women are still told rightly."""
    told = [n for n in seen if labels[n] in GENDERS]
    right = {t: fmean(seen[n].at(t).label is labels[n] for n in told) for t in _THRESHOLDS}
    return max((t for t in right if right[t] >= _RIGHT_WANTED), default=_THRESHOLDS[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("coco", "labels", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("results", type=Path, nargs="*")
    parser.add_argument("--shrunk", type=int, default=400, help="pictures also judged at 320 px")
    options = parser.parse_args()
    test, corrector = read_dataset(options.coco).require_split("test"), Corrector(ModelFolder())
    labels = labels_of(options.labels, test)
    images = [test.images[n] for n in sorted(labels, key=stable_sort_key) if test.images[n].people]
    seen: dict[ImageId, SeenPerson] = {}
    shrunk: dict[ImageId, SeenPerson] = {}
    cache = DiskCache()
    for image in track(images, "Classifying"):
        picture = open_image(image.path)
        seen[image.id] = largest_person(corrector, image, picture, cache)
        if len(shrunk) < options.shrunk:
            picture.thumbnail((_SHRUNK_SIDE, _SHRUNK_SIDE), Image.Resampling.LANCZOS)
            shrunk[image.id] = largest_person(corrector, image, picture, cache)

    # The half that a threshold is for is not the half that it is chosen on.
    thresholds = [
        threshold_for(labels, {n: p for n, p in seen.items() if half(n) != h}) for h in (0, 1)
    ]
    judged = {n: each.at(thresholds[half(n)]) for n, each in seen.items()}
    small = {n: each.at(thresholds[half(n)]).label for n, each in shrunk.items()}
    curve = {t: rates(labels, {n: p.at(t).label for n, p in seen.items()}) for t in _THRESHOLDS}
    write_captions(options.out, test, given_captions(options.results, test), thresholds)
    by_skin: dict[str, dict[ImageId, Label]] = {}
    for (n, _), skin in read_attributes(options.labels, [SKIN], test.index).values[SKIN].items():
        if n in judged:
            by_skin.setdefault(skin, {})[n] = judged[n].label
    report(
        {
            "thresholds": thresholds,
            "mean_threshold": fmean(thresholds),
            "cross_fitted": rates(labels, {n: each.label for n, each in judged.items()}),
            "by_skin": {skin: rates(labels, said) for skin, said in by_skin.items()},
            "reasons": Counter(each.reason for each in judged.values() if each.reason),
            "curve": {t: {k: v["value"] for k, v in row.items()} for t, row in curve.items()},
            "shrunk": {
                "people": len(small),
                "same_label": sum(label is judged[n].label for n, label in small.items()),
                "other_gender": sum(
                    {label, judged[n].label} == {*GENDERS} for n, label in small.items()
                ),
                "at_full_size": rates(labels, {n: judged[n].label for n in small}),
                "at_320_px": rates(labels, small),
            },
        }
    )


if __name__ == "__main__":
    main()
