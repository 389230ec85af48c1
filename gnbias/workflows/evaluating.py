"""From files on disk to an evaluation."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.export import read_image_labels
from gnbias.coco.caption_set import CaptionSet, read_caption_set
from gnbias.coco.dataset import Dataset
from gnbias.coco.splits import Split
from gnbias.evaluation.evaluate import evaluate_systems
from gnbias.evaluation.meteor import started_meteor
from gnbias.evaluation.results import Evaluation
from gnbias.evaluation.spice import require_spice
from gnbias.evaluation.systems import System, coverage, read_system
from gnbias.evaluation.yardstick import GivenLabels, Yardstick
from gnbias.models.folder import ModelFolder
from gnbias.words.lexicon import Lexicon, Style

log = logging.getLogger(__name__)


def evaluate_files(
    results: Sequence[Path],
    references: Path,
    *,
    labels: Path | None = None,
    training: Path | None = None,
    instances: Path | None = None,
    split: str | None = None,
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
    """`models` are run on the pictures of `references`, which then has to be a COCO folder."""
    if not (results or models):
        raise InputError("name a results file, or a model folder to run")
    if swap_people and not models:
        raise InputError("the context swap needs a model folder to run")
    if models and not references.is_dir():
        raise InputError(f"{references}: running models needs a COCO folder, with its pictures")
    if spice:
        require_spice(spice)
    with started_meteor() as meteor:
        systems = [read_system(path, limit=caption_limit) for path in results]
        answers = {path.stem: read_image_labels(path) for path in classifiers}
        whole = read_caption_set(references, instances=instances, limit=caption_limit)
        scored = _scored_part(whole, systems, split, runs_models=models is not None)
        for system in systems:
            coverage(system, scored)  # so that a mismatch is refused before hours of captioning
        given = GivenLabels(labels.resolve().name, read_image_labels(labels)) if labels else None
        if given and given.labels.keys().isdisjoint(scored.captions):
            raise InputError(f"{labels}: none of its labels is for an image of {scored.name}")
        trained_on = _training_part(
            read_caption_set(training) if training else whole, training is not None
        )
        yardstick = Yardstick(scored, lexicon or Lexicon.read(), given=given, training=trained_on)
        if models:
            from gnbias.workflows.captioning import Captioning  # needs torch

            ours, classified = Captioning(models, Dataset(references)).systems(
                list(scored.captions), yardstick.labels, swap_people=swap_people
            )
            systems, answers = [*ours, *systems], {"classifier": classified, **answers}
        return evaluate_systems(
            systems,
            yardstick,
            meteor=meteor,
            on_step=on_step,
            classifiers=answers,
            style=style,
            with_lic=with_lic,
            spice=spice,
        )


def _scored_part(
    whole: CaptionSet, systems: Sequence[System], split: str | None, *, runs_models: bool
) -> CaptionSet:
    """Without a named split: the splits that the results touch, or for our models the test one."""
    if split is None and runs_models:
        split = Split.TEST if Split.TEST in whole.splits.values() else Split.VAL
    if split is not None:
        whole = whole.require_split(split)
    elif touched := {
        whole.splits[n] for each in systems for n in each.captions if n in whole.splits
    }:
        whole = replace(
            whole.in_splits(touched), name=f"{whole.name} ({', '.join(sorted(touched))})"
        )
    written = {n: [text for text in each if text.strip()] for n, each in whole.captions.items()}
    if not any(written.values()):
        raise InputError(f"{whole.name}: all its captions are empty")
    return replace(whole, captions={n: each for n, each in written.items() if each})


def _training_part(source: CaptionSet, was_named: bool) -> CaptionSet | None:
    if Split.TRAIN in source.splits.values():
        return source.require_split(Split.TRAIN)
    return source if was_named else None
