"""The people in pictures, as the detector finds them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gnbias.base.labels import Box
from gnbias.base.progress import track
from gnbias.data.pictures.picture import Picture
from gnbias.models import networks
from gnbias.models.batching import outputs
from gnbias.models.cache import Cached, DiskCache
from gnbias.models.folder import ModelFolder

if TYPE_CHECKING:
    from gnbias.data.dataset import Person  # needs pandas


class Found(NamedTuple):
    size: tuple[int, int]  # of the picture
    boxes: list[Box]  # in pixels, largest first

    @classmethod
    def detected(cls, output: NDArray[np.float32]) -> Self:
        whole, *rows = output.tolist()
        size = int(whole[2]), int(whole[3])
        boxes = (Box(*row).scaled(*size).clipped(*size) for row in rows)
        return cls(size, sorted((box for box in boxes if box.area > 0), key=lambda box: -box.area))

    @classmethod
    def known(cls, size: tuple[int, int], share_boxes: Sequence[Box]) -> Self:
        boxes = (each.scaled(*size) for each in share_boxes)
        return cls(size, sorted(boxes, key=lambda box: -box.area))

    @property
    def share_boxes(self) -> list[Box]:
        return [box.scaled(1 / self.size[0], 1 / self.size[1]) for box in self.boxes]


def detected_people(paths: Sequence[Path]) -> list[tuple["Person", ...] | None]:
    """Each picture's people, largest first; None where it is unreadable, which is logged.

    Each result is cached at once, so an interrupted run goes on where it stopped.
    """
    from gnbias.data.dataset import Person

    def people(found: Found) -> tuple[Person, ...]:
        pairs = enumerate(zip(found.boxes, found.share_boxes, strict=True), start=1)
        return tuple(Person(number, *boxes) for number, boxes in pairs)

    detector = Cached(networks.detector(ModelFolder().manifest.detector), DiskCache())
    done = track(outputs(detector, paths, Picture.of), "Finding people", total=len(paths))
    return [None if each is None else people(Found.detected(each)) for each in done]
