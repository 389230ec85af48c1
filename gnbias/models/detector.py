"""Person boxes for pictures that come without any."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import batched_nms, box_convert
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.paths import shipped
from gnbias.base.threads import ahead
from gnbias.data.pictures.images import open_image
from gnbias.data.pictures.picture import Picture
from gnbias.models.devices import (
    CPU,
    Precision,
    batches,
    device,
    mixed_precision,
    precision,
)
from gnbias.models.int8 import Int8Network
from gnbias.models.pixels import IMAGENET, squashed, to_pixels
from gnbias.models.pretrained import load_pretrained, pinned
from gnbias.models.quantise import Graph
from gnbias.models.settings import DetectorSettings, PretrainedSettings

_MAX_ASPECT = 2.0  # a panorama costs no more than this
_SHORTEST_SIDE = 64  # the 8-bit copy needs two cells of the map each way
# A GPU's batch has one shape, so there the sides are rounded to this. Padding would make a
# picture's boxes depend on the others in its batch.
_BUCKET = 64
_GPU_BATCH = 64
_EPSILON = 1e-5  # of DETR's batch norm
_RANGE_PHOTOS = ("astronaut.png", "cat.png", "grace_hopper.jpg", "photographer.png")
SAME_PERSON_OVERLAP = 0.7  # DETR repeats a box now and then, which would make one person two


class _Scores(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network: Any = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The last layers stay in float32, since bfloat16 would round a box by several pixels."""
        network = self.network
        with mixed_precision(pixels.device):
            queries = network.model(pixel_values=pixels).last_hidden_state.float()
        return network.class_labels_classifier(queries), network.bbox_predictor(queries).sigmoid()


@functools.cache
def _scores(source: PretrainedSettings, device: str) -> _Scores:
    network = load_pretrained(source.name, source.revision, transformers.DetrForObjectDetection)
    if device != CPU:
        _fold_batch_norms(network)
    return _Scores(network.to(memory_format=torch.channels_last)).to(device)


def _fold_batch_norms(network: nn.Module) -> None:
    """Into their convolutions. On their own they run in float32, and take most of a GPU's time."""
    for parent in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, DetrFrozenBatchNorm2d):
                statistics = (norm.running_mean, norm.running_var, _EPSILON, norm.weight, norm.bias)
                layer.weight, layer.bias = fuse_conv_bn_weights(
                    layer.weight, layer.bias, *statistics
                )
                setattr(parent, name, nn.Identity())


def _graph(source: PretrainedSettings) -> Graph:
    photos = [open_image(shipped("assets/examples") / name) for name in _RANGE_PHOTOS]
    examples = [to_pixels([squashed(each, (512, 384))], IMAGENET) for each in photos]
    return Graph(_scores(source, CPU), examples, free_axes=[2, 3])


@functools.cache
def _int8_scores(source: PretrainedSettings) -> Int8Network:
    return Int8Network(source.name, source.key(), functools.partial(_graph, source))


class Detector:
    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings = pinned(settings)
        self._scores = _scores(settings.source, device())
        labels = self._scores.network.config.id2label
        classes = {name: int(index) for index, name in labels.items()}
        if "person" not in classes:
            raise ModelUnavailableError(f'{settings.name}: this detector has no class "person"')
        self._person = classes["person"]

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Picture]) -> list[NDArray[np.float32]]:
        """For each picture, its own box in pixels, and then its people's as shares of its sides."""
        inputs = list(ahead(self._input, pictures))
        buckets: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for n, each in enumerate(inputs):
            buckets[each.shape].append(n)
        chosen = [batch for each in buckets.values() for batch in batches(each, _GPU_BATCH)]
        outputs = [self._run([inputs[n] for n in batch]) for batch in chosen]
        logits, centred = (torch.cat(each).cpu() for each in zip(*outputs, strict=True))
        order = (n for batch in chosen for n in batch)
        people = dict(zip(order, self._people(logits, centred), strict=True))
        return [
            np.vstack([(0, 0, *each.image().size), people[n]]).astype(np.float32)
            for n, each in enumerate(pictures)
        ]

    def _input(self, picture: Picture) -> NDArray[np.uint8]:
        image, step = picture.image(), 1 if device() == CPU else _BUCKET
        scale = self.settings.short_side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        sides = (round(side * scale / step) * step for side in image.size)
        width, height = (max(side, _SHORTEST_SIDE) for side in sides)
        return squashed(image, (width, height))

    def _run(self, inputs: Sequence[NDArray[np.uint8]]) -> Sequence[Tensor]:
        pixels = to_pixels(inputs, IMAGENET, self._scores.network.device)
        if precision(allows_int8=self.settings.int8) is Precision.INT8:
            return list(map(torch.from_numpy, _int8_scores(self.settings.source)(pixels.numpy())))
        # cuDNN plans anew for each size of batch, so they are filled up to a power of two.
        count = len(pixels)
        rows = torch.arange(1 << (count - 1).bit_length(), device=pixels.device) % count
        return [each[:count] for each in self._scores(pixels[rows])]

    def _people(self, logits: Tensor, centred: Tensor) -> list[NDArray[np.float32]]:
        scores = logits.softmax(-1)[..., self._person]  # (pictures, queries)
        found = scores >= self.settings.min_score
        corners, owners = box_convert(centred[found], "cxcywh", "xyxy"), found.nonzero()[:, 0]
        kept = batched_nms(corners, scores[found], owners, SAME_PERSON_OVERLAP)
        boxes, kept_owners = (
            box_convert(corners[kept], "xyxy", "xywh").numpy(),
            owners[kept].numpy(),
        )
        return [boxes[kept_owners == n] for n in range(len(logits))]
