"""`gnbias correct`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gnbias.base.errors import InputError
from gnbias.base.outputs import require_unused, require_writable_file
from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.base.plurals import counted
from gnbias.cli.options import AsJson, CaptionColumn, ImageColumn, Instances, ModelsFolder
from gnbias.cli.review import opened
from gnbias.correction.results import Policy

if TYPE_CHECKING:
    from gnbias.correction.dataset import CorrectedDataset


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
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is {threshold}, but a probability is from 0 to 1")
    if db and not review:
        raise InputError("--db names the study for --review; give both, or neither")
    if review and policy is Policy.NEUTRAL:
        raise InputError("--review has nothing to send under --policy neutral, which judges nobody")
    study = db or DEFAULT_DATABASE if review else None
    files = [each for each in (changes, html, study) if each]
    _require_own_names([out, *files], [captions, images, instances])
    (require_unused if captions.is_dir() else require_writable_file)(out)
    for path in files:
        require_writable_file(path)

    from gnbias.correction.dataset import Correcting, correct_dataset
    from gnbias.correction.report import ChangesPage, warnings, write_changes
    from gnbias.data.pictures.finder import PictureFinder
    from gnbias.data.source import Source
    from gnbias.models.folder import ModelFolder

    folder, page, sender = ModelFolder(models), ChangesPage(), None
    source = Source(path=captions, image_column=image_column, caption_column=caption_column)
    if policy is not Policy.NEUTRAL:
        source = source.model_copy(update={"images": images, "instances": instances})
    pictures = PictureFinder.read(source, with_boxes=boxes or review or instances is not None)
    typer.echo(pictures.captions, err=True)
    _require_own_names([out, *files], [p for each in pictures.captions.parts for p in each.paths])
    if policy is not Policy.NEUTRAL:
        pictures.require_any(with_boxes=boxes)
    with ExitStack() as stack:
        if study:
            from gnbias.review.referrals import DoubtSender

            sender = DoubtSender(stack.enter_context(opened(study)), pictures)
        result = correct_dataset(
            pictures,
            Correcting(folder, policy, threshold, keeps_features=True),
            uses_boxes=boxes or instances is not None,
            on_picture=page.keep if html else None,
        )
        result.write(out)
        if changes:
            write_changes(result, changes)
        if html:
            page.write(result, html)
        for warning in warnings(result):
            typer.echo(f"Warning: {warning}", err=True)
        if not as_json:
            _print_summary(result, out)
        sent = sender.send(result, folder.lexicon()) if sender else None
    if as_json:
        figures = {**result.as_json(), "out": str(out), "review": sent and asdict(sent)}
        typer.echo(json.dumps(figures))
    elif sent:
        typer.echo(f"{sent}{f' To vote: gnbias serve --db {study}' * bool(sent.queued)}")
    elif result.doubtful and result.opened:
        typer.echo(f"Doubtful referents: {result.doubtful:,}. --review sends them to review.")


def _require_own_names(outputs: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    read, written = {each.resolve() for each in inputs if each}, set()
    for path in outputs:
        if path.resolve() in read:
            raise InputError(f"{path}: this would overwrite an input; name another place")
        if path.resolve() in written:
            raise InputError(f"{path}: --out, --changes, --html and --db each need their own name")
        written.add(path.resolve())


def _print_summary(result: "CorrectedDataset", out: Path) -> None:
    typer.echo(
        f"Changed {result.changed:,} of {counted(len(result.dataset.table), 'caption')}: {out}"
    )
    for reason, count in result.reasons.items():
        typer.echo(f"{count:>9,}  {reason:<16} {reason.sentence}")
