"""From a data set, and perhaps an export, to a new model folder with its training curves."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gnbias.models.devices import processes
from gnbias.models.folder import ModelFolder, Part, Trained, write_model_folder
from gnbias.reports.tables import Plot, Report, ReportTable, Row, Section
from gnbias.reports.writing import write_html
from gnbias.training.captioner import CaptionerTraining
from gnbias.training.checkpoints import resumable
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.dataset import TrainingData, read_training_data
from gnbias.training.linker import train_linker
from gnbias.training.loop import History
from gnbias.training.settings import TrainingSettings

_AXES = {"loss": "Training loss", "validation": "Validation CIDEr"}


def run_training(
    settings: TrainingSettings, data: TrainingData | None = None, *, keeps_best: bool = True
) -> ModelFolder:
    """The new folder has its captioners' lexicon. `data` that is at hand is not read again."""
    out, recipe, parts, base = settings.out, settings.recipe, settings.parts, settings.models
    data = data or read_training_data(
        settings.source,
        settings.labels,
        needs_people=settings.linker or Part.CLASSIFIER in parts,
        phrases=settings.phrases,
    )
    dataset, export = data.dataset, data.export
    reading, kept, manifest = settings.lexicon or base.lexicon(), base.lexicon(), base.manifest
    trained: dict[Part, Trained[Any]] = {}
    linker = None
    with resumable():
        if Part.CLASSIFIER in parts:  # first, as it is the likelier to lack examples
            trained[Part.CLASSIFIER] = ClassifierTraining.of(
                dataset, recipe.classifier, lexicon=reading, export=export, phrases=data.phrases
            ).train(recipe.seed)
        if settings.linker and recipe.linker:
            linker = train_linker(data.phrases, recipe.linker, lexicon=reading, seed=recipe.seed)
        if captioners := [part for part in parts if part is not Part.CLASSIFIER]:
            training = CaptionerTraining(
                dataset,
                recipe.captioner,
                seed=recipe.seed,
                lexicon=reading,
                export=export,
                keeps_best=keeps_best,
            )
            trained |= {part: training.train(part) for part in captioners}
            kept, manifest = reading, manifest.model_copy(update={"style": recipe.captioner.style})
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
        curves = curves_section(folder, parts)
        report = Report(out.resolve().name, data.facts, [curves], data.warnings)
        write_html(report, out / "report.html")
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
    stages: dict[str, dict[Part, History]] = {}
    for part in parts:
        model = "Classifier" if part is Part.CLASSIFIER else "Captioners"
        for name, epochs in folder.run(part).get("stages", {}).items():
            stages.setdefault(f"{model}, {name}", {})[part] = [
                # That stage's loss is only there for its gradient, and need not fall.
                {key: each[key] for key in each if (name, key) != ("self-critical", "loss")}
                for each in epochs
            ]
    rows: list[Row] = [
        {"Stage": title, "Model": part, "Epoch": number, **{_AXES[n]: epoch.get(n) for n in _AXES}}
        for title, stage in stages.items()
        for part, epochs in stage.items()
        for number, epoch in enumerate(epochs, start=1)
    ]
    table = ReportTable("epochs", "Each epoch", rows, notation="score", folded=True)
    text = " ".join(map(folder.summary, parts))
    plots = [plot for title, stage in stages.items() for plot in _plots(title, stage)]
    return Section("Training", text, [table], plots)


def _plots(title: str, stage: Mapping[Part, History]) -> list[Plot]:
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
