"""`gnbias train`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from gnbias.cli.options import LexiconFile, ModelsFolder, RecipeFile
from gnbias.models.folder import ModelFolder, Part
from gnbias.training.recipe import read_recipe
from gnbias.words.lexicon import Lexicon

app = typer.Typer(help="Train models into a new, complete model folder.", no_args_is_help=True)


def _command(part: Part) -> Callable[..., None]:
    def train(
        coco: Annotated[Path, typer.Option(metavar="DIR", help="A COCO folder.")],
        out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
        recipe: RecipeFile = "shipped",
        labels: Annotated[
            Path | None, typer.Option(metavar="EXPORT", help="Reviewed labels, from an export.")
        ] = None,
        models: ModelsFolder = None,
        lexicon: LexiconFile = None,
    ) -> None:
        settings, base = read_recipe(recipe), ModelFolder(models)
        words = Lexicon.read(lexicon) if lexicon else None

        from gnbias.workflows.training import train_captioners_into, train_classifier_into

        train_into = train_classifier_into if part is Part.CLASSIFIER else train_captioners_into
        folder = train_into(out, coco, settings, base=base, labels=labels, lexicon=words)
        typer.echo(folder.summary(part))
        typer.echo(f"See it with: gnbias serve --models {shlex.quote(str(out))}")

    return train


app.command("captioner", help="Train the baseline and the neutral captioner alike.")(
    _command(Part.NEUTRAL)
)
app.command("classifier", help="Train the classifier; reviewed labels override the captions'.")(
    _command(Part.CLASSIFIER)
)
