"""What 8 bits and a smaller picture for the detector cost, against float32 at 800 px.

    python -m benchmarks.shortcut_loss COCO_DIR LABELS [--images N]

It captions test pictures that LABELS has a label for. Both ways keep their outputs in the feature
cache, so an interrupted run goes on.
"""

import argparse
import os
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

from benchmarks.harness import report
from gnbias.base.digests import stable_sort_key
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.correction.pipeline import Pipeline
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.sheets import read_label_sheet
from gnbias.data.pictures.images import open_image
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.gender import hits
from gnbias.evaluation.quality import cider_by_image
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.cache import DiskCache
from gnbias.models.detector import Detector
from gnbias.models.folder import ModelFolder
from gnbias.models.int8 import FLOAT32
from gnbias.reports.intervals import paired_difference
from gnbias.words.caption_labels import caption_gender


def float32() -> AbstractContextManager[Any]:
    return mock.patch.dict(os.environ, {FLOAT32: "1"})


def plain_corrector(folder: ModelFolder) -> Corrector:
    corrector = Corrector(folder)
    corrector.detector = Detector(folder.manifest.detector.model_copy(update={"short_side": 800}))
    return corrector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--images", type=int, default=500)
    options = parser.parse_args()
    test, cache = read_dataset(options.coco).require_split("test"), DiskCache()
    labels = {
        image_id: row.answer.label
        for row in read_label_sheet(options.labels)
        if (image_id := test.index.find(row.image_id)) and row.answer.label
    }
    images = [test.images[n] for n in sorted(labels, key=stable_sort_key)[: options.images]]
    ours, plain = Pipeline(ModelFolder()), Pipeline(ModelFolder())
    plain.corrector = plain_corrector(plain.folder)
    quick, exact = list[str](), list[str]()
    for image in track(images, "Captioning"):
        picture = open_image(image.path)
        quick.append(ours(picture, at_least=0, memory=cache).final)
        with float32():
            exact.append(plain(picture, at_least=0, memory=cache).final)

    references = [plain_tokenize(image.captions) for image in images]
    cider = [cider_by_image(plain_tokenize(each), references) for each in (quick, exact)]
    gaps = {"cider": (len(images), mean_of([a - b for a, b in zip(*cider, strict=True)]))}
    for rate in ("right", "wrong", "indeterminate_gendered"):
        truth = [labels[image.id] for image in images]
        both = [hits(rate, truth, list(map(caption_gender, each))) for each in (quick, exact)]
        gaps[rate] = len(both[0]), paired_difference([a - b for a, b in zip(*both, strict=True)])
    report(
        {
            "images": len(images),
            "same_captions": fmean(map(str.__eq__, quick, exact)),
            "less_plain": {name: {"n": n, **asdict(gap)} for name, (n, gap) in gaps.items() if gap},
        }
    )


if __name__ == "__main__":
    main()
