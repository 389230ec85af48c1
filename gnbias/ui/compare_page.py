"""The Compare page: its controls, and what happens when they are used."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError
from gnbias.review.queue import send_to_review
from gnbias.ui.comparison_view import comparison_html
from gnbias.ui.pictures import CocoBrowser, Picture, example_pictures
from gnbias.ui.rendering import html_block, render, script
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.study import Study

_QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
Steps = Iterator[tuple[Picture | None, str]]


class ComparePage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, shelf: ModelShelf, study: Study | None) -> None:
        self._shelf, self._study = shelf, study
        self._examples = example_pictures()
        self._picture = gr.State()
        html_block(render("compare_heading"))
        with gr.Row(elem_id="compare"):
            sources = gr.Column(scale=1, min_width=280, elem_id="sources")
            with gr.Column(scale=3, min_width=300):
                self._result = html_block(
                    render("welcome"),
                    js=script("result"),
                    server_functions=[self._sender()],
                    elem_id="result",
                )
        with sources:
            tabs = gr.Tabs()
            self._model = gr.Dropdown(
                list(shelf.folders()), value=shelf.default, label="Model", filterable=False
            )
            # The result holds both versions, and the style sheet shows one: see compare.css.
            gr.Checkbox(
                True,
                label="Add gender from the classifier",
                info="Switch it off to keep our caption neutral.",
                interactive=True,
                elem_id="gendering",
            )
            with tabs:
                with gr.Tab("Your picture"):
                    self._add_own_pictures()
                with gr.Tab("COCO"):
                    self._add_coco(app)
        self._on(self._model.select, self._show, self._picture)
        app.load(lambda: gr.Dropdown(list(shelf.folders())), None, self._model, **_QUIET)

    def _on(self, event: Any, handler: Any, *inputs: Any, **options: Any) -> Any:
        """All captioning waits in one line and none is dropped, so the last choice shows last."""
        return event(
            handler,
            [*inputs, self._model],
            [self._picture, self._result],
            trigger_mode="multiple",
            concurrency_id="models",
            concurrency_limit=1,
            **_QUIET,
            **options,
        )

    def _show(self, picture: Picture | None, model: str) -> Steps:
        if picture is None:
            yield None, render("welcome")
            return
        yield picture, render("working", name=picture.name, is_cold=self._shelf.is_cold)
        try:
            yield picture, comparison_html(picture, self._shelf.pipeline(model), model)
        except GnbiasError as error:
            yield picture, render("problem", message=str(error))

    def _add_own_pictures(self) -> None:
        upload = gr.Image(
            label="Your picture",
            show_label=False,
            sources=["upload", "clipboard"],
            buttons=[],
            height=200,
            placeholder="Drop, paste or choose a photo",
            elem_id="upload",
        )
        tiles = render("tiles", pictures=self._examples, caption="Or try an example")
        examples = html_block(tiles, js=script("tiles", "paste"), elem_id="examples")

        def show_upload(file: dict[str, Any] | None, model: str) -> Steps:
            path = Path(file["path"]) if file and file.get("path") else None
            yield from self._show(Picture(path, path.name) if path else None, model)

        def show_example(model: str, event: gr.EventData) -> Steps:
            yield from self._show(self._examples.get(str(event.key)), model)

        # Unprocessed, because Gradio would open the file itself, and fail without saying why.
        self._on(upload.upload, show_upload, upload, preprocess=False).then(
            lambda: None, None, upload, **_QUIET
        )
        self._on(examples.click, show_example)

    def _add_coco(self, app: gr.Blocks) -> None:
        if self._study is None:
            html_block(render("no_coco"))
            return
        browser, page_number = CocoBrowser(self._study.dataset), gr.State(0)
        shown = gr.Dropdown(browser.FILTERS, label="Show", filterable=False)
        tiles = html_block("", js=script("tiles"), elem_id="coco-tiles")
        with gr.Row():
            previous = gr.Button("Previous", size="sm", min_width=80)
            following = gr.Button("Next", size="sm", min_width=80)
        typed_id = gr.Textbox(label="Go to an image", placeholder="Id or file name, then Enter")

        def turn(shown: str, number: int) -> tuple[int, str]:
            page = browser.page(shown, number)
            caption = f"{page.total:,} images, page {page.number + 1:,} of {page.pages:,}"
            return page.number, render("tiles", pictures=page.pictures, caption=caption)

        def show_id(typed: str, model: str) -> Steps:
            try:
                yield from self._show(browser.find(typed), model)
            except GnbiasError as error:
                yield None, render("problem", message=str(error))

        def show_tile(model: str, event: gr.EventData) -> Steps:
            yield from show_id(str(event.key), model)

        paging = {"inputs": [shown, page_number], "outputs": [page_number, tiles], **_QUIET}
        gr.on([app.load, shown.change], lambda shown, _: turn(shown, 0), **paging)
        previous.click(lambda shown, number: turn(shown, number - 1), **paging)
        following.click(lambda shown, number: turn(shown, number + 1), **paging)
        self._on(typed_id.submit, show_id, typed_id)
        self._on(tiles.click, show_tile)

    def _sender(self) -> Any:
        def send(image_id: object) -> str:
            if self._study is None or not isinstance(image_id, int):
                return "Only images of the loaded COCO folder can be reviewed."
            try:
                is_new = send_to_review(self._study.database, image_id)
            except GnbiasError as error:
                return f"Not sent: {error}"
            return "Sent to the front of the review queue." if is_new else "Sent before."

        return send
