"""From a data set, and perhaps an export, to a new model folder with its training curves."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gnbias.base.errors import InputError
from gnbias.base.outputs import require_unused
from gnbias.models.devices import processes
from gnbias.models.folder import ModelFolder, Part, Trained, write_model_folder
from gnbias.reports.tables import Column, Plot, Report, Section, Table, columns
from gnbias.reports.writing import write_html
from gnbias.training.captioner import CaptionerTraining
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.dataset import TrainingData
from gnbias.training.linker import train_linker
from gnbias.training.recipe import Recipe
from gnbias.words.lexicon import Lexicon

_AXES = {"loss": "Training loss", "validation": "Validation CIDEr"}
Stage = Mapping[Part, list[dict[str, float]]]


def train_into(
    out: Path,
    data: TrainingData,
    recipe: Recipe,
    parts: Collection[Part],
    *,
    base: ModelFolder,
    lexicon: Lexicon | None = None,
    with_linker: bool = False,
) -> ModelFolder:
    """Train `parts`, and take the rest from `base`. The folder has its captioners' lexicon."""
    require_unused(out)
    dataset, export = data.dataset, data.export
    reading, kept, manifest = lexicon or base.lexicon(), base.lexicon(), base.manifest
    trained: dict[Part, Trained[Any]] = {}
    checkpoints = []
    if Part.CLASSIFIER in parts:  # first, as it is the likelier to lack examples
        people = ClassifierTraining.of(
            dataset, recipe.classifier, lexicon=reading, export=export, phrases=data.phrases
        )
        trained[Part.CLASSIFIER] = people.train(recipe.seed)
        checkpoints.append(people.checkpoints)
    linker = None
    if with_linker:
        if not recipe.linker:
            raise InputError("the recipe has no [linker] table; the shipped recipe shows one")
        linker = train_linker(data.phrases, recipe.linker, lexicon=reading, seed=recipe.seed)
    if captioners := [part for part in parts if part is not Part.CLASSIFIER]:
        training = CaptionerTraining(
            dataset, recipe.captioner, seed=recipe.seed, lexicon=reading, export=export
        )
        trained |= {part: training.train(part) for part in captioners}
        kept, manifest = reading, manifest.model_copy(update={"style": recipe.captioner.style})
        checkpoints.append(training.checkpoints)
    folder = write_once(
        out,
        trained,
        manifest=manifest,
        lexicon=kept,
        rest_from=base,
        linker=linker,
        seeded_splits=data.seeded_splits,
    )
    if processes().is_main_process and parts:
        report = Report(
            out.resolve().name, data.facts, [curves_section(folder, parts)], data.warnings
        )
        write_html(report, out / "report.html")
    for each in checkpoints:
        each.forget()
    return folder


def write_once(out: Path, trained: Mapping[Part, Trained[Any]], **contents: Any) -> ModelFolder:
    """Of several processes, which all hold the same weights, the first writes the folder."""
    group = processes()
    with group.main_process_first():
        return (
            write_model_folder(out, trained, **contents)
            if group.is_main_process
            else ModelFolder(out)
        )


def curves_section(folder: ModelFolder, parts: Collection[Part]) -> Section:
    stages: dict[str, dict[Part, list[dict[str, float]]]] = {}
    for part in parts:
        model = "Classifier" if part is Part.CLASSIFIER else "Captioners"
        for name, epochs in folder.run(part).get("stages", {}).items():
            stages.setdefault(f"{model}, {name}", {})[part] = [
                # That stage's loss is only there for its gradient, and need not fall.
                {key: each[key] for key in each if (name, key) != ("self-critical", "loss")}
                for each in epochs
            ]
    table = Table(
        "epochs",
        "Each epoch",
        [
            Column("Stage"),
            Column("Model"),
            Column("Epoch", "count"),
            *columns("score", *_AXES.values()),
        ],
        [
            [title, part, number, *map(epoch.get, _AXES)]
            for title, stage in stages.items()
            for part, epochs in stage.items()
            for number, epoch in enumerate(epochs, start=1)
        ],
        folded=True,
    )
    text = " ".join(map(folder.summary, parts))
    plots = [plot for title, stage in stages.items() for plot in _plots(title, stage)]
    return Section("Training", text, [table], plots)


def _plots(title: str, stage: Stage) -> list[Plot]:
    count = max(map(len, stage.values()))
    return [
        Plot(
            f"{title}: {key}",
            "curves",
            [str(number + 1) for number in range(count)],
            {part.capitalize(): [each[key] for each in epochs] for part, epochs in stage.items()},
            axis,
            "Epoch",
        )
        for key, axis in _AXES.items()
        if all(key in epochs[0] for epochs in stage.values())
    ]
