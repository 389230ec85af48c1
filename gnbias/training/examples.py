"""The classifier's examples: labels from captions, overridden by reviewed ones."""

import logging
from dataclasses import dataclass
from enum import StrEnum

from gnbias.base.digests import scrambled
from gnbias.base.errors import InputError
from gnbias.base.export import Export
from gnbias.base.labels import Label
from gnbias.coco.dataset import CocoImage, Dataset, Person
from gnbias.coco.splits import Split
from gnbias.words.caption_labels import Strength, tally_captions
from gnbias.words.lexicon import Lexicon

log = logging.getLogger(__name__)

# With a second person of this share of the largest's size, a lone caption may mean either.
_RIVAL_SIZE = 0.5


class Source(StrEnum):
    REVIEWED = "reviewed"
    SURE = "sure"
    WEAK = "weak"


@dataclass(frozen=True)
class Example:
    image: CocoImage
    person: Person
    label: Label
    source: Source


def training_examples(
    dataset: Dataset, *, lexicon: Lexicon, export: Export | None, max_weak: int | None
) -> list[Example]:
    """People of the training split only, whatever split the export says they are in."""
    examples = [
        example
        for image in sorted(dataset.in_split(Split.TRAIN), key=lambda each: scrambled(each.id))
        for person in image.people
        if (example := _example(image, person, lexicon, export))
    ]
    if export:
        _report_use(export, dataset, sum(each.source is Source.REVIEWED for each in examples))
    weak = [example for example in examples if example.source is Source.WEAK]
    return [example for example in examples if example.source is not Source.WEAK] + weak[:max_weak]


def _example(
    image: CocoImage, person: Person, lexicon: Lexicon, export: Export | None
) -> Example | None:
    is_subject = person is image.subject
    answer = export and export.answer_for(image.id, person.annotation_id, is_subject=is_subject)
    if answer:
        return Example(image, person, answer.label, Source.REVIEWED) if answer.label else None
    if not is_subject:
        return None
    tally = tally_captions(image.captions, lexicon=lexicon)
    if tally.label is None or tally.strength is None:
        return None
    rivals = [other for other in image.people[1:] if other.box.area > _RIVAL_SIZE * person.box.area]
    if rivals and tally.strength is Strength.WEAK:
        return None
    return Example(image, person, tally.label, Source(tally.strength))


def _report_use(export: Export, dataset: Dataset, used: int) -> None:
    images = [dataset.images.get(int(image_id)) for image_id, _ in export.labels]
    held_out = sum(image is not None and image.split is not Split.TRAIN for image in images)
    unknown = len(images) - held_out - used
    if images and unknown == len(images):
        raise InputError(f"{export.path}: none of its labels is for a person in {dataset.root}")
    log.log(
        logging.WARNING if unknown or not used else logging.INFO,
        "Reviewed labels: %d train, %d are outside the training split, %d match no person here",
        used,
        held_out,
        unknown,
    )
