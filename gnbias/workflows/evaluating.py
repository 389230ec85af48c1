"""From files on disk to an evaluation."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.data.dataset import Dataset, Split
from gnbias.data.export import Export, read_export
from gnbias.data.ids import ImageId
from gnbias.data.reading import matched_ids, read_dataset
from gnbias.data.source import Source
from gnbias.evaluation.evaluate import evaluate_systems
from gnbias.evaluation.java import require_spice, started_meteor
from gnbias.evaluation.labels import GivenLabels
from gnbias.evaluation.references import References
from gnbias.evaluation.results import Evaluation
from gnbias.evaluation.systems import system_of
from gnbias.models.folder import ModelFolder
from gnbias.words.lexicon import Lexicon, Style

log = logging.getLogger(__name__)


def evaluate_files(
    results: Sequence[Path],
    references: Source | Dataset,
    *,
    labels: Path | None = None,
    training: Source | Path | None = None,
    split: str | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    models: ModelFolder | None = None,
    classifiers: Sequence[Path] = (),
    swap_people: int = 0,
    with_lic: bool = False,
    spice: Path | None = None,
    style: Style = Style.NATURAL,
    lexicon: Lexicon | None = None,
    caption_limit: int | None = None,
    on_step: Callable[[str], None] = log.info,
) -> Evaluation:
    """The two columns are those of the `results`. `models` are run on the references' pictures."""
    if not (results or models):
        raise InputError("name a results file, or a model folder to run")
    if swap_people and not models:
        raise InputError("the context swap needs a model folder to run")
    if spice:
        require_spice(spice)
    with started_meteor() as meteor:
        files = [
            read_dataset(
                Source(path=path, image_column=image_column, caption_column=caption_column),
                are_results=True,
                limit=caption_limit,
            )
            for path in results
        ]
        whole = _read(references, "reference", caption_limit)
        export = read_export(labels) if labels else None
        if export:
            whole = _with_detected_people(whole, export)
            if split and export.additions.splits:
                whole = export.completing(whole)
        matches = [matched_ids(each, whole) for each in files]
        touched = (image_id for each in matches for image_id in each.values())
        scored = _scored_part(whole, touched, split, runs_models=models is not None)
        # All that can be refused is read before hours of captioning.
        systems = [system_of(*each, scored) for each in zip(files, matches, strict=True)]
        given = _given_labels(export, whole, scored) if export else None
        answers = {
            path.stem: GivenLabels.of(path.stem, read_export(path), whole) for path in classifiers
        }
        trained_on = _read(training, "training", None) if training else None
        truth = References(
            scored,
            lexicon or Lexicon.read(),
            given=given,
            training=_training_part(trained_on or whole, was_named=training is not None),
        )
        if models:
            from gnbias.workflows.captioning import Captioning  # needs torch

            ours, classified = Captioning(models, truth).systems(swap_people=swap_people)
            systems, answers = [*ours, *systems], {classified.source: classified, **answers}
        found = evaluate_systems(
            systems,
            truth,
            meteor=meteor,
            on_step=on_step,
            classifiers=answers,
            style=style,
            with_lic=with_lic,
            spice=spice,
        )
    read = [*files, whole, *filter(None, [trained_on])]
    names = Counter(each.name for each in read)  # each run's folder may have a results.json
    read = [
        each if names[each.name] == 1 else replace(each, name=str(each.source.path))
        for each in read
    ]
    notes = [f"{each.name}: {note}" for each in read for note in each.report.notes]
    return replace(found, read=list(map(str, read)), warnings=[*notes, *found.warnings])


def _read(source: Source | Path | Dataset, role: str, limit: int | None) -> Dataset:
    """A reader's refusal names --caption-column, but here that option is the results'."""
    if isinstance(source, Dataset):
        return source
    try:
        return read_dataset(source, limit=limit)
    except InputError as error:
        error.args = (re.sub(r"--(image|caption)-column", rf"--{role}-\1-column", str(error)),)
        raise


def _with_detected_people(dataset: Dataset, export: Export) -> Dataset:
    found = export.additions.people
    return dataset.with_people(
        {n: found[name] for name in found if (n := dataset.index.find(name))}
    )


def _given_labels(export: Export, whole: Dataset, scored: Dataset) -> GivenLabels:
    given = GivenLabels.of(export.path.resolve().name, export, whole)
    if given.people.keys().isdisjoint(scored.captions) and not given.unknown_people:
        raise InputError(f"{export.path}: none of its labels is for an image of {scored.name}")
    return given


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
    written = {n: [text for text in each if text.strip()] for n, each in whole.captions.items()}
    if not any(written.values()):
        raise InputError(f"{whole.name}: all its captions are empty")
    return whole.with_captions({n: each for n, each in written.items() if each})


def _training_part(source: Dataset, *, was_named: bool) -> Dataset | None:
    if Split.TRAIN in source.splits.values():
        return source.require_split(Split.TRAIN)
    return source if was_named else None
