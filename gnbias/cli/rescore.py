"""`gnbias rescore`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gnbias.base.errors import InputError


def rescore(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, for the captions and report.")],
    results: Annotated[
        list[Path] | None,
        Argument(
            metavar="[RESULTS]...",
            help="Other captioners' results files. Each is scored as it is, and after correction.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        Option(metavar="PATH", help="A COCO folder. Default: what `gnbias download` fetched."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="images_val2014.csv, by Zhao, Wang and Russakovsky (2021). "
            "Default: labels from COCO's captions.",
        ),
    ] = None,
    max_images: Annotated[
        int | None, Option(metavar="N", min=1, help="Score only N images, for a quick try.")
    ] = None,
) -> None:
    """Measure the README's table again: run the shipped models on its COCO test images."""
    from gnbias.data.download import downloaded_folder
    from gnbias.evaluation.rescore import rescore_into
    from gnbias.reports.writing import print_report

    if (coco := data or downloaded_folder()) is None:
        raise InputError("get COCO with `gnbias download`, or name your copy with --data PATH")
    print_report(rescore_into(out, coco, results or [], labels=labels, max_images=max_images))
    typer.echo(f"\nThe whole evaluation, with its warnings, is in {out / 'report.html'}")
