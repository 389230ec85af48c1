"""HTML from templates, with all text escaped."""

import base64
import io
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from gnbias.base.labels import Answer
from gnbias.base.templates import templates_in

STATIC = Path(__file__).with_name("static")
QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# Heavy work waits in Gradio's queue, one job of each kind at a time. Votes never enter it.
MODEL_WORK: dict[str, Any] = {"concurrency_id": "models", "concurrency_limit": 1}
REPORT_WORK: dict[str, Any] = {"concurrency_id": "reports", "concurrency_limit": 1}
_templates = templates_in(Path(__file__).with_name("templates"))
_templates.globals["names"] = {
    Answer.MALE: "Appears male",
    Answer.FEMALE: "Appears female",
    Answer.INDETERMINATE: "Can’t tell",
    Answer.WRONG_BOX: "Wrong box",
    Answer.SKIP: "Skip",
}


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(**values)


def html_block(value: str = "", *, js: str | None = None, **options: Any) -> gr.HTML:
    """Our own HTML, without Gradio's styles and click handler."""
    return gr.HTML(value, js_on_load=js, apply_default_css=False, **options)


def script(*names: str) -> str:
    return "\n".join((STATIC / f"{name}.js").read_text(encoding="utf-8") for name in names)


def data_url(image: Image.Image, longest_side: int) -> str:
    """The picture inside the page itself, so that no copy is left on the server."""
    small, jpeg = image.copy(), io.BytesIO()
    small.thumbnail((longest_side, longest_side))
    small.save(jpeg, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
