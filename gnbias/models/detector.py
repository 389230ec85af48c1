"""Person boxes for pictures that come without any."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from torchvision.ops import box_convert, nms

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.labels import Box
from gnbias.base.paths import shipped
from gnbias.data.pictures.images import open_image
from gnbias.models.cache import OutputCache, cached_outputs
from gnbias.models.int8 import Export, Int8Network, is_int8
from gnbias.models.pretrained import IMAGENET_MEAN, IMAGENET_STD, load_pretrained, pinned, to_pixels
from gnbias.models.settings import DetectorSettings, PretrainedSettings

_MAX_ASPECT = 2.0  # a panorama costs no more than this
_SHORTEST_SIDE = 64  # the 8-bit copy needs two cells of the map each way
_RANGE_PHOTOS = ("astronaut.png", "cat.png", "grace_hopper.jpg", "photographer.png")
SAME_PERSON_OVERLAP = 0.7  # DETR repeats a box now and then, which would make one person two


@functools.cache
def _network(name: str, revision: str | None) -> Any:
    network = load_pretrained(name, revision, transformers.DetrForObjectDetection)
    return network.to(memory_format=torch.channels_last)


class _Scores(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(pixel_values=pixels)
        return output.logits, output.pred_boxes


def _export(source: PretrainedSettings) -> Export:
    photos = [open_image(shipped("assets/examples") / name) for name in _RANGE_PHOTOS]
    examples = [to_pixels(each, (512, 384), IMAGENET_MEAN, IMAGENET_STD)[None] for each in photos]
    return Export(_Scores(_network(source.name, source.revision)), examples, free_axes=[2, 3])


@functools.cache
def _int8_network(source: PretrainedSettings) -> Int8Network:
    return Int8Network(source.name, source.key(), functools.partial(_export, source))


class Detector:
    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings = pinned(settings)
        self.network = _network(settings.name, settings.revision)
        classes = {name: int(index) for index, name in self.network.config.id2label.items()}
        if "person" not in classes:
            raise ModelUnavailableError(f'{settings.name}: this detector has no class "person"')
        self._person = classes["person"]

    def __call__(self, image: Image.Image, cache: OutputCache | None = None) -> list[Box]:
        """The people in the picture, largest first."""
        [rows] = self.share_boxes([image], cache)
        boxes = [Box(*row).scaled(*image.size).clipped(*image.size) for row in rows.tolist()]
        return sorted((box for box in boxes if box.area > 0), key=lambda box: -box.area)

    def share_boxes(self, images: Sequence[Image.Image], cache: OutputCache | None) -> list[Tensor]:
        """For each picture (people, 4), as shares of its sides."""
        key = self.settings.key() + " int8" * is_int8(self.settings, self.network.device)
        return cached_outputs(cache, key, images, self._search)

    @torch.no_grad()
    def _search(self, images: Sequence[Image.Image]) -> list[Tensor]:
        """Only pictures of one shape share a batch, as padding would move the boxes."""
        device, found = self.network.device, dict[int, Tensor]()
        is_copy = is_int8(self.settings, device)
        network = _int8_network(self.settings.source) if is_copy else _Scores(self.network)
        pixels = [self._pixels(each) for each in images]
        batches: dict[object, list[int]] = {}
        for n, each in enumerate(pixels):
            batches.setdefault(n if is_copy else each.shape, []).append(n)  # the copy takes one
        for batch in batches.values():
            logits, centred = network(torch.stack([pixels[n] for n in batch]).to(device))
            found.update(zip(batch, map(self._people, logits.cpu(), centred.cpu()), strict=True))
        return [found[n] for n in range(len(images))]

    def _pixels(self, image: Image.Image) -> Tensor:
        scale = self.settings.short_side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        width, height = (max(round(side * scale), _SHORTEST_SIDE) for side in image.size)
        return to_pixels(image, (width, height), IMAGENET_MEAN, IMAGENET_STD)

    def _people(self, logits: Tensor, centred: Tensor) -> Tensor:
        scores = logits.softmax(-1)[:, self._person]  # (queries,)
        found = scores >= self.settings.min_score
        corners = box_convert(centred[found], "cxcywh", "xyxy")
        kept = corners[nms(corners, scores[found], SAME_PERSON_OVERLAP)]
        boxes: Tensor = box_convert(kept, "xyxy", "xywh")
        return boxes
