"""A person's outline from their box, for pictures that come without outlines. It uses SAM 2."""

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional

from gnbias.base.labels import Box
from gnbias.models.pretrained import IMAGENET_MEAN, IMAGENET_STD, load_pretrained, to_pixels

_NAME, _REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"


class Segmenter:
    def __init__(self) -> None:
        self.network = load_pretrained(_NAME, _REVISION, transformers.Sam2Model)

    @torch.no_grad()
    def __call__(self, image: Image.Image, box: Box) -> NDArray[np.bool_]:
        """True on the person's pixels."""
        side, device = self.network.config.prompt_encoder_config.image_size, self.network.device
        x, y, w, h = box.scaled(side / image.width, side / image.height)
        logits = self.network(
            pixel_values=to_pixels(image, (side, side), IMAGENET_MEAN, IMAGENET_STD)[None].to(
                device
            ),
            input_boxes=torch.tensor([[[x, y, x + w, y + h]]], device=device),
            multimask_output=False,
        ).pred_masks[0]  # (1, 1, H, W)
        resized = functional.interpolate(logits, (image.height, image.width), mode="bilinear")
        return (resized[0, 0] > 0).cpu().numpy()
