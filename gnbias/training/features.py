"""A resumable, memory-mapped cache of a frozen encoder's features."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from gnbias.base.digests import digest, file_digests
from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.labels import Box
from gnbias.base.outputs import replacing, write_json
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.coco.dataset import CocoImage, fetch_missing
from gnbias.coco.images import crop, open_image
from gnbias.models.devices import processes
from gnbias.models.encoder import Encoder
from gnbias.models.hub import pinned
from gnbias.models.settings import EncoderSettings

log = logging.getLogger(__name__)

_PREPROCESSING_VERSION = 1  # raise it when the same picture and settings give other features
_SHARD_ROWS = 256  # the most that an interruption can cost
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


Row = NDArray[np.float16]


def view_keys(views: Sequence[View]) -> list[str | None]:
    """By the pictures' content, so they hold on another host. None where there is no file."""
    contents = file_digests(view.path for view in views)

    def key(view: View) -> str:
        box = [round(value, 5) for value in view.share_box or ()]
        return digest(contents[view.path], box, view.outline is not None)

    return [key(view) if view.path in contents else None for view in views]


def cached_features(
    views: Sequence[View], settings: EncoderSettings, description: str
) -> list[Row | None]:
    """Each view's features, or None where its picture is unreadable, which is logged."""
    settings = pinned(settings)
    folder = cache_folder("features") / digest(_PREPROCESSING_VERSION, settings.key())
    rows = _read_shards(folder)
    keys = view_keys(views)
    # Each process encodes its own share, whatever the others have written meanwhile.
    team = processes()
    mine = list(zip(keys, views, strict=True))[team.process_index :: team.num_processes]
    if missing := [(key, view) for key, view in mine if key not in rows]:
        _extract(missing, Encoder(settings), folder, description)
    team.wait_for_everyone()
    if any(key not in rows for key in keys):
        rows = _read_shards(folder)
    return [rows.get(key) if key else None for key in keys]


def image_features(
    images: Sequence[CocoImage], settings: EncoderSettings, description: str
) -> list[Row | None]:
    with processes().main_process_first():
        fetch_missing(images)
    return cached_features([View(image.path) for image in images], settings, description)


def stack(rows: Sequence[Row]) -> torch.Tensor:
    return torch.from_numpy(np.stack(rows))


def _extract(
    views: list[tuple[str | None, View]], encoder: Encoder, folder: Path, description: str
) -> None:
    keys: list[str] = []
    waiting: list[Image.Image] = []
    encoded: list[torch.Tensor] = []
    for number, (key, view) in enumerate(track(views, description), start=1):
        try:
            waiting.append(view.open())
            keys.append(key or "")
        except InputError as error:
            log.warning("skipped %s", error)
        is_last = number == len(views)
        if waiting and (len(waiting) == _BATCH or is_last):
            encoded.append(encoder(waiting))
            waiting = []
        if keys and (len(keys) == _SHARD_ROWS or is_last):
            _write_shard(folder, keys, torch.cat(encoded))
            keys, encoded = [], []


def _write_shard(folder: Path, keys: list[str], features: torch.Tensor) -> None:
    # Named by content, so that several processes can fill one cache. The keys are written last:
    # a shard without them does not exist.
    shard = folder / digest(*keys)
    with replacing(shard.with_suffix(".npy")) as scratch:
        np.save(scratch, features.numpy())
    write_json(shard.with_suffix(".json"), keys, indent=None)


def _read_shards(folder: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for index in sorted(folder.glob("*.json")):
        try:
            features = _mapped(index.with_suffix(".npy"))
            rows.update(zip(read_json(index), features, strict=True))
        except (FileNotFoundError, ValueError, EOFError, InputError):
            log.warning("%s is damaged; its features are computed again", index)
            index.unlink(missing_ok=True)
    return rows


def _mapped(path: Path) -> Row:
    """NumPy's own map keeps its file open, and full COCO has more shards than macOS allows."""
    layout = np.load(path, mmap_mode="r")
    content = torch.from_file(str(path), size=layout.offset + layout.nbytes, dtype=torch.uint8)
    return content.numpy()[layout.offset :].view(np.float16).reshape(layout.shape)
