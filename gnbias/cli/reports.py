"""`gnbias audit` and `gnbias evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from gnbias.base.errors import InputError
from gnbias.base.outputs import require_writable_file, require_writable_folder
from gnbias.cli.options import (
    AsJson,
    BaselinePolicy,
    CaptionColumn,
    CaptionerName,
    ImageColumn,
    ImagesFolder,
    Instances,
    LexiconFile,
    MaxTokens,
    Prompt,
    Tables,
    hub_captioner,
)
from gnbias.words.lexicon import Lexicon, Style

if TYPE_CHECKING:
    from gnbias.reports.tables import Report

_MORE = "More measures"
Html = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Write the report as a web page.")
]
Saved = Annotated[Path | None, Option("--save", metavar="FILE", help="Write all figures as JSON.")]
SplitName = Annotated[
    str | None, Option("--split", metavar="NAME", help="Use only this split, such as test.")
]


def _column(role: str, file: str) -> Any:
    return Option(
        metavar="NAME", help=f"The {role} column of the {file}.", rich_help_panel="Columns"
    )


def audit(
    captions: Annotated[Path, Argument(metavar="CAPTIONS", help="A captions file or a folder.")],
    labels: Annotated[
        Path | None,
        Option(
            metavar="EXPORT",
            help="An export or a label sheet. Compares the captions before and after cleaning.",
        ),
    ] = None,
    images: ImagesFolder = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    instances: Instances = None,
    split: SplitName = None,
    lexicon: LexiconFile = None,
    as_json: AsJson = False,
    html: Html = None,
    tables: Tables = None,
    save: Saved = None,
) -> None:
    """Measure the gender bias in a data set's captions.

    Example: gnbias audit captions.csv --html audit.html
    """
    from gnbias.audit.findings import audit_file
    from gnbias.audit.report import audit_report
    from gnbias.data.source import Source
    from gnbias.reports.stored import VERSION

    _check_outputs(html, tables, save, [captions, labels, instances, lexicon])
    source = Source(
        path=captions,
        images=images,
        instances=instances,
        image_column=image_column,
        caption_column=caption_column,
    )
    found = audit_file(source, labels=labels, split=split, lexicon=Lexicon.read(lexicon))
    if as_json:
        typer.echo(json.dumps(asdict(found) | VERSION))
    _write(found, audit_report(found), as_json, html, tables, save)


def evaluate(
    references: Annotated[
        Path | None,
        Option(
            "--references",
            "--data",
            metavar="CAPTIONS",
            help="People's captions: a file or a folder. Without them, only gender is scored.",
        ),
    ] = None,
    results: Annotated[
        list[Path] | None,
        Argument(
            metavar="RESULTS...",
            help="A file of captions for each model. Each is compared with the first.",
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="Gender labels: a sheet or a study's export. Default: from the references.",
        ),
    ] = None,
    all_labels: Annotated[
        bool, Option("--all-labels", help="Score all of an export, not only its random sample.")
    ] = False,
    attributes: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            rich_help_panel=_MORE,
            help="A sheet of facts about the people, such as their age, for --by.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            rich_help_panel=_MORE,
            help="Break the gender figures down by this column. Repeatable.",
        ),
    ] = None,
    training: Annotated[
        Path | None,
        Option(
            metavar="CAPTIONS",
            rich_help_panel=_MORE,
            help="What the model learned from, to see whether it exaggerates their bias.",
        ),
    ] = None,
    images: ImagesFolder = None,
    image_column: Annotated[str | None, _column("image", "results")] = None,
    caption_column: Annotated[str | None, _column("caption", "results")] = None,
    reference_image_column: Annotated[str | None, _column("image", "references")] = None,
    reference_caption_column: Annotated[str | None, _column("caption", "references")] = None,
    training_image_column: Annotated[str | None, _column("image", "training captions")] = None,
    training_caption_column: Annotated[str | None, _column("caption", "training captions")] = None,
    instances: Instances = None,
    split: SplitName = None,
    models: Annotated[
        Path | None, Option(metavar="DIR", help="Also run this model folder, or `shipped`.")
    ] = None,
    captioner: CaptionerName = None,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    policy: BaselinePolicy = None,
    max_images: Annotated[
        int | None, Option(metavar="N", min=1, help="Score only N images, the labelled ones first.")
    ] = None,
    link: Annotated[
        bool | None,
        Option(
            "--link/--no-link",
            help="Score a text about several people person by person, which needs the pictures. "
            "It is on if you give --images, --models or --captioner.",
        ),
    ] = None,
    classifier: Annotated[
        list[Path] | None,
        Option(metavar="CSV", rich_help_panel=_MORE, help="Also score a classifier's labels."),
    ] = None,
    swap: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            rich_help_panel=_MORE,
            help="Paste N people into other scenes, and count how often their gender changes. "
            "Needs --models or --captioner.",
        ),
    ] = 0,
    lic: Annotated[
        bool,
        Option(
            "--lic",
            rich_help_panel=_MORE,
            help="Also measure LIC: how well the other words give the gender away.",
        ),
    ] = False,
    spice: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            rich_help_panel=_MORE,
            help="Also score SPICE. DIR holds CoreNLP 3.6.0's two jars.",
        ),
    ] = None,
    style: Annotated[
        Style,
        Option(
            rich_help_panel=_MORE,
            help="The words that replace gender words, where captions are scored without gender.",
        ),
    ] = Style.NATURAL,
    lexicon: LexiconFile = None,
    as_json: AsJson = False,
    html: Html = None,
    tables: Tables = None,
    save: Saved = None,
) -> None:
    """Score a model's captions for quality and gender bias. Give --references, --labels or both.

    Example: gnbias evaluate results.json --references captions.json --html report.html
    """
    from gnbias.data.source import Source
    from gnbias.evaluation.files import LabelsAlone, evaluate_files
    from gnbias.evaluation.report import evaluation_report
    from gnbias.models.folder import ModelFolder
    from gnbias.reports.stored import VERSION

    inputs = [
        references,
        labels,
        attributes,
        training,
        instances,
        lexicon,
        *(results or []),
        *(classifier or []),
    ]
    _check_outputs(html, tables, save, inputs)
    is_shipped = models == Path("shipped") and not models.exists()
    found = evaluate_files(
        results or [],
        Source(
            path=references,
            images=images,
            instances=instances,
            image_column=reference_image_column,
            caption_column=reference_caption_column,
        )
        if references
        else LabelsAlone(images, instances),
        labels=labels,
        all_labels=all_labels,
        attributes=attributes,
        by=by or (),
        training=Source(
            path=training,
            image_column=training_image_column,
            caption_column=training_caption_column,
        )
        if training
        else None,
        split=split,
        image_column=image_column,
        caption_column=caption_column,
        models=ModelFolder(None if is_shipped else models) if models else None,
        captioner=hub_captioner(captioner, prompt, max_tokens),
        policy=policy,
        links=link,
        max_images=max_images,
        classifiers=classifier or [],
        swap_people=swap,
        with_lic=lic,
        spice=spice,
        style=style,
        lexicon=Lexicon.read(lexicon),
    )
    if as_json:
        contrasts = {each.system: asdict(each) for each in found.contrasts}
        shared = {
            "labels_from": found.labels_from or "captions",
            "tokenizer": found.tokenizer,
            "read": found.read,
            "warnings": found.warnings,
            **VERSION,
        }
        for each in found.systems:
            typer.echo(json.dumps({**each.as_line(), **shared, "paired": contrasts.get(each.name)}))
    _write(found, evaluation_report(found), as_json, html, tables, save)


def _check_outputs(
    html: Path | None, tables: Path | None, save: Path | None, inputs: list[Path | None]
) -> None:
    """Before the work, which may take hours."""
    read = {path.resolve() for path in inputs if path}
    written = [path.resolve() for path in (html, tables, save) if path]
    if len(set(written)) < len(written):
        raise InputError("--html, --tables and --save each need a name of their own")
    if tables:
        require_writable_folder(tables)
    for path in filter(None, (html, save)):
        if path.is_dir() or path.resolve() in read:
            raise InputError(f"{path}: this is a folder or an input; name another file")
        require_writable_file(path)


def _write(
    found: object,
    report: "Report",
    as_json: bool,
    html: Path | None,
    tables: Path | None,
    save: Path | None,
) -> None:
    from gnbias.reports import writing
    from gnbias.reports.stored import store

    if as_json:
        for warning in report.warnings:
            typer.echo(f"Warning: {warning}", err=True)
    else:
        writing.print_report(report)
    if save:
        store(found, save)
    if tables:
        writing.write_tables(report, tables)
    if html:
        writing.write_html(report, html)
