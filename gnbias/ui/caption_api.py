"""`caption`, the app's one public API endpoint."""

from dataclasses import replace
from typing import Any

import gradio as gr
from PIL import Image

from gnbias.base.errors import GnbiasError
from gnbias.ui.decoding import FULL_SIZE
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.problems import without_paths
from gnbias.ui.rendering import MODEL_WORK
from gnbias.ui.uploads import uploaded_picture


def captioned(models: ModelRegistry, picture: Image.Image, name: str) -> dict[str, Any]:
    """With boxes in the pixels of the picture that was sent, which may have been scaled down."""
    result, (width, height) = models.caption(models.default, picture), picture.info[FULL_SIZE]
    scale = (width / picture.width, height / picture.height)
    people = [replace(each, box=each.box.scaled(*scale)) for each in result.people]
    referents = [
        replace(each, boxes=tuple(box.scaled(*scale) for box in each.boxes))
        for each in result.referents
    ]
    return {"file": name, **replace(result, people=people, referents=referents).as_json()}


def add_caption_api(models: ModelRegistry) -> None:
    def caption(image: dict[str, Any] | None) -> dict[str, Any]:
        """Caption a picture with the gendered baseline and with neutral + classifier."""
        try:
            return captioned(models, *uploaded_picture(image))
        except GnbiasError as error:
            raise gr.Error(without_paths(str(error)), print_exception=False) from None

    gr.Button(visible=False).click(
        caption,
        gr.Image(visible=False),
        gr.JSON(visible=False),
        api_name="caption",
        preprocess=False,  # Gradio would decode the picture itself, with no limit on its pixels
        **MODEL_WORK,
    )
