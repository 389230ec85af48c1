"""The memory that training a captioner takes, by the shipped recipe, at full COCO's size. Linux.

    python -m benchmarks.training_memory CAPTIONS

The folder is made up, with train2017's counts. The encoder is loaded but a constant stands in for
its features, and each stage stops after some steps: neither changes what is held.
"""

import json
import multiprocessing
import os
import random
import tempfile
import threading
import time
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import typer
from PIL import Image

from benchmarks.audit_speed import write_captions
from benchmarks.harness import report

_IMAGES, _OBJECTS, _PERSON_SHARE, _OUTLINE_POINTS = 118_287, 860_001, 0.305, 28
_STEPS = 10


def write_folder(captions: Path, root: Path) -> None:
    (root / "annotations").mkdir(parents=True)
    (root / "train2017").mkdir()
    write_captions(captions, 5 * _IMAGES, root / "annotations/captions_train2017.json")
    Image.new("RGB", (8, 8)).save(root / "picture.jpg")
    picture = (root / "picture.jpg").read_bytes()
    for n in range(_IMAGES):
        # Equal files would share features.
        (root / f"train2017/{n:012d}.jpg").write_bytes(picture + b"%d" % n)
    chance = random.Random(0)
    outline = [round(chance.uniform(100, 140), 2) for _ in range(2 * _OUTLINE_POINTS)]
    shape = {"bbox": [100.5, 100.5, 40.5, 40.5], "segmentation": [outline], "area": 800.5}
    content = {
        "images": [{"id": n, "width": 640, "height": 480} for n in range(_IMAGES)],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}],
        "annotations": [
            {
                "id": n,
                "image_id": n % _IMAGES,
                "category_id": 1 + (chance.random() > _PERSON_SHARE),
                **shape,
            }
            for n in range(_OBJECTS)
        ],
    }
    (root / "annotations/instances_train2017.json").write_text(json.dumps(content))


def held_gigabytes() -> float:
    """Without mapped files, whose pages the system takes back when it needs them."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 2**20


def train(root: Path) -> dict[str, float]:
    from gnbias.data.captions.reading import read_dataset
    from gnbias.data.pictures.picture import Picture
    from gnbias.models.encoder import Encoder
    from gnbias.models.folder import Part
    from gnbias.training.captioner import CaptionerTraining
    from gnbias.training.recipe import read_recipe
    from gnbias.words.lexicon import Lexicon

    seen: list[float] = []

    def watch() -> None:
        while True:
            seen.append(held_gigabytes())
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    recipe = read_recipe("shipped").captioner
    features = Encoder(recipe.encoder)([Picture.of(root / "picture.jpg")])
    with (
        patch.object(Encoder, "__call__", lambda _, pictures: features * len(pictures)),
        patch("gnbias.training.loop.track", lambda steps, *_, **__: islice(steps, _STEPS)),
    ):
        training = CaptionerTraining(read_dataset(root), recipe, seed=0, lexicon=Lexicon.read())
        training.train(Part.BASELINE)
    mapped = sum(each.nbytes for each in training.training.rows)
    return {"peak_gigabytes": max(seen), "mapped_gigabytes": mapped / 2**30}


def main(captions: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GNBIAS_CACHE"] = str(Path(scratch, "cache"))
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
            fresh.apply(write_folder, (captions, Path(scratch, "coco")))
            report({"images": _IMAGES, **fresh.apply(train, (Path(scratch, "coco"),))})


if __name__ == "__main__":
    typer.run(main)
