"""`gnbias train`, `retrain` and `reproduce`."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.errors import InputError
from gnbias.base.outputs import require_unused, require_writable_folder
from gnbias.cli.options import (
    AsJson,
    CaptionColumn,
    ImageColumn,
    ImagesFolder,
    LexiconFile,
    ModelsFolder,
    RecipeFile,
    Tables,
)
from gnbias.data.source import Source
from gnbias.models.folder import CAPTIONERS, LINKER, ModelFolder, Part
from gnbias.training.recipe import Step, read_recipe
from gnbias.words.lexicon import Lexicon

app = typer.Typer(help="Train models into a new, complete model folder.", no_args_is_help=True)

NewFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The new model folder.")]
Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="PATH",
        help="A data set: a folder, or a captions file. Default: what `download` fetched.",
    ),
]
PhrasesFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Phrases about single people: image_id, annotation_id, phrase."
    ),
]


def retrain(
    export: Annotated[Path, typer.Argument(metavar="EXPORT", help="An export, or a label sheet.")],
    out: NewFolder,
    data: Data = None,
    images: ImagesFolder = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The model folder to start from. Default: the shipped."),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="FILE", help="Train anew by this recipe instead.")
    ] = None,
    classifier_only: Annotated[
        bool, typer.Option("--classifier-only", help="Leave the baseline captioner as it is.")
    ] = False,
    seeds: Annotated[int, typer.Option(min=1, help="Classifiers trained for the report.")] = 3,
    max_test: Annotated[int, typer.Option(min=0, help="Held-out people in the report.")] = 700,
    as_json: AsJson = False,
    tables: Tables = None,
) -> None:
    """Turn reviewed labels into a new model folder, and report what they changed."""
    from gnbias.data.labels.export import read_export

    base, settings = ModelFolder(models), read_recipe(recipe) if recipe else None
    source = _source(data, images, image_column, caption_column)
    require_unused(out)
    if tables:
        require_writable_folder(tables)
    labels = read_export(export)  # so that a bad one is refused before torch is imported

    from gnbias.evaluation.before_after import retraining_report, verdicts
    from gnbias.reports.stored import VERSION
    from gnbias.reports.writing import print_report, write_tables
    from gnbias.training.retrain import retrain_into

    found = retrain_into(
        out,
        source,
        labels,
        base=base,
        recipe=settings,
        seeds=seeds,
        max_test=max_test,
        classifier_only=classifier_only,
    )
    report = retraining_report(found)
    if tables:
        write_tables(report, tables)
    if as_json:
        for each in verdicts(found):
            typer.echo(each.text, err=True)
        typer.echo(json.dumps(asdict(found) | VERSION))
        return
    print_report(report)
    typer.echo(f"\nThis report is also in {out / 'report.html'}")
    _say_how_to_see(out)


def reproduce(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an unfinished run's.")],
    data: Data = None,
    images: ImagesFolder = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    recipe: RecipeFile = "shipped",
    skip: Annotated[
        list[Step] | None, typer.Option(help="Leave this step out. May be given several times.")
    ] = None,
    swap: Annotated[
        int, typer.Option(metavar="N", min=0, help="People in the context-swap test.")
    ] = 120,
    phrases: PhrasesFile = None,
) -> None:
    """Run the thesis's experiments by a recipe, from a data set to one report. It resumes."""
    settings, source = read_recipe(recipe), _source(data, images, image_column, caption_column)

    from gnbias.reports.writing import print_report
    from gnbias.training.reproduce import reproduce_into

    if report := reproduce_into(
        out, source, settings, skip=skip or [], swap_people=swap, phrases=phrases
    ):
        print_report(report)
        typer.echo(f"\nThis report is also in {out / 'report.html'}, with plots.")
        _say_how_to_see(out / "models")


def _source(
    data: Path | None, images: Path | None, image_column: str | None, caption_column: str | None
) -> Source:
    from gnbias.data.download import downloaded_folder

    if (path := data or downloaded_folder()) is None:
        raise InputError("name a data set with --data PATH, or get COCO with `gnbias download`")
    return Source(
        path=path, images=images, image_column=image_column, caption_column=caption_column
    )


def _say_how_to_see(out: Path) -> None:
    typer.echo(f"See the models with: gnbias serve --models {shlex.quote(str(out))}")


def _command(parts: Sequence[Part]) -> Callable[..., None]:
    def train(
        out: NewFolder,
        data: Data = None,
        images: ImagesFolder = None,
        image_column: ImageColumn = None,
        caption_column: CaptionColumn = None,
        recipe: RecipeFile = "shipped",
        labels: Annotated[
            Path | None, typer.Option(metavar="EXPORT", help="Reviewed labels, from an export.")
        ] = None,
        models: ModelsFolder = None,
        lexicon: LexiconFile = None,
        phrases: PhrasesFile = None,
    ) -> None:
        if phrases and Part.CLASSIFIER not in parts:
            raise InputError("--phrases is for the classifier and the linker")

        from gnbias.data.labels.export import read_export

        settings, base = read_recipe(recipe), ModelFolder(models)
        words, export = (
            Lexicon.read(lexicon) if lexicon else None,
            read_export(labels) if labels else None,
        )
        source = _source(data, images, image_column, caption_column)
        require_unused(out)

        from gnbias.training.dataset import read_training_data
        from gnbias.training.train import train_into

        ready = read_training_data(
            source, export, needs_people=Part.CLASSIFIER in parts, phrases=phrases
        )
        folder = train_into(out, ready, settings, parts, base=base, lexicon=words)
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


@app.command()
def linker(
    out: NewFolder,
    phrases: PhrasesFile,
    data: Data = None,
    images: ImagesFolder = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    recipe: RecipeFile = "shipped",
    models: ModelsFolder = None,
) -> None:
    """Train the linker, which finds the person whom a caption's words mean."""
    settings, base = read_recipe(recipe), ModelFolder(models)
    source = _source(data, images, image_column, caption_column)
    require_unused(out)

    from gnbias.training.dataset import read_training_data
    from gnbias.training.train import train_into

    ready = read_training_data(source, phrases=phrases)
    typer.echo(train_into(out, ready, settings, [], base=base, with_linker=True).summary(LINKER))
    _say_how_to_see(out)
