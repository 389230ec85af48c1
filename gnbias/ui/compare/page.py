"""The Compare page: its controls, and what happens when they are used."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError, InputError
from gnbias.models.folder import NO_THRESHOLD
from gnbias.ui.compare.comparison import comparison_steps
from gnbias.ui.pictures import DatasetBrowser, Picture, example_pictures
from gnbias.ui.rendering import MODEL_WORK, QUIET, html_block, render, script
from gnbias.ui.state import AppState
from gnbias.ui.uploads import IN_MEMORY_SECONDS, uploaded_picture

Steps = Iterator[tuple[Picture | None, str]]


class ComparePage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, state: AppState) -> None:
        self._state, models = state, state.models
        self._browser: DatasetBrowser | None = None
        self._examples = example_pictures()
        self._picture = gr.State(time_to_live=IN_MEMORY_SECONDS)
        html_block(render("compare/heading"))
        with gr.Row(elem_id="compare"):
            sources = gr.Column(scale=1, min_width=280, elem_id="sources")
            with gr.Column(scale=3, min_width=300):
                self._result = html_block(
                    render("compare/welcome"),
                    js=script("common/send", "common/tiles", "compare/result"),
                    elem_id="result",
                )
        with sources:
            tabs = gr.Tabs()
            self._model = gr.Dropdown(
                list(models.folders()), value=models.default, label="Model", filterable=False
            )
            # The result holds both versions, and the style sheet shows one: see compare.css.
            gr.Checkbox(
                True,
                label="Add gender from the classifier",
                info="Switch it off to keep our caption neutral.",
                interactive=True,
                elem_id="gendering",
            )
            self._threshold = gr.Slider(
                minimum=NO_THRESHOLD,
                maximum=1,
                value=models.folder(models.default).threshold(),
                step=0.01,
                label="Certainty needed for a gender",
                info="Under it, the classifier says “can’t tell”.",
                buttons=[],
            )
            with tabs:
                with gr.Tab("Your picture"):
                    self._add_own_pictures()
                with gr.Tab("Data set") as tab:
                    self._add_dataset(tab)
        chosen = self._model.select(
            lambda name: models.folder(name).threshold(), self._model, self._threshold, **QUIET
        )
        for event in (chosen.then, self._threshold.release):
            self._on(event, self._show, self._picture)
        app.load(lambda: gr.Dropdown(list(models.folders())), None, self._model, **QUIET)

    def _on(self, event: Any, handler: Any, *inputs: Any, **options: Any) -> Any:
        """All captioning waits in one line and none is dropped, so the last choice shows last."""
        return event(
            handler,
            [*inputs, self._model, self._threshold],
            [self._picture, self._result],
            trigger_mode="multiple",
            **MODEL_WORK,
            **QUIET,
            **options,
        )

    def _show(
        self,
        picture: Picture | None,
        model: str,
        threshold: float,
        request: gr.Request,
        *,
        anyway: bool = False,
    ) -> Steps:
        if picture is None:
            yield None, render("compare/welcome")
            return
        study, image = self._state.study, picture.image
        viewer, seen = study.viewer(request) if study and image else None, None
        if viewer and image and not anyway and image.id in viewer.awaited():
            yield picture, render("compare/withheld", image_id=image.id)
            return
        try:
            if self._state.models.folder(model).identity not in picture.results:
                yield (
                    picture,
                    render(
                        "compare/working", name=picture.name, is_cold=self._state.models.is_cold
                    ),
                )
            for html in comparison_steps(picture, self._state.models, model, threshold):
                # Only now, so that a picture which gets no captions costs no vote.
                seen = seen or (viewer.sees_captions_of([image.id]) if viewer and image else "")
                yield picture, html + seen
        except GnbiasError as error:
            yield picture, render("common/problem", message=str(error))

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
        tiles = render("compare/tiles", pictures=self._examples, caption="Or try an example")
        examples = html_block(tiles, js=script("common/tiles", "compare/paste"), elem_id="examples")

        def show_upload(
            file: dict[str, Any] | None, model: str, threshold: float, request: gr.Request
        ) -> Steps:
            try:
                yield from self._show(
                    Picture.of_upload(*uploaded_picture(file)), model, threshold, request
                )
            except GnbiasError as error:
                yield None, render("common/problem", message=str(error))

        def show_example(
            model: str, threshold: float, event: gr.EventData, request: gr.Request
        ) -> Steps:
            yield from self._show(self._examples.get(str(event.key)), model, threshold, request)

        # Unprocessed, because Gradio would open the file itself, and fail without saying why.
        self._on(upload.upload, show_upload, upload, preprocess=False).then(
            lambda: None, None, upload, **QUIET
        )
        self._on(examples.click, show_example)

    def _browse(self) -> DatasetBrowser | None:
        study = self._state.wait_for_study()
        if study and not self._browser:
            self._browser = DatasetBrowser(study.dataset)
        return self._browser

    def _add_dataset(self, tab: gr.Tab) -> None:
        page_number = gr.State(0)
        shown = gr.Dropdown(list(DatasetBrowser.FILTERS), label="Show", filterable=False)
        tiles = html_block("", js=script("common/tiles"), elem_id="dataset-tiles")
        with gr.Row():
            previous = gr.Button("Previous", size="sm", min_width=80)
            following = gr.Button("Next", size="sm", min_width=80)
        typed_id = gr.Textbox(label="Go to an image", placeholder="Id or file name, then Enter")

        def turning(step: int | None) -> Any:
            def turn(shown: str, number: int) -> tuple[int, str]:
                if (browser := self._browse()) is None:
                    return 0, render("compare/no_dataset")
                wanted = 0 if step is None else number + step
                page = browser.page(shown, wanted)
                caption = f"{page.total:,} images, page {page.number + 1:,} of {page.pages:,}"
                return page.number, render("compare/tiles", pictures=page.pictures, caption=caption)

            return turn

        def show_id(
            typed: str, model: str, threshold: float, request: gr.Request, *, anyway: bool = False
        ) -> Steps:
            try:
                if (browser := self._browse()) is None:
                    raise InputError("No data set is loaded.")
                yield from self._show(browser.find(typed), model, threshold, request, anyway=anyway)
            except GnbiasError as error:
                yield None, render("common/problem", message=str(error))

        def show_tile(
            model: str, threshold: float, event: gr.EventData, request: gr.Request
        ) -> Steps:
            yield from show_id(str(event.key), model, threshold, request)

        def show_anyway(
            model: str, threshold: float, event: gr.EventData, request: gr.Request
        ) -> Steps:
            yield from show_id(str(event.key), model, threshold, request, anyway=True)

        paging = {"inputs": [shown, page_number], "outputs": [page_number, tiles], **QUIET}
        gr.on([tab.select, shown.change], turning(None), **paging)
        previous.click(turning(-1), **paging)
        following.click(turning(+1), **paging)
        self._on(typed_id.submit, show_id, typed_id)
        self._on(tiles.click, show_tile)
        self._on(self._result.click, show_anyway)
