"""From a COCO folder, and perhaps an export, to a new model folder."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gnbias.base.export import Export
from gnbias.base.outputs import require_unused
from gnbias.coco.dataset import Dataset
from gnbias.models.devices import processes
from gnbias.models.folder import ModelFolder, Part, Trained, write_model_folder
from gnbias.reports.tables import Report
from gnbias.reports.writing import write_html
from gnbias.training.captioner import CaptionerTraining
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.recipe import Recipe
from gnbias.words.lexicon import Lexicon
from gnbias.workflows.curves import curves_section


def train_into(
    out: Path,
    dataset: Dataset,
    recipe: Recipe,
    parts: Collection[Part],
    *,
    base: ModelFolder,
    export: Export | None = None,
    lexicon: Lexicon | None = None,
) -> ModelFolder:
    """Train `parts`, and take the rest from `base`. The folder has its captioners' lexicon."""
    require_unused(out)
    reading, kept, manifest = lexicon or base.lexicon(), base.lexicon(), base.manifest
    trained: dict[Part, Trained[Any]] = {}
    checkpoints = []
    if Part.CLASSIFIER in parts:  # first, as it is the likelier to lack examples
        people = ClassifierTraining.of(dataset, recipe.classifier, lexicon=reading, export=export)
        trained[Part.CLASSIFIER] = people.train(recipe.seed)
        checkpoints.append(people.checkpoints)
    if captioners := [part for part in parts if part is not Part.CLASSIFIER]:
        training = CaptionerTraining(
            dataset, recipe.captioner, seed=recipe.seed, lexicon=reading, export=export
        )
        trained |= {part: training.train(part) for part in captioners}
        kept, manifest = reading, manifest.model_copy(update={"style": recipe.captioner.style})
        checkpoints.append(training.checkpoints)
    folder = write_once(out, trained, manifest=manifest, lexicon=kept, rest_from=base)
    if processes().is_main_process:
        write_html(
            Report(out.resolve().name, [], [curves_section(folder, parts)]), out / "report.html"
        )
    for each in checkpoints:
        each.forget()
    return folder


def write_once(out: Path, trained: Mapping[Part, Trained[Any]], **contents: Any) -> ModelFolder:
    """Of several processes, which all hold the same weights, the first writes the folder."""
    team = processes()
    with team.main_process_first():
        return (
            write_model_folder(out, trained, **contents)
            if team.is_main_process
            else ModelFolder(out)
        )
