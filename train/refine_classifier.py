"""The second step of the shipped classifier: refine it on model_labels.csv.

    python train/refine_classifier.py COCO_DIR MODELS OUT

MODELS is a model folder that shipped.toml trained, and OUT gets a copy with the new classifier.
The labels are of training people, and are model-labelled: a vision-language model saw each crop
alone, and said whether it shows a gender. Captions cannot teach that, since their writers guess.
Hard cases were drawn more often, so `stands_for` says how many pictures' largest people each counts
as when it is scored.
"""

import csv
import shutil
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import typer

from gnbias.base.labels import Label
from gnbias.base.outputs import write_json
from gnbias.data.captions.reading import read_dataset
from gnbias.evaluation.gender import rates_of
from gnbias.evaluation.outcomes import answer_table
from gnbias.models.classifier import FACE, CropClassifier, labels_at
from gnbias.models.folder import ModelFolder, Part
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.examples import Example, LabelSource
from gnbias.training.recipe import ClassifierRecipe

_LABELS = Path(__file__).with_name("model_labels.csv")
# The weight of "can't tell" is the highest at which enough men and women are still told rightly.
_WEIGHTS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1)
_RIGHT_WANTED = 0.85


def main(coco: Path, models: Path, out: Path) -> None:
    images, run = read_dataset(coco).images, ModelFolder(models).run(Part.CLASSIFIER)
    start, recipe = CropClassifier.load(models / Part.CLASSIFIER), run["recipe"]
    examples, counts = [], {}
    for row in csv.DictReader(_LABELS.read_text(encoding="utf-8").splitlines()):
        image = images[row["image_id"]]
        person = image.people[int(row["size_rank"]) - 1]
        examples.append(Example(image, person, Label(row["label"]), LabelSource.REVIEWED))
        counts[examples[-1]] = int(row["stands_for"])

    for weight in _WEIGHTS:
        weights = {**recipe["class_weights"], Label.INDETERMINATE: weight}
        changed = ClassifierRecipe.checked({**recipe, "class_weights": weights}, models)
        training = ClassifierTraining(examples, changed, start=start)
        chances = training.out_of_fold(run["seed"])[:, :FACE].softmax(-1)
        said = labels_at(chances, start.settings.threshold)
        table = answer_table([each.label for each in training.examples], said)
        rates = rates_of(table.loc[table.index.repeat([counts[n] for n in training.examples])])
        typer.echo(f"{weight}: {rates.right:.1%} right, {rates.indeterminate_gendered:.1%} guessed")
        if rates.right and rates.right >= _RIGHT_WANTED:
            break

    folder = shutil.copytree(models, out) / Part.CLASSIFIER
    training.train(run["seed"]).model.save(folder)
    summary = (
        f"The classifier learned from what was written of people, and then from {len(examples):,} "
        f"model-labelled crops. It gives a gender only at {start.settings.threshold:.0%} or more."
    )
    refining = {
        "model_labelled": Counter(each.label for each in examples),
        "class_weights": weights,
        "cross_validation": asdict(rates),
    }
    write_json(folder / "run.json", {**run, "summary": summary, "refined": True, "then": refining})


if __name__ == "__main__":
    typer.run(main)
