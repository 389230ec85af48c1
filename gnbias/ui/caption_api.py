"""`caption`, the app's one public API endpoint."""

from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError
from gnbias.ui.rendering import MODEL_WORK
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.uploads import uploaded_picture


def add_caption_api(shelf: ModelShelf) -> None:
    def caption(image: dict[str, Any] | None) -> dict[str, Any]:
        """Caption a picture with the gendered baseline and with neutral + classifier."""
        try:
            picture, name = uploaded_picture(image)
            return {"file": name, **shelf.caption(shelf.default, picture).as_json()}
        except GnbiasError as error:
            raise gr.Error(str(error), print_exception=False) from None

    gr.Button(visible=False).click(
        caption,
        gr.Image(visible=False),
        gr.JSON(visible=False),
        api_name="caption",
        preprocess=False,  # Gradio would decode the picture itself, with no limit on its pixels
        **MODEL_WORK,
    )
