"""The public functions. Everything in the packages below may change between releases."""

from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gnbias.base.errors import InputError
from gnbias.data.source import Source
from gnbias.words.lexicon import Style
from gnbias.words.neutralize import neutralize as _neutralize

if TYPE_CHECKING:
    from PIL.Image import Image

    from gnbias.audit.findings import Audit
    from gnbias.evaluation.results import Evaluation
    from gnbias.models.pipeline import Comparison, Pipeline
    from gnbias.workflows.before_after import Retraining

File = str | PathLike[str]


def neutralize(caption: str, *, style: Literal["natural", "thesis"] = "natural") -> str:
    """The caption with no word that gives a person a gender."""
    if style not in list(Style):
        raise InputError(f"the style {style!r} is neither natural nor thesis")
    return _neutralize(caption, style=Style(style))


def caption_image(image: "File | Image", *, models: File | None = None) -> "Comparison":
    """The `baseline`, `neutral` and `final` captions, and the `people` behind the last.

    `models` is a model folder; the default is the shipped one. It is loaded once.
    """
    from gnbias.data.pictures import as_viewed, open_image
    from gnbias.models.folder import ModelFolder

    picture = open_image(Path(image)) if isinstance(image, str | PathLike) else as_viewed(image)
    folder = ModelFolder(_path(models))
    return _pipeline(folder.path, folder.identity)(picture)


def audit_captions(
    captions: File,
    *,
    labels: File | None = None,
    instances: File | None = None,
    split: str | None = None,
    images: File | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
) -> "Audit":
    """The audit of a data set, which is a captions file or a folder, as `gnbias audit` makes it."""
    from gnbias.audit.findings import audit_file

    source = _source(captions, images, image_column, caption_column, instances)
    return audit_file(source, labels=_path(labels), split=split)


def evaluate_results(
    results: File | Sequence[File],
    *,
    references: File,
    labels: File | None = None,
    training: File | None = None,
    instances: File | None = None,
    split: str | None = None,
    lic: bool = False,
    images: File | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    reference_image_column: str | None = None,
    reference_caption_column: str | None = None,
) -> "Evaluation":
    """The evaluation of one results file or several, as `gnbias evaluate` makes it.

    `image_column` and `caption_column` are those of the results files.
    """
    from gnbias.workflows.evaluating import evaluate_files

    return evaluate_files(
        [Path(each) for each in ([results] if isinstance(results, str | PathLike) else results)],
        _source(references, images, reference_image_column, reference_caption_column, instances),
        labels=_path(labels),
        training=_path(training),
        split=split,
        with_lic=lic,
        image_column=image_column,
        caption_column=caption_column,
    )


def retrain(
    export: File,
    *,
    data: File | None = None,
    out: File,
    models: File | None = None,
    classifier_only: bool = False,
    images: File | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    coco: File | None = None,
) -> "Retraining":
    """Write a new model folder from reviewed labels, and return the figures before and after.

    `data` is the data set that was reviewed. `coco` is another name for it.
    """
    path = coco if data is None else data
    if path is None or None not in (data, coco):
        raise InputError("name the data set once, with data=")

    from gnbias.data.export import read_export
    from gnbias.models.folder import ModelFolder
    from gnbias.workflows.retraining import retrain_into

    base, source = ModelFolder(_path(models)), _source(path, images, image_column, caption_column)
    labels = read_export(Path(export))
    return retrain_into(Path(out), source, labels, base=base, classifier_only=classifier_only)


def write_report(
    findings: "Audit | Evaluation", *, html: File | None = None, tables: File | None = None
) -> None:
    """Write one self-contained page with plots, a folder of CSV and LaTeX tables, or both."""
    from gnbias.audit.findings import Audit
    from gnbias.audit.report import audit_report
    from gnbias.evaluation.report import evaluation_report
    from gnbias.reports.writing import write_html, write_tables

    report = audit_report(findings) if isinstance(findings, Audit) else evaluation_report(findings)
    if html:
        write_html(report, Path(html))
    if tables:
        write_tables(report, Path(tables))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _source(
    path: File,
    images: File | None,
    image_column: str | None,
    caption_column: str | None,
    instances: File | None = None,
) -> Source:
    return Source(
        path=Path(path),
        images=_path(images),
        instances=_path(instances),
        image_column=image_column,
        caption_column=caption_column,
    )


@lru_cache(maxsize=2)
def _pipeline(path: Path, _identity: str) -> "Pipeline":
    from gnbias.models.folder import ModelFolder
    from gnbias.models.pipeline import Pipeline

    return Pipeline(ModelFolder(path))
