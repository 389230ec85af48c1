"""A frozen encoder's features of many pictures, through the cache on disk."""

import errno
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gnbias.base.digests import digest, file_digests
from gnbias.base.errors import GnbiasError
from gnbias.base.labels import Box
from gnbias.base.progress import track
from gnbias.data.dataset import DatasetImage
from gnbias.data.download import fetch_missing
from gnbias.data.pictures.images import crop, open_image
from gnbias.data.pictures.picture import Picture
from gnbias.models import networks
from gnbias.models.batching import outputs
from gnbias.models.cache import Cached, DiskCache
from gnbias.models.devices import processes
from gnbias.models.settings import EncoderSettings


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
    encoder, keys = Cached(networks.encoder(settings), DiskCache()), view_keys(views)
    by_key, group = dict(zip(keys, views, strict=True)), processes()

    def picture(key: str) -> Picture:
        return Picture(key, by_key[key].open)

    # The cache may evict or be full, so the rows are mapped from a file of this run's own.
    with _scratch_file() as file:
        places: dict[str, int] = {}
        shape: tuple[int, ...] = ()

        def store(chosen: Sequence[str], title: str, cost: float | None) -> None:
            nonlocal shape
            rows = track(outputs(encoder, chosen, picture), title, total=len(chosen), cost=cost)
            for key, row in zip(chosen, rows, strict=True):
                if row is not None:
                    places[key], shape = len(places), row.shape
                    file.write(row.tobytes())

        # Each process encodes its own share, and then reads the others'.
        mine = [*by_key][group.process_index :: group.num_processes]
        new = [key for key in mine if not encoder.knows(picture(key))]
        store(new, description, encoding_cost(settings))
        group.wait_for_everyone()
        store(sorted(by_key.keys() - set(new)), "Reading features", None)
        if not places:
            return [None] * len(keys)
        file.flush()
        table = torch.from_numpy(np.memmap(file, np.float16, "c", shape=(len(places), *shape)))
    return [table[places[key]] if key in places else None for key in keys]


@contextmanager
def _scratch_file() -> Iterator[BinaryIO]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        if error.filename or error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise GnbiasError(
            f"{tempfile.gettempdir()}: no room for the features that training reads; "
            "name a folder on a larger disk in TMPDIR"
        ) from error


def image_features(
    images: Sequence[DatasetImage], settings: EncoderSettings, description: str
) -> list[Tensor | None]:
    with processes().main_process_first():
        fetch_missing(images)
    return cached_features([View(image.path) for image in images], settings, description)


def encoding_cost(settings: EncoderSettings) -> float:
    """Of one picture, for `progress.expect`."""
    return (settings.size / 224) ** 2
