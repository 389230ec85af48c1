"""The public functions. Everything in the packages below may change between releases."""

from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gnbias.base.errors import InputError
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
    from gnbias.coco.images import as_viewed, open_image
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
) -> "Audit":
    """The audit of a captions file or COCO folder, as `gnbias audit` makes it."""
    from gnbias.audit.findings import audit_file

    return audit_file(Path(captions), labels=_path(labels), instances=_path(instances), split=split)


def evaluate_results(
    results: File | Sequence[File],
    *,
    references: File,
    labels: File | None = None,
    training: File | None = None,
    instances: File | None = None,
    split: str | None = None,
    lic: bool = False,
) -> "Evaluation":
    """The evaluation of one results file or several, as `gnbias evaluate` makes it."""
    from gnbias.workflows.evaluating import evaluate_files

    return evaluate_files(
        [Path(each) for each in ([results] if isinstance(results, str | PathLike) else results)],
        Path(references),
        labels=_path(labels),
        training=_path(training),
        instances=_path(instances),
        split=split,
        with_lic=lic,
    )


def retrain(
    export: File,
    *,
    coco: File,
    out: File,
    models: File | None = None,
    classifier_only: bool = False,
) -> "Retraining":
    """Write a new model folder from reviewed labels, and return the figures before and after."""
    from gnbias.models.folder import ModelFolder
    from gnbias.workflows.retraining import retrain_into

    base = ModelFolder(_path(models))
    return retrain_into(
        Path(out), Path(coco), Path(export), base=base, classifier_only=classifier_only
    )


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


@lru_cache(maxsize=2)
def _pipeline(path: Path, _identity: str) -> "Pipeline":
    from gnbias.models.folder import ModelFolder
    from gnbias.models.pipeline import Pipeline

    return Pipeline(ModelFolder(path))
