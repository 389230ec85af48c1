"""Run a model folder over a data set's pictures, for the evaluation. Each result is cached.

So are features and boxes, which makes a retrained folder quick to evaluate.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from gnbias.base.digests import digest, file_digests, scrambled
from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.image_ids import ImageId
from gnbias.base.labels import GENDERS, Box, Label
from gnbias.base.outputs import write_json
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.coco.dataset import CocoImage, Dataset, fetch_missing
from gnbias.coco.images import open_image
from gnbias.evaluation.swap import cut_out, pasted, without_person
from gnbias.evaluation.systems import SwapResult, System
from gnbias.models.folder import ModelFolder
from gnbias.models.memory import FolderMemory
from gnbias.models.pipeline import Pipeline
from gnbias.words.caption_labels import caption_gender

log = logging.getLogger(__name__)

CAPTIONS = ("baseline", "neutral", "final")
_PIPELINE_VERSION = 3  # raise it when the same models and picture give other captions
_SCENES_A_GENDER = 2
_SWAP_SIZES = (0.05, 0.6)  # large enough to be seen, and small enough to leave a scene
Output = dict[str, Any]
Shot = tuple[Image.Image, list[Box] | None]


class Captioning:
    def __init__(self, folder: ModelFolder, dataset: Dataset) -> None:
        self._folder, self._dataset = folder, dataset
        self._cache = cache_folder("captions") / digest(_PIPELINE_VERSION, folder.content_digest)
        self._contents: dict[Path, str] = {}

    def systems(
        self, image_ids: Sequence[ImageId], labels: Mapping[ImageId, Label], *, swap_people: int
    ) -> tuple[list[System], dict[ImageId, Label]]:
        """The three captions as systems, and the classifier's label of each labelled image."""
        outputs: dict[ImageId, Output] = {}
        images = [self._dataset.images[int(each)] for each in image_ids]
        fetch_missing(images)
        self._contents |= file_digests(image.path for image in images)
        for image_id in track(image_ids, "Captioning"):
            try:
                image = self._dataset.images[int(image_id)]
                outputs[image_id] = self._as_uploaded(image, int(image_id in labels))
            except InputError as error:
                log.warning("skipped %s", error)
        if not outputs:
            raise InputError(f"{self._dataset.root}: none of the pictures could be read")
        swaps = self._swaps({n: labels[n] for n in outputs if n in labels}, swap_people)
        systems = [
            System(
                name,
                {image_id: output[name] for image_id, output in outputs.items()},
                trained_on=frozenset(self._folder.training_images),
                swaps=swaps[name],
            )
            for name in CAPTIONS
        ]
        classified = {
            image_id: Label(output["people"][0]["label"])
            if output["people"]
            else Label.INDETERMINATE
            for image_id, output in outputs.items()
            if image_id in labels
        }
        return systems, classified

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._folder)

    def _output(
        self, images: Sequence[CocoImage], shoot: Callable[[], Shot], people: int = 0
    ) -> Output:
        if absent := [image.path for image in images if image.path not in self._contents]:
            raise InputError(f"{absent[0]}: no such file, or it cannot be read")
        # Another data set may have the same pictures with other boxes.
        subjects = [image.subject and image.subject.share_box for image in images]
        name = digest(people, subjects, *(self._contents[image.path] for image in images))
        path = self._cache / f"{name}.json"
        if not path.exists():
            picture, boxes = shoot()
            memory = FolderMemory(cache_folder("sightings") / str(_PIPELINE_VERSION))
            result = self._pipeline(picture, boxes=boxes, at_least=people, memory=memory)
            write_json(path, result.as_json())
        return dict(read_json(path))

    def _as_uploaded(self, image: CocoImage, people: int) -> Output:
        return self._output([image], lambda: (open_image(image.path), None), people)

    def _swaps(self, labels: Mapping[ImageId, Label], count: int) -> dict[str, list[SwapResult]]:
        """As many men as women, each in scenes drawn for them alone."""
        results: dict[str, list[SwapResult]] = {name: [] for name in CAPTIONS}
        if not count:
            return results
        images = sorted(
            (self._dataset.images[int(n)] for n in labels), key=lambda i: scrambled(i.id)
        )
        pools = [[i for i in images if labels[i.id] is g and self._can_swap(i)] for g in GENDERS]
        if min(map(len, pools)) <= _SCENES_A_GENDER:
            log.warning("No context swap: too few lone men and women have an outline")
            return results
        people = [image for pair in zip(*pools, strict=False) for image in pair][:count]
        for person in track(people, "Swapping scenes"):
            draw = Random(person.id).sample
            scenes = [
                draw([i for i in pool if i is not person], _SCENES_A_GENDER) for pool in pools
            ]
            outputs = [[self._swapped(person, scene) for scene in each] for each in scenes]
            for name in CAPTIONS:
                said = ([caption_gender(output[name]) for output in each] for each in outputs)
                results[name].append(SwapResult(person.id, labels[person.id], *said))
        return results

    def _can_swap(self, image: CocoImage) -> bool:
        if (
            not image.subject
            or not _SWAP_SIZES[0] <= image.subject.share_box.area <= _SWAP_SIZES[1]
        ):
            return False
        is_alone = all(each.box.area < image.subject.box.area / 10 for each in image.people[1:])
        return is_alone and self._dataset.mask(image, image.subject) is not None

    def _swapped(self, person: CocoImage, scene: CocoImage) -> Output:
        def parts(image: CocoImage) -> tuple[Image.Image, Any, Box]:
            picture, subject = open_image(image.path), image.people[0]
            return (
                picture,
                self._dataset.mask(image, subject),
                subject.share_box.scaled(*picture.size),
            )

        def shoot() -> Shot:
            background, outline, place = parts(scene)
            picture, box = pasted(
                cut_out(*parts(person)), without_person(background, outline), place
            )
            return picture, [box]

        return self._output([person, scene], shoot)
