"""A frozen encoder's features of many pictures, through the cache on disk."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gnbias.base.digests import digest, file_digests
from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.base.progress import track
from gnbias.data.dataset import DatasetImage
from gnbias.data.download import fetch_missing
from gnbias.data.pictures.images import crop, open_image
from gnbias.models.cache import DiskCache
from gnbias.models.devices import device, processes
from gnbias.models.encoder import Encoder, features_key
from gnbias.models.pretrained import pinned
from gnbias.models.settings import EncoderSettings

log = logging.getLogger(__name__)

_BATCH = 8


class View(NamedTuple):
    """A whole picture, or one box in it. The box is given as shares of the picture's sides."""

    path: Path
    share_box: Box | None = None
    outline: Callable[[], NDArray[np.bool_] | None] | None = None  # to grey out all but the person

    def open(self) -> Image.Image:
        image = open_image(self.path)
        if not self.share_box:
            return image
        return crop(
            image, self.share_box.scaled(*image.size), self.outline() if self.outline else None
        )


def view_keys(views: Sequence[View]) -> list[str]:
    """By the files' content, so they hold on another host, and need no picture decoded."""
    contents = file_digests(view.path for view in views)

    def key(view: View) -> str:
        box = [round(value, 5) for value in view.share_box or ()]
        return digest(contents.get(view.path, view.path), box, view.outline is not None)

    return list(map(key, views))


def cached_features(
    views: Sequence[View], settings: EncoderSettings, description: str
) -> list[Tensor | None]:
    """Each view's features, or None where its picture is unreadable, which is logged."""
    settings = pinned(settings)
    network, cache, keys = features_key(settings, device()), DiskCache(), view_keys(views)
    # Each process encodes its own share, whatever the others have written meanwhile.
    group = processes()
    mine = list(zip(keys, views, strict=True))[group.process_index :: group.num_processes]
    missing = {key: view for key, view in mine if cache.get((network, key)) is None}
    opened = _opened(missing, description, encoding_cost(settings))
    while batch := dict(islice(opened, _BATCH)):
        for key, features in zip(batch, Encoder(settings)(list(batch.values())), strict=True):
            cache[network, key] = features
    group.wait_for_everyone()
    if group.num_processes > 1:
        cache = DiskCache()
    return [cache.get((network, key)) for key in keys]


def image_features(
    images: Sequence[DatasetImage], settings: EncoderSettings, description: str
) -> list[Tensor | None]:
    with processes().main_process_first():
        fetch_missing(images)
    return cached_features([View(image.path) for image in images], settings, description)


def encoding_cost(settings: EncoderSettings) -> float:
    """Of one picture, for `progress.expect`."""
    return (settings.size / 224) ** 2


def _opened(
    views: dict[str, View], description: str, cost: float
) -> Iterator[tuple[str, Image.Image]]:
    for key, view in track(views.items(), description, cost=cost):
        try:
            yield key, view.open()
        except InputError as error:
            log.warning("skipped %s", error)
