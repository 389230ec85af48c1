"""Corrupt training labels, repair them through a review with simulated votes, and retrain.

    python -m benchmarks.repair COCO_DIR

A share of the women become men in all their captions. The queue is the classifier's doubts alone.
Simulated reviewers each give the uncorrupted captions' label, or one time in ten a random one.
The test split is untouched, and only scores.
"""

import argparse
import json
import random
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

from benchmarks.harness import report
from gnbias.base.labels import Answer, Label
from gnbias.data.captions.reading import read_dataset
from gnbias.data.ids import ImageId
from gnbias.data.labels.export import read_export
from gnbias.data.source import Source
from gnbias.models.folder import ModelFolder
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.leases import hand_out
from gnbias.review.loading import load_for_review
from gnbias.review.reviewers import by_name
from gnbias.review.votes import Vote, cast_votes
from gnbias.training.examples import training_examples
from gnbias.training.recipe import read_recipe
from gnbias.training.retrain import retrain_into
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


def simulate_review(database: Database, truth: dict[ImageId, Label], chance: random.Random) -> None:
    for number in range(4):  # the fourth is asked only where the others disagree
        reviewer = by_name(database, f"simulated {number}")
        while items := hand_out(database, reviewer, count=32).items:
            labels = (
                chance.choice(list(Label))
                if chance.random() < _CARELESS_SHARE
                else truth[each.image_id]
                for each in items
            )
            votes = [
                Vote(token=uuid4().hex, item=item.id, image=item.image, answer=Answer(label))
                for item, label in zip(items, labels, strict=True)
            ]
            cast_votes(database, reviewer, votes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    coco, chance, recipe = (
        parser.parse_args().coco.resolve(),
        random.Random(0),
        read_recipe("shipped"),
    )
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
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy = corrupted_copy(coco, corrupted, folder / "coco")
        with closing(Database(folder / "db")) as database:
            load_for_review(database, read_dataset(copy), {"reasons": []}, scoring=recipe)
            simulate_review(database, truth, chance)
            reviewed = export_study(database, folder / "export").labels
        (folder / "true.csv").write_text(
            "image_id,label\n" + "".join(f"{n},female\n" for n in corrupted)
        )
        runs = {
            name: retrain_into(
                folder / f"{name} models",
                Source(path=copy),
                read_export(labels),
                base=ModelFolder(),
                recipe=recipe,
                classifier_only=True,
            )
            for name, labels in (
                ("reviewed", folder / "export"),
                ("all_restored", folder / "true.csv"),
            )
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
    main()
