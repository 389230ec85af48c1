"""From a COCO folder, and perhaps an export, to a new model folder."""

from pathlib import Path

from gnbias.base.export import Export, read_export
from gnbias.base.files import require_unused
from gnbias.coco.dataset import Dataset
from gnbias.models.folder import ModelFolder, Part, write_model_folder
from gnbias.training.captioner import CaptionerTraining
from gnbias.training.classifier import train_classifier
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
    folder = write_model_folder(out, trained, manifest=manifest, lexicon=lexicon, rest_from=base)
    for checkpoint in training.checkpoints:
        checkpoint.unlink(missing_ok=True)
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
    trained = train_classifier(
        dataset, recipe.classifier, seed=recipe.seed, lexicon=lexicon or kept, export=export
    )
    return write_model_folder(
        out, {Part.CLASSIFIER: trained}, manifest=base.manifest, lexicon=kept, rest_from=base
    )


def _read_inputs(out: Path, coco: Path, labels: Path | None) -> tuple[Dataset, Export | None]:
    """Whatever can be refused is refused before hours of work."""
    require_unused(out)
    export = read_export(labels) if labels else None
    return Dataset(coco), export
