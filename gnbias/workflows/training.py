"""From a COCO folder, and perhaps an export, to a new model folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gnbias.base.export import Export, read_export
from gnbias.base.files import require_unused
from gnbias.coco.dataset import Dataset
from gnbias.models.devices import processes
from gnbias.models.folder import ModelFolder, Part, Trained, write_model_folder
from gnbias.training.captioner import CaptionerTraining
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.recipe import Recipe
from gnbias.words.lexicon import Lexicon


def train_captioners_into(
    out: Path,
    coco: Path,
    recipe: Recipe,
    *,
    base: ModelFolder,
    labels: Path | None = None,
    lexicon: Lexicon | None = None,
) -> ModelFolder:
    """Train both captioners, since comparing them is fair only if they were trained alike."""
    dataset, export = _read_inputs(out, coco, labels)
    lexicon = lexicon or base.lexicon()
    training = CaptionerTraining(
        dataset, recipe.captioner, seed=recipe.seed, lexicon=lexicon, export=export
    )
    trained = {part: training.train(part) for part in (Part.BASELINE, Part.NEUTRAL)}
    manifest = base.manifest.model_copy(update={"style": recipe.captioner.style})
    folder = write_once(out, trained, manifest=manifest, lexicon=lexicon, rest_from=base)
    training.forget_checkpoints()
    return folder


def train_classifier_into(
    out: Path,
    coco: Path,
    recipe: Recipe,
    *,
    base: ModelFolder,
    labels: Path | None = None,
    lexicon: Lexicon | None = None,
) -> ModelFolder:
    """`lexicon` reads the labels from captions; the folder keeps that of its captioners."""
    dataset, export = _read_inputs(out, coco, labels)
    kept = base.lexicon()
    training = ClassifierTraining(
        dataset, recipe.classifier, lexicon=lexicon or kept, export=export
    )
    trained = {Part.CLASSIFIER: training.train(recipe.seed)}
    return write_once(out, trained, manifest=base.manifest, lexicon=kept, rest_from=base)


def write_once(out: Path, trained: Mapping[Part, Trained[Any]], **contents: Any) -> ModelFolder:
    """Of several processes, which all hold the same weights, the first writes the folder."""
    team = processes()
    with team.main_process_first():
        return (
            write_model_folder(out, trained, **contents)
            if team.is_main_process
            else ModelFolder(out)
        )


def _read_inputs(out: Path, coco: Path, labels: Path | None) -> tuple[Dataset, Export | None]:
    """Whatever can be refused is refused before hours of work."""
    require_unused(out)
    export = read_export(labels) if labels else None
    return Dataset(coco), export
