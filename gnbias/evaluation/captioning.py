"""Run our models or another captioner over a data set's pictures, for the evaluation.

Each result is cached. So are features and boxes, which makes a retrained folder quick to evaluate.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from gnbias.base.digests import digest, file_digests, stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.labels import GENDERS, Box, Label
from gnbias.base.outputs import write_json
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.correction.pipeline import Pipeline
from gnbias.correction.results import Policy
from gnbias.data.dataset import DatasetImage
from gnbias.data.download import fetch_missing
from gnbias.data.ids import ImageId, as_json
from gnbias.data.pictures.images import open_image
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
_PIPELINE_VERSION = 4  # raise it when the same models and picture give other captions
_SCENES_A_GENDER = 2
_SWAP_SIZES = (0.05, 0.6)  # large enough to be seen, and small enough to leave a scene
Output = dict[str, Any]


class Captioning:
    def __init__(
        self,
        folder: ModelFolder,
        references: References,
        captioner: Captioner | None = None,
        policy: Policy | None = None,
    ) -> None:
        """`captioner` takes the baseline's place, and `policy` is a `Pipeline` call's."""
        self._folder, self._references, self._dataset = folder, references, references.dataset
        self._captioner, self._policy = captioner, policy
        # Nothing tells when a user's function has changed, so its results are not kept.
        key = getattr(captioner, "key", None)
        name = digest(_PIPELINE_VERSION, folder.content_digest, key, policy)
        self._cache = cache_folder("captions") / name if key or not captioner else None
        self._features = DiskCache()
        self._contents: dict[Path, str] = {}

    def systems(self, *, swap_people: int) -> tuple[list[System], GivenLabels]:
        """The three captions as systems, and the classifier's answer for each labelled person."""
        images, labels = list(self._dataset.images.values()), self._references.labels
        fetch_missing(images)
        self._contents |= file_digests(image.path for image in images)
        if not self._contents:
            raise InputError(
                f"{self._dataset.source.path}: none of its pictures, such as {images[0].path}, is "
                "there; name their folder with --images"
            )
        outputs: dict[ImageId, Output] = {}
        answers: dict[ImageId, list[LabelledPerson]] = {}
        fault = None
        for image in track(images, "Captioning"):
            try:
                outputs[image.id], answers[image.id] = self._captioned(image)
            except InputError as error:
                log.warning("skipped %s", error)
                fault = error
        if not outputs:
            raise InputError(f"{self._dataset.source.path}: no picture was captioned: {fault}")
        swaps = self._swaps({n: labels[n] for n in outputs if n in labels}, swap_people)
        trained_on = frozenset(self._folder.trained_among(images))
        systems = [
            System(
                name,
                {image_id: output[name] for image_id, output in outputs.items()},
                # What another captioner has seen is not known. Our classifier shapes its `final`.
                trained_on=frozenset() if self._captioner and name != "final" else trained_on,
                swaps=swaps[name],
            )
            for name in CAPTIONS
        ]
        return systems, GivenLabels("classifier", answers)

    def _captioned(self, image: DatasetImage) -> tuple[Output, list[LabelledPerson]]:
        """A label that names nobody is held against the largest person whom the detector finds."""
        people = self._references.people.get(image.id, [])
        needs_detector = any(person.annotation_id is None for person in people)
        output = self._output([image], partial(open_image, image.path), int(needs_detector))
        boxes = {each.annotation_id: each.share_box for each in image.people}
        answers = []
        for person in people:
            if person.annotation_id is None:
                seen = output["people"]
            elif box := boxes.get(person.annotation_id):
                seen = self._in_box(image, box)["people"]
            else:
                continue
            label = Label(seen[0]["label"]) if seen else Label.INDETERMINATE
            answers.append(replace(person, label=label))
        return output, answers

    def _in_box(self, image: DatasetImage, shares: Box) -> Output:
        def classified() -> Output:
            picture, corrector = open_image(image.path), self._pipeline.corrector
            scene = corrector.scene(picture, share_boxes=[shares], cache=self._features)
            return {"people": [each.as_json() for each in scene.people([0])]}

        return self._cached([image], classified, shares)

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._folder)

    def _output(
        self, images: Sequence[DatasetImage], shoot: Callable[[], Image.Image], people: int
    ) -> Output:
        """Of the picture that `shoot` makes from these images. At least `people` are classified."""

        def captioned() -> Output:
            return self._pipeline(
                shoot(),
                captioner=self._captioner,
                policy=self._policy,
                at_least=people,
                memory=self._features,
            ).as_json()

        return self._cached(images, captioned, people)

    def _cached(
        self, images: Sequence[DatasetImage], compute: Callable[[], Output], key: object
    ) -> Output:
        """`key` is whatever else decides what `compute` gives."""
        if absent := [image.path for image in images if image.path not in self._contents]:
            raise InputError(f"{absent[0]}: no such file, or it cannot be read")
        if self._cache is None:
            return compute()
        # Another data set may have the same pictures with other boxes.
        subjects = [image.subject and image.subject.share_box for image in images]
        name = digest(key, subjects, *(self._contents[image.path] for image in images))
        path = self._cache / f"{name}.json"
        if not path.exists():
            write_json(path, compute())
        return dict(read_json(path))

    def _swaps(self, labels: Mapping[ImageId, Label], count: int) -> dict[str, list[SwapResult]]:
        """As many men as women, each in scenes drawn for them alone."""
        results: dict[str, list[SwapResult]] = {name: [] for name in CAPTIONS}
        if not count:
            return results
        images = sorted(
            (self._dataset.images[n] for n in labels), key=lambda i: stable_sort_key(i.id)
        )
        pools = [[i for i in images if labels[i.id] is g and self._can_swap(i)] for g in GENDERS]
        if min(map(len, pools)) <= _SCENES_A_GENDER:
            log.warning("No context swap: too few lone men and women have an outline")
            return results
        people = [image for pair in zip(*pools, strict=False) for image in pair][:count]
        for person in track(people, "Swapping scenes"):
            draw = Random(as_json(person.id)).sample
            scenes = [
                draw([i for i in pool if i is not person], _SCENES_A_GENDER) for pool in pools
            ]
            outputs = [[self._swapped(person, scene) for scene in each] for each in scenes]
            for name in CAPTIONS:
                said = ([caption_gender(output[name]) for output in each] for each in outputs)
                results[name].append(SwapResult(*said))
        return results

    def _can_swap(self, image: DatasetImage) -> bool:
        if (
            not image.subject
            or not _SWAP_SIZES[0] <= image.subject.share_box.area <= _SWAP_SIZES[1]
        ):
            return False
        is_alone = all(each.box.area < image.subject.box.area / 10 for each in image.people[1:])
        return is_alone and self._dataset.mask(image, image.subject) is not None

    def _swapped(self, person: DatasetImage, scene: DatasetImage) -> Output:
        def parts(image: DatasetImage) -> tuple[Image.Image, Any, Box]:
            picture, subject = open_image(image.path), image.people[0]
            return (
                picture,
                self._dataset.mask(image, subject),
                subject.share_box.scaled(*picture.size),
            )

        def shoot() -> Image.Image:
            """Without the pasted box: the detector has to find the person, as it would in use."""
            background, outline, place = parts(scene)
            return pasted(cut_out(*parts(person)), without_person(background, outline), place)[0]

        return self._output([person, scene], shoot, 0)
