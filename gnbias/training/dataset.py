"""Make any data set ready to train on: give it people and splits, and tie labels to its people."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torchvision.ops import box_convert, box_iou

from gnbias.base.errors import InputError, option
from gnbias.base.labels import Answer, Box
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, Person, Split
from gnbias.data.download import fetch_missing
from gnbias.data.ids import ImageId
from gnbias.data.labels.export import Export, PersonKey
from gnbias.data.labels.phrases import Phrase, read_phrases
from gnbias.data.source import Source
from gnbias.models.detector import SAME_PERSON_OVERLAP
from gnbias.models.devices import processes
from gnbias.models.people import detected_people

log = logging.getLogger(__name__)

_IMAGES_NAMED = 3


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    export: Export | None  # with only the answers that are for one of the data set's people
    seeded_splits: dict[ImageId, str]  # empty if the data set has splits of its own
    facts: list[str]  # for the report
    warnings: list[str]
    phrases: Sequence[Phrase] = ()


def read_training_data(
    source: Source | Dataset,
    export: Export | None = None,
    *,
    needs_people: bool = True,
    phrases: Path | None = None,
) -> TrainingData:
    """Without `needs_people`, the detector runs only if there are labels to place."""
    own = source if isinstance(source, Dataset) else read_dataset(source)
    log.info("%s", own)
    dataset = export.completing(own) if export else own.with_seeded_split()
    _require_pictures(dataset)
    facts, warnings = [str(own)], list[str]()
    if not own.splits:
        counts = Counter(dataset.splits[each] for each in dataset.images)
        facts.append(
            f"It has no splits, so a seeded one is used: {counts[Split.TRAIN]:,} images train, "
            f"{counts[Split.VAL]:,} validate and {counts[Split.TEST]:,} test."
        )
        log.info("%s", facts[-1])
    if phrases and not own.people_as_drawn:
        raise InputError(
            f"{phrases}: phrases name people by annotation id, and {own.name} has no boxes"
        )
    if export:  # before the detector's long run
        _require_any(export, own, any(own.index.find(name) for name, _ in export.answers))
    if needs_people or export:
        # Where there are boxes, the detector stands in only for those whose frame is unknown.
        dataset = _with_detected_people(dataset, own.people_as_drawn or dataset.images)
        if not own.people_as_drawn:
            facts.append("It has no boxes, so its people are the detector’s.")
    if export:
        export, warnings = _for_known_people(export, dataset)
    seeded = {} if own.splits else dict(dataset.splits)
    described = read_phrases(phrases, dataset) if phrases else []
    return TrainingData(dataset, export, seeded, facts, warnings, described)


def _require_pictures(dataset: Dataset) -> None:
    paths = [image.path for image in dataset.images.values()]
    if not (dataset.on_demand or any(path.is_file() for path in paths)):
        raise InputError(
            f"{dataset.source.path}: none of its pictures is there, such as {paths[0]}; "
            "name their folder with " + option("images")
        )


def _with_detected_people(dataset: Dataset, among: Collection[ImageId]) -> Dataset:
    images = [
        image
        for image in dataset.images.values()
        if image.id in among and not image.has_boxes and image.split is not Split.UNUSED
    ]
    if not images:
        return dataset
    with processes().main_process_first():
        fetch_missing(images)
        found = zip(images, detected_people([image.path for image in images]), strict=True)
    return dataset.with_people({image.id: people for image, people in found if people is not None})


def _for_known_people(export: Export, dataset: Dataset) -> tuple[Export, list[str]]:
    """Each answer under its person's annotation id, and warnings of those that are left out."""
    matched = export.matched_to(dataset)
    boxes = {(dataset.index.find(name), n): box for (name, n), box in export.boxes.items()}
    answers: dict[PersonKey, Answer] = {}
    left_out: dict[str, list[ImageId]] = {}
    # An answer that names its person goes last, to outrank one for "the largest".
    for key in sorted(matched.answers, key=lambda each: each[1] is not None):
        image_id, number = key
        people = dataset.people.get(image_id, ())
        person = next((each for each in people if number in (None, each.annotation_id)), None)
        if image_id not in dataset.images:
            why = "their image is not in the data set"
        elif person is None:
            why = "their image has no such person"
        elif key in boxes and not _is_box_of(boxes[key], person):
            why = "their box is not that person’s in the data set"
        else:
            answers[image_id, person.annotation_id] = matched.answers[key]
            continue
        left_out.setdefault(why, []).append(image_id)
    warnings = [
        f"Labels left out because {why}: {len(ids):,} ({', '.join(ids[:_IMAGES_NAMED])}"
        f"{', …' if len(ids) > _IMAGES_NAMED else ''})."
        for why, ids in left_out.items()
    ]
    for each in warnings:
        log.warning("%s", each)
    _require_any(export, dataset, bool(answers))
    usable = replace(matched, answers=answers, smaller=matched.smaller.intersection(answers))
    trains = [dataset.images[image_id].split is Split.TRAIN for image_id, _ in usable.labels]
    log.log(
        logging.INFO if any(trains) else logging.WARNING,
        "Reviewed labels: %d in the training split, and %d outside it",
        trains.count(True),
        trains.count(False),
    )
    return usable, warnings


def _require_any(export: Export, dataset: Dataset, is_any_usable: bool) -> None:
    if not is_any_usable:
        raise InputError(
            f"{export.path}: none of its labels is for a person in {dataset.source.path}"
        )


def _is_box_of(box: Box, person: Person) -> bool:
    corners = box_convert(torch.tensor([box, person.box], dtype=torch.float), "xywh", "xyxy")
    return bool(box_iou(corners[:1], corners[1:]) >= SAME_PERSON_OVERLAP)
