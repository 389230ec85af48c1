"""Corrupt training labels, repair them through a review with simulated votes, and retrain.

    python -m benchmarks.repair COCO_DIR

A share of the women become men in all their captions. The queue is the classifier's doubts alone.
Simulated reviewers each give the uncorrupted captions' label, or one time in ten a random one.
The test split is untouched, and only scores.
"""

import json
import random
import tempfile
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import typer

from benchmarks.harness import report
from benchmarks.refining import simulate_votes
from gnbias.base.labels import Answer, Label
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import DatasetImage
from gnbias.data.ids import ImageId
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.loading import load_for_review
from gnbias.training.classifier import contradicted_images
from gnbias.training.examples import training_examples
from gnbias.training.recipe import read_recipe
from gnbias.training.retrain import run_retraining
from gnbias.training.settings import RetrainingSettings
from gnbias.words.lexicon import Lexicon
from gnbias.words.regender import regender

_CORRUPTED_SHARE = 0.4
_CARELESS_SHARE = 0.1
_RATES = ("accuracy", "right", "wrong", "women_called_men", "men_called_women")


def corrupted_copy(coco: Path, image_ids: set[ImageId], out: Path) -> Path:
    (out / "annotations").mkdir(parents=True)
    for path in [*coco.iterdir(), *(coco / "annotations").iterdir()]:
        target = out / path.relative_to(coco)
        if path.name.startswith("captions_train"):
            content = json.loads(path.read_text(encoding="utf-8"))
            for each in content["annotations"]:
                if str(each["image_id"]) in image_ids:
                    each["caption"] = regender(each["caption"], Label.MALE)
            target.write_text(json.dumps(content), encoding="utf-8")
        elif not target.exists():
            target.symlink_to(path)
    return out


def main(coco: Path) -> None:
    coco, chance, recipe = coco.resolve(), random.Random(0), read_recipe("shipped")
    limits = recipe.classifier
    examples = training_examples(
        read_dataset(coco),
        lexicon=Lexicon.read(),
        export=None,
        max_weak=limits.max_weak,
        max_sure=limits.max_sure,
    )
    truth = {each.image.id: each.label for each in examples}
    women = [image_id for image_id, label in truth.items() if label is Label.FEMALE]
    corrupted = set(chance.sample(women, round(_CORRUPTED_SHARE * len(women))))

    def vote(image: DatasetImage) -> Answer:
        is_careless = chance.random() < _CARELESS_SHARE
        return Answer(chance.choice(list(Label)) if is_careless else truth[image.id])

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy = read_dataset(corrupted_copy(coco, corrupted, folder / "coco"))
        doubts = partial(contradicted_images, recipe=recipe, lexicon=Lexicon.read())
        with closing(Database(folder / "db")) as database:
            load_for_review(database, copy, {"reasons": []}, classifier=doubts)
            for number in range(4):  # the fourth is asked only where the others disagree
                simulate_votes(database, copy, vote, number)
            reviewed = export_study(database, folder / "export").labels
        (folder / "true.csv").write_text(
            "image_id,label\n" + "".join(f"{n},female\n" for n in corrupted)
        )
        given = {"data": copy.source.path, "recipe": recipe, "classifier_only": True}
        runs = {
            name: run_retraining(
                RetrainingSettings.of({"export": folder / labels, "out": folder / name, **given})
            )
            for name, labels in (("reviewed", "export"), ("all_restored", "true.csv"))
        }
    report(
        {
            "training_people": len(truth),
            "corrupted": len(corrupted),
            "queued": len(reviewed),
            "corrupted_and_repaired": sum(
                row.image_id in corrupted and row.label == "female" for row in reviewed
            ),
            **{
                name: {rate: asdict(run.classifier["all"][rate]) for rate in _RATES}
                for name, run in runs.items()
            },
        }
    )


if __name__ == "__main__":
    typer.run(main)
