"""Run our models or another captioner over a data set's pictures, for the evaluation.

Each result is cached. So are features and boxes, which makes a retrained folder quick to evaluate.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from PIL import Image

from gnbias.base.digests import digest, file_digest, stable_sort_key
from gnbias.base.errors import InputError, option
from gnbias.base.labels import GENDERS, Box, Label
from gnbias.base.progress import track
from gnbias.correction.comparison import Comparison, compare, compare_each
from gnbias.correction.corrector import Corrector
from gnbias.correction.results import Policy
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.download import fetch_missing
from gnbias.data.ids import ImageId, as_json
from gnbias.data.pictures.images import open_image
from gnbias.data.pictures.picture import Picture
from gnbias.data.sample import Sample
from gnbias.evaluation.labels import GivenLabels, LabelledPerson
from gnbias.evaluation.references import References
from gnbias.evaluation.swap import SwapResult, cut_out, pasted, without_person
from gnbias.evaluation.systems import System
from gnbias.models.cache import DiskCache
from gnbias.models.captioners.protocol import Captioner
from gnbias.models.folder import ModelFolder
from gnbias.words.caption_labels import caption_gender

log = logging.getLogger(__name__)

CAPTIONS = ("baseline", "neutral", "final")
_SWAP_VERSION = 1  # raise it when the same two images give another picture
_SCENES_A_GENDER = 2
_SWAP_SIZES = (0.05, 0.6)  # large enough to be seen, and small enough to leave a scene
Comparing = Callable[[Iterable[Sample]], Iterator[Comparison]]


def captioned_systems(
    folder: ModelFolder,
    references: References,
    captioner: Captioner | None = None,
    policy: Policy | None = None,
    *,
    swap_people: int,
) -> tuple[list[System], GivenLabels]:
    """The three captions as systems, and the classifier's answer for each labelled person.

    `captioner` and `policy` are those of `compare`.
    """
    dataset, labels = references.dataset, references.labels
    images = list(dataset.images.values())
    fetch_missing(images)
    if not any(image.path.is_file() for image in images):
        raise InputError(
            f"{dataset.source.path}: none of its pictures, such as {images[0].path}, is "
            "there; name their folder with " + option("images")
        )
    options: dict[str, Any] = {"models": folder.path, "captioner": captioner, "policy": policy}
    options |= {"at_least": 0, "cache": DiskCache()}
    made = compare_each((Sample(image.id, image.path, ()) for image in images), **options)
    results: dict[ImageId, Comparison] = {}
    for image, result in zip(images, track(made, "Captioning", total=len(images)), strict=True):
        if isinstance(result, InputError):
            log.warning("skipped %s", result)
        else:
            results[image.id] = result
    if not results:
        raise InputError(f"{dataset.source.path}: no picture was captioned: {result}")
    known = {n: labels[n] for n in results if n in labels}
    swaps = _swaps(partial(compare, **options), dataset, known, swap_people)
    trained_on = frozenset(folder.trained_among(images))
    systems = [
        System(
            name,
            {image_id: getattr(result, name) for image_id, result in results.items()},
            # What another captioner has seen is not known. Our classifier shapes its `final`.
            trained_on=frozenset() if captioner and name != "final" else trained_on,
            swaps=swaps[name],
        )
        for name in CAPTIONS
    ]
    return systems, _classified(folder, references, [dataset.images[n] for n in results])


def _classified(
    folder: ModelFolder, references: References, images: Sequence[DatasetImage]
) -> GivenLabels:
    """A label that names nobody is held against the largest person whom the detector finds."""
    asked: list[tuple[LabelledPerson, Sample]] = []
    for image in images:
        boxes: dict[int | None, tuple[Box] | None] = {None: None}
        boxes |= {each.annotation_id: (each.share_box,) for each in image.people}
        asked += [
            (person, Sample(image.id, image.path, ("",), boxes[person.annotation_id]))
            for person in references.people.get(image.id, [])
            if person.annotation_id in boxes
        ]
    corrector = Corrector(models=folder.path, cache=DiskCache())
    stream = corrector.stream((sample for _, sample in asked), at_least=1)
    answers: dict[ImageId, list[LabelledPerson]] = {image.id: [] for image in images}
    for (person, _), done in zip(
        asked, track(stream, "Classifying", total=len(asked)), strict=True
    ):
        seen = done.captions[0].evidence.people
        label = seen[0].label if seen else Label.INDETERMINATE
        answers[done.sample.id].append(replace(person, label=label))
    return GivenLabels("classifier", answers)


def _swaps(
    comparing: Comparing, dataset: Dataset, labels: Mapping[ImageId, Label], count: int
) -> dict[str, list[SwapResult]]:
    """As many men as women, each in scenes drawn for them alone."""
    results: dict[str, list[SwapResult]] = {name: [] for name in CAPTIONS}
    if not count:
        return results
    images = sorted((dataset.images[n] for n in labels), key=lambda i: stable_sort_key(i.id))
    pools = [[i for i in images if labels[i.id] is g and _can_swap(dataset, i)] for g in GENDERS]
    if min(map(len, pools)) <= _SCENES_A_GENDER:
        log.warning("No context swap: too few lone men and women have an outline")
        return results
    people = [image for pair in zip(*pools, strict=False) for image in pair][:count]

    def samples(person: DatasetImage) -> Iterator[Sample]:
        draw = Random(as_json(person.id)).sample
        for pool in pools:
            for scene in draw([i for i in pool if i is not person], _SCENES_A_GENDER):
                yield _swapped(dataset, person, scene)

    made = comparing(each for person in people for each in samples(person))
    for _ in track(people, "Swapping scenes"):
        by_gender = [[next(made) for _ in range(_SCENES_A_GENDER)] for _ in pools]
        for name in CAPTIONS:
            said = ([caption_gender(getattr(n, name)) for n in each] for each in by_gender)
            results[name].append(SwapResult(*said))
    return results


def _can_swap(dataset: Dataset, image: DatasetImage) -> bool:
    if not image.subject or not _SWAP_SIZES[0] <= image.subject.share_box.area <= _SWAP_SIZES[1]:
        return False
    is_alone = all(each.box.area < image.subject.box.area / 10 for each in image.people[1:])
    return is_alone and dataset.mask(image, image.subject) is not None


def _swapped(dataset: Dataset, person: DatasetImage, scene: DatasetImage) -> Sample:
    """Without the pasted box: the detector has to find the person, as it would in use."""

    def parts(image: DatasetImage) -> tuple[Image.Image, Any, Box]:
        picture, subject = open_image(image.path), image.people[0]
        return picture, dataset.mask(image, subject), subject.share_box.scaled(*picture.size)

    def shoot() -> Image.Image:
        background, outline, place = parts(scene)
        return pasted(cut_out(*parts(person)), without_person(background, outline), place)[0]

    # Another data set may have the same pictures with other boxes.
    sources = [(file_digest(each.path), each.people[0].share_box) for each in (person, scene)]
    return Sample(person.id, Picture(digest(_SWAP_VERSION, sources), shoot), ())
