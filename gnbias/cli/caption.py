"""`gnbias caption`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.errors import InputError
from gnbias.cli.options import AsJson, ModelsFolder


def caption(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Picture files.")],
    models: ModelsFolder = None,
    as_json: AsJson = False,
) -> None:
    """Caption pictures with the gendered baseline and with neutral + classifier."""
    from gnbias.data.pictures import open_image
    from gnbias.models.folder import ModelFolder

    folder, pipeline, failures = ModelFolder(models), None, 0
    for path in images:
        try:
            image = open_image(path)
        except InputError as error:
            typer.echo(f"gnbias: {error}", err=True)
            failures += 1
            continue
        if pipeline is None:
            from gnbias.models.pipeline import Pipeline

            pipeline = Pipeline(folder)
        result = pipeline(image)
        if as_json:
            typer.echo(json.dumps({"file": str(path), **result.as_json()}))
            continue
        typer.echo(f"{path}\n  baseline  {result.baseline}\n  neutral   {result.neutral}")
        typer.echo(f"  final     {result.final}")
        for number, person in enumerate(result.people, start=1):
            shares = ", ".join(f"{label} {p:.0%}" for label, p in person.probabilities.items())
            typer.echo(f"  person {number}  {person.label} ({shares})")
    if failures:
        raise typer.Exit(1)
