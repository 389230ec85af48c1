"""Find the people in pictures that come without boxes."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.data.dataset import Person
from gnbias.data.pictures.images import open_image
from gnbias.models.folder import ModelFolder

log = logging.getLogger(__name__)

People = tuple[Person, ...]


def detected_people(paths: Sequence[Path]) -> list[People | None]:
    """Each picture's people, largest first; None where it is unreadable, which is logged.

    Each result is cached at once, so an interrupted run goes on where it stopped.
    """
    cache_path = cache_folder("features")
    return [_detection(cache_path)(path) for path in track(paths, "Finding people")]


@lru_cache(maxsize=1)  # so that many small batches read the cache's index once
def _detection(cache_path: Path) -> Callable[[Path], People | None]:
    from gnbias.models.cache import DiskCache  # these need torch, which the caller may not want
    from gnbias.models.detector import Detector

    detector, cache = Detector(ModelFolder().manifest.detector), DiskCache(cache_path)

    def people(path: Path) -> People | None:
        try:
            image = open_image(path)
        except InputError as error:
            log.warning("skipped %s", error)
            return None
        return tuple(
            Person(number, box, box.scaled(1 / image.width, 1 / image.height))
            for number, box in enumerate(detector(image, cache), start=1)
        )

    return people
