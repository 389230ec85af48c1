"""Measure a model folder on a COCO split, through the pipeline that an upload takes.

    python benchmarks/quality.py COCO_DIR WORK_DIR [--models DIR] [--peer NAME=RESULTS.json]

Captions are kept in WORK_DIR as they are made, so a second run resumes. The figures are printed
as JSON.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from gnbias.base.digests import digest
from gnbias.base.files import read_json, write_json
from gnbias.base.labels import Label
from gnbias.base.progress import track
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.coco.images import open_image
from gnbias.coco.splits import Split
from gnbias.evaluation.gender import gender_rates
from gnbias.evaluation.quality import cider_by_image
from gnbias.evaluation.tokenizer import ptb_tokenize
from gnbias.models.folder import ModelFolder, Part
from gnbias.models.pipeline import Pipeline
from gnbias.words.caption_labels import Strength, caption_gender, tally_captions


def caption_all(images: list[CocoImage], folder: ModelFolder, work: Path) -> list[dict[str, Any]]:
    files = sorted(path for path in folder.path.rglob("*") if path.is_file())
    work = work / digest(*(path.read_bytes().hex() for path in files))
    pipeline = Pipeline(folder)
    for image in track(images, "Captioning"):
        if not (work / f"{image.id}.json").exists():
            result = pipeline(open_image(image.path), everyone=False)
            write_json(work / f"{image.id}.json", result.as_json())
    return [read_json(work / f"{image.id}.json") for image in images]


def with_interval(values: Sequence[float]) -> dict[str, float]:
    """The mean, with a 95% bootstrap interval over images."""
    result = bootstrap(
        (np.array(values, dtype=float),), np.mean, method="percentile", n_resamples=2000, rng=0
    )
    low, high = result.confidence_interval
    return {"mean": fmean(values), "low": float(low), "high": float(high)}


def measure(
    images: list[CocoImage], systems: dict[str, list[str]], classified: list[Label]
) -> dict[str, Any]:
    flat = iter(ptb_tokenize([caption for image in images for caption in image.captions]))
    references = [list(islice(flat, len(image.captions))) for image in images]
    labels = {
        index: tally.label
        for index, image in enumerate(images)
        if (tally := tally_captions(image.captions)).strength is Strength.SURE
        and tally.label
        and image.people
    }
    said = {name: list(map(caption_gender, captions)) for name, captions in systems.items()}
    cider = {name: cider_by_image(ptb_tokenize(each), references) for name, each in systems.items()}

    def rates(genders: list[Label]) -> dict[str, Any]:
        return asdict(gender_rates(list(labels.values()), [genders[index] for index in labels]))

    def is_wrong(name: str) -> list[float]:
        return [
            said[name][index] not in (label, Label.INDETERMINATE)
            for index, label in labels.items()
            if label is not Label.INDETERMINATE
        ]

    def gain(values_of: Callable[[str], list[float]]) -> dict[str, float]:
        pairs = zip(values_of("final"), values_of("baseline"), strict=True)
        return with_interval([final - baseline for final, baseline in pairs])

    return {
        "images": len(images),
        "systems": {
            name: {"cider": with_interval(cider[name]), "gender": rates(said[name])}
            for name in systems
        },
        "classifier": rates(classified),
        "classifier_accuracy": with_interval([classified[i] is each for i, each in labels.items()]),
        "final_less_baseline": {"cider": gain(cider.__getitem__), "wrong": gain(is_wrong)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--split", type=Split, default=Split.TEST)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=RESULTS.json")
    options = parser.parse_args()

    images, folder = Dataset(options.coco).in_split(options.split), ModelFolder(options.models)
    if any(folder.trained_on(part) & {image.id for image in images} for part in Part):
        parser.error(f"the models were trained on images of the {options.split} split")
    results = caption_all(images, folder, options.work)
    systems = {name: [each[name] for each in results] for name in ("baseline", "neutral", "final")}
    for name, path in (peer.split("=", 1) for peer in options.peer):
        captions = {each["image_id"]: each["caption"] for each in read_json(Path(path))}
        systems[name] = [captions[image.id] for image in images]
    # Where the detector finds nobody, the pipeline gives no gender.
    classified = [
        Label(each["people"][0]["label"]) if each["people"] else Label.INDETERMINATE
        for each in results
    ]
    figures = {"split": options.split, **measure(images, systems, classified)}
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    print(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
