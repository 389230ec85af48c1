"""`gnbias space`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gnbias.cli.options import ModelsFolder
from gnbias.hosting.space_folder import Hardware, prepare_space, upload_space
from gnbias.hosting.stores import store_at
from gnbias.models.folder import ModelFolder


def space(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path(
        "space"
    ),
    hardware: Annotated[Hardware, Option(help="zero is ZeroGPU, the free kind.")] = Hardware.CPU,
    leads: Annotated[
        str, Option(metavar="A,B", help="Hugging Face accounts of the study's leads.")
    ] = "",
    reviewers: Annotated[str, Option(metavar="A,B", help="Accounts that may review.")] = "",
    organisations: Annotated[
        str, Option(metavar="A,B", help="Hugging Face organisations whose members may review.")
    ] = "",
    keep_in: Annotated[
        str,
        Option(
            metavar="PLACE",
            help="Where the study is kept across restarts: a bucket's folder, or hf://datasets/USER/NAME.",
        ),
    ] = "",
    data: Annotated[
        str,
        Option(metavar="PATH", help="A data set on the Space, or `download`."),
    ] = "",
    models: ModelsFolder = None,
    upload: Annotated[str, Option(metavar="USER/NAME", help="Also upload to this Space.")] = "",
    private: Annotated[
        bool, Option("--private", help="Make the Space private, if the upload creates it.")
    ] = False,
) -> None:
    """Prepare a Hugging Face Space, and upload it if asked."""
    if keep_in:
        store_at(keep_in)  # so that a place which cannot work is refused here
    given = {
        "GNBIAS_LEADS": leads,
        "GNBIAS_REVIEWERS": reviewers,
        "GNBIAS_ORGANISATIONS": organisations,
        "GNBIAS_KEEP_IN": keep_in,
        "GNBIAS_DATA": data or ("download" if leads or reviewers or organisations else ""),
    }
    settings = {name: value for name, value in given.items() if value}
    prepare_space(
        out, hardware=hardware, settings=settings, models=ModelFolder(models) if models else None
    )
    typer.echo(f"The Space is ready in {out}")
    if "GNBIAS_DATA" in settings and not keep_in:
        typer.echo("Without --keep-in, every restart of the Space wipes its votes.", err=True)
    if upload:
        typer.echo(f"Uploaded: {upload_space(out, upload, hardware=hardware, private=private)}")
