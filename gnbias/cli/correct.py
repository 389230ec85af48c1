"""`gnbias correct`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import gnbias
from gnbias.base.errors import InputError
from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.base.plurals import counted
from gnbias.cli.options import AsJson, CaptionColumn, ImageColumn, Instances, ModelsFolder
from gnbias.correction.results import Policy

if TYPE_CHECKING:
    from gnbias.correction.findings import CorrectedDataset


def correct(
    captions: Annotated[
        Path, Argument(metavar="CAPTIONS", help="A results file, a captions file or a data set.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="The corrected copy. A folder, if CAPTIONS is one.")
    ],
    images: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The pictures: a folder or a data set. Default: beside CAPTIONS."
        ),
    ] = None,
    policy: Annotated[
        Policy,
        Option(
            help="verify keeps a gender only if the person's crop supports it. thesis writes the "
            "classifier's labels. neutral takes every gender out, and reads no picture."
        ),
    ] = Policy.VERIFY,
    unchecked: Annotated[
        Literal["keep", "neutral"],
        Option(
            help="For a caption that cannot be checked, as when its picture is missing. "
            "keep leaves it, lists it and fails."
        ),
    ] = "keep",
    changes: Annotated[
        Path | None, Option(metavar="CSV", help="Write every change, with its reason and box.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a short report, with pictures.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Queue the doubtful referents for people to review.")
    ] = False,
    db: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=f"The study that --review adds to. Default: {DEFAULT_DATABASE}."
        ),
    ] = None,
    boxes: Annotated[
        bool, Option("--boxes", help="Use the data set's boxes in place of the detector.")
    ] = False,
    instances: Instances = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="How sure the classifier must be of a gender, from 0 to 1. Default: its own.",
        ),
    ] = None,
    models: ModelsFolder = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    as_json: AsJson = False,
) -> None:
    """Check each gender word in a captions file against the person it means, and correct it."""
    from gnbias.correction.report import warnings

    result = gnbias.correct_dataset(
        captions,
        out=out,
        images=images,
        policy=policy,
        unchecked=unchecked,
        changes=changes,
        html=html,
        review=review,
        db=db,
        boxes=boxes,
        instances=instances,
        threshold=threshold,
        models=models,
        image_column=image_column,
        caption_column=caption_column,
    )
    for warning in warnings(result):
        typer.echo(f"Warning: {warning}", err=True)
    if as_json:
        typer.echo(json.dumps({**result.as_json(), "out": str(out), "review": result.review}))
    else:
        _print_summary(result)
    if not result.is_complete:
        raise InputError(
            f"{counted(len(result.unchecked), 'caption')} could not be checked, and may still "
            "have a wrong gender. With --unchecked neutral, such captions become neutral"
        )


def _print_summary(result: "CorrectedDataset") -> None:
    total = counted(len(result.dataset.table), "caption")
    typer.echo(f"Changed {result.changed:,} of {total}: {result.settings.out}")
    for reason, count in result.reasons.items():
        typer.echo(f"{count:>9,}  {reason:<16} {reason.sentence}")
    if sent := result.review:
        typer.echo(f"People sent to review: {sent['queued']:,}.")
        for what, key in (("Already reviewed", "complete"), ("Not in the study", "unknown")):
            if sent[key]:
                typer.echo(f"{what}: {sent[key]:,}.")
        if sent["queued"]:
            typer.echo(f"To vote: gnbias serve --db {result.settings.study}")
    elif result.doubtful and result.opened:
        typer.echo(f"Doubtful referents: {result.doubtful:,}. --review sends them to review.")
