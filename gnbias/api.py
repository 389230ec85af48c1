"""The public functions. Everything in the packages below may change between releases."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gnbias.base.errors import InputError
from gnbias.correction.results import Correction, Policy
from gnbias.data.source import Source
from gnbias.words.lexicon import Style
from gnbias.words.neutralize import neutralize as _neutralize
from gnbias.words.text import require_caption_length

if TYPE_CHECKING:
    from PIL.Image import Image

    from gnbias.audit.findings import Audit
    from gnbias.correction.dataset import Correcting
    from gnbias.correction.pipeline import Comparison, Pipeline
    from gnbias.evaluation.before_after import Retraining
    from gnbias.evaluation.results import Evaluation
    from gnbias.models.captioners.protocol import Captioner

File = str | PathLike[str]
PolicyName = Literal["verify", "thesis", "neutral"]


def neutralize(caption: str, *, style: Literal["natural", "thesis"] = "natural") -> str:
    """The caption with no word that gives a person a gender."""
    if style not in list(Style):
        raise InputError(f"the style {style!r} is neither natural nor thesis")
    return _neutralize(caption, style=Style(style))


def caption_image(
    image: "File | Image",
    *,
    models: File | None = None,
    captioner: "File | Callable[[Image], str] | None" = None,
    prompt: str | None = None,
    max_tokens: int | None = None,
    policy: PolicyName | None = None,
) -> "Comparison":
    """The `baseline`, `neutral` and `final` captions, and the `people` and `referents` of the last.

    `models` is a model folder; the default is the shipped one. It is loaded once. `captioner` takes
    the baseline's place: a hub id, a model's folder, or a function from a picture to text. `final`
    is then its correction under `policy`, by default "verify".
    """
    from gnbias.models.folder import ModelFolder

    picture, folder = _picture(image), ModelFolder(_path(models))
    chosen = None if policy is None else _policy(policy)
    plugged = _captioner(captioner, prompt, max_tokens)
    return _pipeline(folder.path, folder.identity)(picture, captioner=plugged, policy=chosen)


def correct(
    image: "File | Image | None",
    caption: str,
    *,
    policy: PolicyName = "verify",
    models: File | None = None,
) -> Correction:
    """The corrected `caption`, and its `referents`, each with `words`, `box`, `label` and `reason`.

    The picture is read only if a gender is at stake. With None for it, no gender is kept.
    """
    from gnbias.models.folder import ModelFolder

    if not isinstance(caption, str):
        raise InputError(f"the caption must be text, not {type(caption).__name__}")
    require_caption_length(caption, "the caption")
    folder = ModelFolder(_path(models))
    correcting = _correcting(folder.path, folder.identity, _policy(policy))
    if image is None or not correcting.needs_picture(caption):
        return correcting.without_picture(caption)
    return correcting.with_picture(caption, _picture(image))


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
    results: File | Sequence[File] = (),
    *,
    references: File | None = None,
    labels: File | None = None,
    all_labels: bool = False,
    attributes: File | None = None,
    by: str | Sequence[str] | None = None,
    training: File | None = None,
    instances: File | None = None,
    split: str | None = None,
    lic: bool = False,
    captioner: "File | Callable[[Image], str] | None" = None,
    prompt: str | None = None,
    max_tokens: int | None = None,
    policy: PolicyName | None = None,
    swap: int = 0,
    max_images: int | None = None,
    link: bool | None = None,
    images: File | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    reference_image_column: str | None = None,
    reference_caption_column: str | None = None,
) -> "Evaluation":
    """The evaluation of one results file or several, as `gnbias evaluate` makes it.

    `image_column` and `caption_column` are those of the results files. Without `references`,
    only gender is scored, against `labels`. `by` names columns of the sheet `attributes`.
    A `captioner`, as `caption_image` takes it, is run on the pictures and scored too.
    """
    from gnbias.evaluation.files import LabelsAlone, evaluate_files

    return evaluate_files(
        [Path(each) for each in ([results] if isinstance(results, str | PathLike) else results)],
        _source(references, images, reference_image_column, reference_caption_column, instances)
        if references is not None
        else LabelsAlone(_path(images), _path(instances)),
        labels=_path(labels),
        all_labels=all_labels,
        attributes=_path(attributes),
        by=[by] if isinstance(by, str) else by or (),
        training=_path(training),
        split=split,
        with_lic=lic,
        policy=None if policy is None else _policy(policy),
        captioner=_captioner(captioner, prompt, max_tokens),
        swap_people=swap,
        max_images=max_images,
        links=link,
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

    from gnbias.data.labels.export import read_export
    from gnbias.models.folder import ModelFolder
    from gnbias.training.retrain import retrain_into

    base, source = ModelFolder(_path(models)), _source(path, images, image_column, caption_column)
    labels = read_export(Path(export))
    return retrain_into(Path(out), source, labels, base=base, classifier_only=classifier_only)


def write_report(
    findings: "Audit | Evaluation | Retraining",
    *,
    html: File | None = None,
    tables: File | None = None,
) -> None:
    """Write one self-contained page with plots, a folder of CSV and LaTeX tables, or both."""
    from gnbias.audit.findings import Audit
    from gnbias.audit.report import audit_report
    from gnbias.evaluation.before_after import Retraining, retraining_report
    from gnbias.evaluation.report import evaluation_report
    from gnbias.reports.writing import write_html, write_tables

    if isinstance(findings, Audit):
        report = audit_report(findings)
    elif isinstance(findings, Retraining):
        report = retraining_report(findings)
    else:
        report = evaluation_report(findings)
    if html:
        write_html(report, Path(html))
    if tables:
        write_tables(report, Path(tables))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _picture(image: "File | Image") -> "Image":
    from PIL.Image import Image

    from gnbias.data.pictures.images import as_viewed, open_image

    if isinstance(image, str | PathLike):
        return open_image(Path(image))
    if not isinstance(image, Image):
        raise InputError(f"the image must be a path or a Pillow image, not {type(image).__name__}")
    return as_viewed(image)


def _policy(name: str) -> Policy:
    if name not in list(Policy):
        raise InputError(f"the policy {name!r} is not one of {', '.join(Policy)}")
    return Policy(name)


def _captioner(
    given: "File | Callable[[Image], str] | None", prompt: str | None, max_tokens: int | None
) -> "Captioner | None":
    if isinstance(given, str | PathLike):
        # A hub model is looked up once. A folder may have been trained again meanwhile.
        make = _hub_captioner.__wrapped__ if Path(given).exists() else _hub_captioner
        return make(str(given), prompt, max_tokens)
    if prompt is not None or max_tokens is not None:
        raise InputError("prompt and max_tokens are for a captioner named by hub id or folder")
    if given is None:
        return None
    if not callable(given):
        raise InputError(
            f"the captioner must be a hub id, a folder or a function, not {type(given).__name__}"
        )
    from gnbias.models.captioners.protocol import FunctionCaptioner

    return FunctionCaptioner(given)


@lru_cache(maxsize=8)
def _hub_captioner(name: str, prompt: str | None, max_tokens: int | None) -> "Captioner":
    from gnbias.models.captioners.hub import HubCaptioner

    return HubCaptioner(name, prompt=prompt, max_tokens=max_tokens)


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
    from gnbias.correction.pipeline import Pipeline
    from gnbias.models.folder import ModelFolder

    return Pipeline(ModelFolder(path))


@lru_cache(maxsize=len(Policy))
def _correcting(path: Path, _identity: str, policy: Policy) -> "Correcting":
    from gnbias.correction.dataset import Correcting
    from gnbias.models.folder import ModelFolder

    return Correcting(ModelFolder(path), policy)
