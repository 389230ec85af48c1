"""Labels belong to people: whom a sheet's rows mean, and which label a caption is held to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS, Label
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId
from gnbias.data.labels.export import Export, PersonKey


@dataclass(frozen=True)
class LabelledPerson:
    label: Label
    annotation_id: int | None = None  # None if the label names only the image
    is_largest: bool | None = True  # None for one of several, where there are no boxes
    size: float = 0  # their share of the picture, or 0 if it is not known


@dataclass(frozen=True)
class GivenLabels:
    """A sheet's labels, or a classifier's answers."""

    source: str
    people: dict[ImageId, list[LabelledPerson]]
    unknown_images: list[str] = field(default_factory=list)
    unknown_people: list[str] = field(default_factory=list)
    has_ranks: bool = False  # an export knows who is the largest, even without the boxes
    sample: frozenset[PersonKey] | None = None  # if given, only these people are scored

    @classmethod
    def of(cls, source: str, export: Export, dataset: Dataset) -> Self:
        # An unknown name is taken out first, since it may read like another image's id.
        unknown = dict.fromkeys(n for n, _ in export.answers if dataset.index.find(n) is None)
        known = {key: answer for key, answer in export.answers.items() if key[0] not in unknown}
        export = replace(export, answers=known).matched_to(dataset)
        by_image: dict[ImageId, dict[int | None, Label]] = {}
        strangers = []
        for (image_id, annotation_id), label in export.labels.items():
            boxes = dataset.people_as_drawn.get(image_id)
            if boxes is None or annotation_id in (None, *(each.annotation_id for each in boxes)):
                by_image.setdefault(image_id, {})[annotation_id] = label
            else:
                strangers.append(person_name(image_id, annotation_id))
        people = {n: _people(n, labels, export, dataset) for n, labels in by_image.items()}
        is_export = export.path.is_dir() or export.path.suffix.lower() == ".zip"
        has_ranks = is_export or bool(export.smaller)
        return cls(source, people, list(unknown), strangers, has_ranks, export.sample)

    def scored_in(self, image_id: ImageId) -> list[LabelledPerson]:
        people = self.people.get(image_id, [])
        if self.sample is None:
            return people
        return [each for each in people if (image_id, each.annotation_id) in self.sample]

    def label_of(self, image_id: ImageId, person: LabelledPerson) -> Label | None:
        """What this sheet says of a person whom another one labels."""
        for each in self.people.get(image_id, ()):
            if each.annotation_id is None or person.annotation_id is None:
                if each.is_largest and person.is_largest:
                    return each.label
            elif each.annotation_id == person.annotation_id:
                return each.label
        return None


def caption_subject(people: Sequence[LabelledPerson]) -> LabelledPerson | None:
    """The largest person, unless a caption could rightly give another's gender instead.

    It does not depend on the caption, so all systems are scored on the same images.
    """
    largest = [each for each in people if each.is_largest is not False]
    labels = {each.label for each in largest}
    if len(labels) != 1 or not {each.label for each in people if each.label in GENDERS} <= labels:
        return None
    return largest[0] if len(largest) == 1 else LabelledPerson(labels.pop())


def person_name(image_id: ImageId, annotation_id: int | None) -> str:
    return image_id if annotation_id is None else f"annotation {annotation_id} of image {image_id}"


def _people(
    image_id: ImageId, labels: dict[int | None, Label], export: Export, dataset: Dataset
) -> list[LabelledPerson]:
    sizes = {
        each.annotation_id: each.share_box.area
        for each in dataset.people_as_drawn.get(image_id, ())
    }
    if None in labels and (first := next(iter(sizes), None)) is not None and first in labels:
        if labels[None] is not labels[first]:
            raise InputError(
                f"{export.path}: the largest person of image {image_id} has two different labels"
            )
        labels = {key: label for key, label in labels.items() if key is not None}
    # Without boxes or an export's ranks, an image's only labelled person counts as its largest.
    may_be_largest = [each for each in labels if (image_id, each) not in export.smaller]
    if None in labels:
        may_be_largest = [None]
    is_certain = len(may_be_largest) == 1
    return [
        LabelledPerson(
            label,
            each,
            is_largest=(is_certain or None) if each in may_be_largest else False,
            size=max(sizes.values(), default=0) if each is None else sizes.get(each, 0),
        )
        for each, label in labels.items()
    ]
