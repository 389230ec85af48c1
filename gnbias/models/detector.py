"""Person boxes for pictures that come without any."""

import functools
from typing import Any

import torch
import transformers
from PIL import Image
from torchvision.ops import box_convert, nms

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.labels import Box
from gnbias.models.cache import OutputCache, cached_outputs
from gnbias.models.pretrained import IMAGENET_MEAN, IMAGENET_STD, load_pretrained, pinned, to_pixels
from gnbias.models.settings import DetectorSettings

_MAX_ASPECT = 2.0  # a panorama costs no more than this
SAME_PERSON_OVERLAP = 0.7  # DETR repeats a box now and then, which would make one person two


@functools.cache
def _network(name: str, revision: str | None) -> Any:
    network = load_pretrained(name, revision, transformers.DetrForObjectDetection)
    return network.to(memory_format=torch.channels_last)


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
        [rows] = cached_outputs(
            cache, self.settings.key(), [image], lambda new: map(self._share_boxes, new)
        )
        boxes = [Box(*row).scaled(*image.size).clipped(*image.size) for row in rows.tolist()]
        return sorted((box for box in boxes if box.area > 0), key=lambda box: -box.area)

    @torch.no_grad()
    def _share_boxes(self, image: Image.Image) -> torch.Tensor:
        scale = self.settings.short_side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        width, height = (max(round(side * scale), 32) for side in image.size)
        pixels = to_pixels(image, (width, height), IMAGENET_MEAN, IMAGENET_STD)[None]
        output = self.network(pixel_values=pixels.to(self.network.device))
        scores = output.logits[0].softmax(-1)[:, self._person].cpu()  # (queries,)
        found = scores >= self.settings.min_score
        corners = box_convert(output.pred_boxes[0].cpu()[found], "cxcywh", "xyxy")
        kept = corners[nms(corners, scores[found], SAME_PERSON_OVERLAP)]
        boxes: torch.Tensor = box_convert(kept, "xyxy", "xywh")
        return boxes
