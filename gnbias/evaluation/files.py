"""From files on disk to an evaluation."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gnbias.base.digests import stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.plurals import counted
from gnbias.correction.results import Policy
from gnbias.data.captions.reading import matched_ids, read_dataset
from gnbias.data.dataset import Dataset, Split
from gnbias.data.ids import ImageId
from gnbias.data.labels.attributes import read_attributes
from gnbias.data.labels.export import Export, read_export
from gnbias.data.labels.instances import Instances, with_instances
from gnbias.data.pictures.images import PictureFolder
from gnbias.data.source import Source
from gnbias.evaluation.cautions import detector_warnings
from gnbias.evaluation.evaluate import evaluate_systems
from gnbias.evaluation.java import require_spice, started_meteor
from gnbias.evaluation.labels import GivenLabels
from gnbias.evaluation.linking import with_links
from gnbias.evaluation.outcomes import check_attributes
from gnbias.evaluation.references import References
from gnbias.evaluation.results import Evaluation
from gnbias.evaluation.systems import System, check_roles, system_of
from gnbias.models.folder import ModelFolder
from gnbias.words.lexicon import Lexicon, Style

if TYPE_CHECKING:
    from gnbias.models.captioners.protocol import Captioner

log = logging.getLogger(__name__)


class LabelsAlone(NamedTuple):
    """In place of references: the labels say which images are scored, and only for gender."""

    images: Path | None = None
    instances: Path | None = None


def evaluate_files(
    results: Sequence[Path],
    references: Source | Dataset | LabelsAlone,
    *,
    labels: Path | None = None,
    all_labels: bool = False,
    attributes: Path | None = None,
    by: Sequence[str] = (),
    training: Source | Path | None = None,
    split: str | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    models: ModelFolder | None = None,
    captioner: "Captioner | None" = None,
    policy: Policy | None = None,
    links: bool | None = None,
    max_images: int | None = None,
    classifiers: Sequence[Path] = (),
    swap_people: int = 0,
    with_lic: bool = False,
    spice: Path | None = None,
    style: Style = Style.NATURAL,
    lexicon: Lexicon | None = None,
    caption_limit: int | None = None,
    on_step: Callable[[str], None] = log.info,
) -> Evaluation:
    """The two columns are those of the `results`. `models` are run on the references' pictures.

    A `captioner` takes their baseline's place. With `links`, a text about several people is scored
    person by person. That needs the pictures, so by default it is done if they are named or run on.
    """
    models = models or (ModelFolder() if captioner else None)
    if not (results or models):
        raise InputError("name a results file, or a model folder or a captioner to run")
    if swap_people and not models:
        raise InputError("the context swap needs a model folder or a captioner to run")
    if policy and not models:
        raise InputError("--policy needs a captioner to run. For a file, use `gnbias correct`")
    if max_images is not None and max_images < 1:
        raise InputError(f"at least 1 image is needed, not {max_images}")
    if links is None:
        links = bool(models or (not isinstance(references, Dataset) and references.images))
    if by and not attributes:
        raise InputError("--by names a column of the sheet given as --attributes; give that too")
    if isinstance(references, LabelsAlone):
        needing = {"--training": training, "--lic": with_lic, "--spice": spice}
        _check_labels_alone(references, labels, needing, runs_models=models is not None)
    if spice:
        require_spice(spice)
    with nullcontext() if isinstance(references, LabelsAlone) else started_meteor() as meteor:
        files = [
            read_dataset(
                Source(path=path, image_column=image_column, caption_column=caption_column),
                are_results=True,
                limit=caption_limit,
            )
            for path in results
        ]
        cautions: list[str] = []
        export = _read_labels(labels, cautions) if labels else None
        if isinstance(references, LabelsAlone):
            assert export
            whole, read = _labelled_images(export, references), [*files]
            whole = _with_pictures(whole) if models else whole
        else:
            whole = _read(references, "reference", caption_limit)
            read = [*files, whole]
            cautions[:0] = [text for each in files for text in check_roles(each, whole)]
        if export:
            is_split = split and export.additions.splits
            whole = export.completing(whole) if is_split else export.additions.adding_people(whole)
        matches = [matched_ids(each, whole) for each in files]
        touched = (image_id for each in matches for image_id in each.values())
        scored = _scored_part(whole, touched, split, runs_models=models is not None)
        if not isinstance(references, LabelsAlone):
            scored = _with_written_captions(scored, has_labels=export is not None)
        # All that can be refused is read before hours of captioning.
        systems = [system_of(*each, scored) for each in zip(files, matches, strict=True)]
        captioned = scored.captions if models else {n for each in systems for n in each.captions}
        given = _given_labels(export, whole, scored) if export else None
        if max_images and max_images < len(captioned):
            scored, systems = _limited(scored, systems, given, max_images)
            captioned = scored.captions
        if given:
            given = _sampled(given, captioned, cautions, all_labels=all_labels)
        answers = {
            name: GivenLabels.of(name, _read_labels(path, cautions), whole)
            for name, path in _by_name(classifiers, taken=["classifier"] if models else []).items()
        }
        groups = read_attributes(attributes, by, whole.index) if attributes else None
        trained_on = _read(training, "training", caption_limit) if training else None
        truth = References(
            scored,
            lexicon or Lexicon.read(),
            given=given,
            training=None
            if isinstance(references, LabelsAlone)
            else _training_part(trained_on or whole, was_named=training is not None),
            scored=captioned,
        )
        if groups:
            check_attributes(groups, truth)
        if models:
            from gnbias.evaluation.captioning import Captioning  # needs torch

            captioning = Captioning(models, truth, captioner, policy)
            ours, classified = captioning.systems(swap_people=swap_people)
            systems, answers = [*ours, *systems], {classified.source: classified, **answers}
        if links:
            systems = with_links(systems, truth, models or ModelFolder(), cautions)
        detected = captioned if models else {n for each in systems for n, _ in each.said}
        cautions += detector_warnings(scored, list(detected))
        found = evaluate_systems(
            systems,
            truth,
            meteor=meteor,
            on_step=on_step,
            classifiers=answers,
            attributes=groups,
            style=style,
            with_lic=with_lic,
            spice=spice,
        )
    read += filter(None, [trained_on])
    names = Counter(each.name for each in read)  # each run's folder may have a results.json
    read = [
        each if names[each.name] == 1 else replace(each, name=str(each.source.path))
        for each in read
    ]
    notes = [f"{each.name}: {note}" for each in read for note in each.report.notes]
    # One sheet may be both the labels and the attributes.
    warnings = list(dict.fromkeys([*notes, *cautions, *found.warnings]))
    lines = list(map(str, read))
    if captioner or policy:
        lines.append(
            f"the captions of {captioner or 'the gendered captioner'} as baseline. neutral is "
            "those without gender, and final their correction by the policy "
            f"{policy or Policy.VERIFY}."
        )
    return replace(found, read=lines, warnings=warnings)


def _limited(
    scored: Dataset, systems: Sequence[System], given: GivenLabels | None, count: int
) -> tuple[Dataset, list[System]]:
    """Always the same images: first those that every results file has, and that have a label."""

    def rank(image_id: ImageId) -> tuple[int, bool, int]:
        lacking = sum(image_id not in each.captions for each in systems)
        return lacking, bool(given and not given.scored_in(image_id)), stable_sort_key(image_id)

    chosen = set(sorted(scored.captions, key=rank)[:count])
    part = scored.only(each for each in scored.captions if each in chosen)
    kept = [
        replace(each, captions={n: text for n, text in each.captions.items() if n in chosen})
        for each in systems
    ]
    if empty := [each.name for each in kept if not each.captions]:
        raise InputError(f"{empty[0]}: it has none of the images that were picked ({count:,})")
    return replace(part, name=f"{scored.name}, limited to {counted(count, 'image')}"), kept


def _check_labels_alone(
    given: LabelsAlone, labels: Path | None, needing: Mapping[str, object], *, runs_models: bool
) -> None:
    if not labels:
        raise InputError("give reference captions (--references), gender labels (--labels) or both")
    if option := next((name for name, value in needing.items() if value), None):
        raise InputError(f"{option} needs reference captions; give them with --references")
    if runs_models and not given.images:
        raise InputError("a model needs the pictures; name their folder with --images")
    if given.images and not given.images.is_dir():
        raise InputError(f"{given.images}: no such folder")
    if given.instances and not given.instances.is_file():
        raise InputError(f"{given.instances}: no such file")


def _labelled_images(export: Export, given: LabelsAlone) -> Dataset:
    """The images that the labels name, each with an empty caption."""
    name = export.path.resolve().name
    images = Dataset.of_captions(name, {image_id: [""] for image_id, _ in export.answers})
    images = replace(images, source=Source(path=given.images or export.path))
    if given.images:
        images = replace(images, picture_path=PictureFolder(given.images).find)
    if not given.instances:
        return images
    instances = Instances(given.instances, images.index)
    if not instances.people:
        raise InputError(f"{given.instances}: it has none of the images of {export.path}")
    return with_instances(images, [instances])


def _with_pictures(labelled: Dataset) -> Dataset:
    """A published sheet labels many more images than a user may have. A warning counts them."""
    found = [image.id for image in labelled.images.values() if image.path.is_file()]
    if not found:
        raise InputError(f"{labelled.source.path}: it has no picture that {labelled.name} labels")
    return labelled.only(found)


def _read_labels(path: Path, cautions: list[str]) -> Export:
    return read_export(path, on_note=lambda note: cautions.append(f"{path.name}: {note}"))


def _by_name(sheets: Sequence[Path], taken: Sequence[str]) -> dict[str, Path]:
    """Each run's folder may have an answers.csv."""
    stems = Counter([*taken, *(path.stem for path in sheets)])
    return {path.stem if stems[path.stem] == 1 else str(path): path for path in sheets}


def _read(source: Source | Path | Dataset, role: str, limit: int | None) -> Dataset:
    """A reader's refusal names --caption-column, but here that option is the results'."""
    if isinstance(source, Dataset):
        return source
    try:
        return read_dataset(source, limit=limit)
    except InputError as error:
        error.args = (re.sub(r"--(image|caption)-column", rf"--{role}-\1-column", str(error)),)
        raise


def _given_labels(export: Export, whole: Dataset, scored: Dataset) -> GivenLabels:
    given = GivenLabels.of(export.path.resolve().name, export, whole)
    if given.people.keys().isdisjoint(scored.captions) and not given.unknown_people:
        raise InputError(f"{export.path}: none of its labels is for an image of {scored.name}")
    return given


def _sampled(
    given: GivenLabels, image_ids: Collection[ImageId], cautions: list[str], *, all_labels: bool
) -> GivenLabels:
    """A review queue holds the hard cases, so only its random sample stands for the data set."""
    if given.sample is None:
        return given
    labelled = sum(len(given.people.get(each, ())) for each in image_ids)
    sampled = sum(len(given.scored_in(each)) for each in image_ids)
    if sampled and (sampled == labelled or not all_labels):
        cautions.append(
            f"{given.source}: gender is scored on the review’s random sample: {sampled:,} of "
            f"{counted(labelled, 'labelled person', 'labelled people')}. It was drawn from the "
            "people whose captions give a gender, so it stands for those."
            + " A review queue favours hard cases, so the others are left out; --all-labels scores "
            "them too." * (sampled < labelled)
        )
        return given
    cautions.append(
        f"{given.source}: labelled people who were not drawn at random: {labelled - sampled:,} of "
        f"{labelled:,}. A review queue favours hard cases. Unless everyone was reviewed, the "
        "gender figures are the queue’s, and not the data set’s."
        + " For those, review a random sample of the scored images."
        * (not sampled)
    )
    return replace(given, sample=None)


def _scored_part(
    whole: Dataset, image_ids: Iterable[ImageId], split: str | None, *, runs_models: bool
) -> Dataset:
    """Without a named split: those that the results' images are in, or for our models the test one.

    A data set with no split that is held out is scored whole.
    """
    if split is None and runs_models and whole.scoring_split in whole.splits.values():
        split = whole.scoring_split
    if split is not None:
        whole = whole.require_split(split)
    elif not runs_models and (touched := {whole.splits[n] for n in image_ids if n in whole.splits}):
        whole = replace(
            whole.in_splits(touched), name=f"{whole.name} ({', '.join(sorted(touched))})"
        )
    return whole


def _with_written_captions(dataset: Dataset, *, has_labels: bool) -> Dataset:
    """Without the empty ones. If all are, labels are enough to score gender."""
    written = {n: [text for text in each if text.strip()] for n, each in dataset.captions.items()}
    if any(written.values()):
        return dataset.with_captions({n: each for n, each in written.items() if each})
    if not has_labels:
        raise InputError(f"{dataset.name}: all its captions are empty")
    return dataset.with_captions({image_id: [""] for image_id in written})


def _training_part(source: Dataset, *, was_named: bool) -> Dataset | None:
    if Split.TRAIN in source.splits.values():
        return source.require_split(Split.TRAIN)
    return source if was_named else None
