"""The pages' HTML, with all text escaped, and their scripts and styles."""

import json
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from gnbias.base.labels import Answer
from gnbias.reports.templates import templates_in

_HERE = Path(__file__).parent
SCRIPTS_PATH = "/gnbias-scripts"
# The common ones first, so that a page's own rules win.
STYLE_SHEETS = sorted(_HERE.glob("*/*.css"), key=lambda path: (path.parent.name != "common", path))
QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# Heavy work waits in Gradio's queue, one job of each kind at a time. Votes never enter it.
MODEL_WORK: dict[str, Any] = {"concurrency_id": "models", "concurrency_limit": 1}
REPORT_WORK: dict[str, Any] = {"concurrency_id": "reports", "concurrency_limit": 1}
_START_BLOCK = (_HERE / "common/start_block.js").read_text(encoding="utf-8")
_templates = templates_in(_HERE)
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


def script(*modules: str) -> str:
    """What Gradio runs for a block: it loads these ES modules, and calls each one's `start`."""
    urls = json.dumps([f"{SCRIPTS_PATH}/{name}.js" for name in modules])
    return f"const urls = {urls};\n{_START_BLOCK}"


def scripts_route() -> Route:
    """Serves the scripts, and no other file."""
    files = {path.relative_to(_HERE).as_posix(): path for path in _HERE.glob("*/*.js")}

    async def respond(request: Request) -> Response:
        if path := files.get(request.path_params["name"]):
            headers = {"Cache-Control": "no-cache"}
            return FileResponse(path, media_type="text/javascript", headers=headers)
        return Response(status_code=404)

    return Route(f"{SCRIPTS_PATH}/{{name:path}}", respond)
