"""`gnbias train`, `retrain` and `reproduce`."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.errors import InputError
from gnbias.base.export import read_export
from gnbias.base.outputs import require_unused
from gnbias.cli.options import AsJson, LexiconFile, ModelsFolder, RecipeFile
from gnbias.models.folder import CAPTIONERS, ModelFolder, Part
from gnbias.training.recipe import read_recipe
from gnbias.words.lexicon import Lexicon
from gnbias.workflows.steps import Step

app = typer.Typer(help="Train models into a new, complete model folder.", no_args_is_help=True)

NewFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The new model folder.")]
CocoFolder = Annotated[
    Path | None, typer.Option("--coco", metavar="DIR", help="Default: what `download` fetched.")
]


def retrain(
    export: Annotated[Path, typer.Argument(metavar="EXPORT", help="An export, or a label sheet.")],
    out: NewFolder,
    coco: CocoFolder = None,
    models: ModelsFolder = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="FILE", help="Train anew by this recipe instead.")
    ] = None,
    classifier_only: Annotated[
        bool, typer.Option("--classifier-only", help="Leave the baseline captioner as it is.")
    ] = False,
    seeds: Annotated[int, typer.Option(min=1, help="Classifiers trained for the report.")] = 3,
    max_test: Annotated[int, typer.Option(min=0, help="Held-out people in the report.")] = 700,
    as_json: AsJson = False,
) -> None:
    """Turn reviewed labels into a new model folder, and report what they changed."""
    base, settings = ModelFolder(models), read_recipe(recipe) if recipe else None
    folder = _or_downloaded(coco)
    require_unused(out)
    read_export(export)  # so that a bad one is refused before torch is imported

    from gnbias.reports.writing import print_report
    from gnbias.workflows.before_after import retraining_report
    from gnbias.workflows.retraining import retrain_into

    found = retrain_into(
        out,
        folder,
        export,
        base=base,
        recipe=settings,
        seeds=seeds,
        max_test=max_test,
        classifier_only=classifier_only,
    )
    if as_json:
        typer.echo(json.dumps(asdict(found)))
        return
    print_report(retraining_report(found))
    typer.echo(f"\nThis report is also in {out / 'report.html'}")
    _say_how_to_see(out)


def reproduce(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an unfinished run's.")],
    coco: CocoFolder = None,
    recipe: RecipeFile = "shipped",
    skip: Annotated[
        list[Step] | None, typer.Option(help="Leave this step out. May be given several times.")
    ] = None,
    swap: Annotated[
        int, typer.Option(metavar="N", min=0, help="People in the context-swap test.")
    ] = 120,
) -> None:
    """Run the thesis's experiments by a recipe, from a COCO folder to one report. It resumes."""
    settings, root = read_recipe(recipe), _or_downloaded(coco)

    from gnbias.reports.writing import print_report
    from gnbias.workflows.reproducing import reproduce_into

    if report := reproduce_into(out, root, settings, skip=skip or [], swap_people=swap):
        print_report(report)
        typer.echo(f"\nThis report is also in {out / 'report.html'}, with plots.")
        _say_how_to_see(out / "models")


def _or_downloaded(coco: Path | None) -> Path:
    from gnbias.coco.download import downloaded_folder

    if folder := coco or downloaded_folder():
        return folder
    raise InputError("name a COCO folder with --coco DIR, or get one with `gnbias download`")


def _say_how_to_see(out: Path) -> None:
    typer.echo(f"See the models with: gnbias serve --models {shlex.quote(str(out))}")


def _command(parts: Sequence[Part]) -> Callable[..., None]:
    def train(
        out: NewFolder,
        coco: CocoFolder = None,
        recipe: RecipeFile = "shipped",
        labels: Annotated[
            Path | None, typer.Option(metavar="EXPORT", help="Reviewed labels, from an export.")
        ] = None,
        models: ModelsFolder = None,
        lexicon: LexiconFile = None,
    ) -> None:
        settings, base = read_recipe(recipe), ModelFolder(models)
        words, export = (
            Lexicon.read(lexicon) if lexicon else None,
            read_export(labels) if labels else None,
        )
        root = _or_downloaded(coco)
        require_unused(out)

        from gnbias.coco.dataset import Dataset
        from gnbias.workflows.training import train_into

        folder = train_into(
            out, Dataset(root), settings, parts, base=base, export=export, lexicon=words
        )
        for part in parts:
            typer.echo(folder.summary(part))
        typer.echo(f"The loss curves are in {out / 'report.html'}")
        _say_how_to_see(out)

    return train


app.command("captioner", help="Train the baseline and the neutral captioner alike.")(
    _command(CAPTIONERS)
)
app.command("classifier", help="Train the classifier; reviewed labels override the captions'.")(
    _command([Part.CLASSIFIER])
)
