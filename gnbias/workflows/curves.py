"""A model folder's loss and validation curves."""

from collections.abc import Collection, Mapping

from gnbias.models.folder import ModelFolder, Part
from gnbias.reports.tables import Column, Plot, Section, Table, columns

_AXES = {"loss": "Training loss", "validation": "Validation CIDEr"}
Stage = Mapping[Part, list[dict[str, float]]]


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
