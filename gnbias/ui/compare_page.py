"""The Compare page: its controls, and what happens when they are used."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError, InputError
from gnbias.models.folder import NO_THRESHOLD
from gnbias.ui.comparison_view import comparison_steps
from gnbias.ui.pictures import CocoBrowser, Picture, example_pictures
from gnbias.ui.rendering import MODEL_WORK, QUIET, html_block, render, script
from gnbias.ui.site import Site
from gnbias.ui.uploads import IN_MEMORY_SECONDS, uploaded_picture

Steps = Iterator[tuple[Picture | None, str]]


class ComparePage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, site: Site) -> None:
        self._site, shelf = site, site.shelf
        self._browser: CocoBrowser | None = None
        self._examples = example_pictures()
        self._picture = gr.State(time_to_live=IN_MEMORY_SECONDS)
        html_block(render("compare_heading"))
        with gr.Row(elem_id="compare"):
            sources = gr.Column(scale=1, min_width=280, elem_id="sources")
            with gr.Column(scale=3, min_width=300):
                self._result = html_block(
                    render("welcome"),
                    js=script("api", "seen", "send", "tiles", "result"),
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
            self._threshold = gr.Slider(
                minimum=NO_THRESHOLD,
                maximum=1,
                value=shelf.folder(shelf.default).threshold(),
                step=0.01,
                label="Certainty needed for a gender",
                info="Under it, the classifier says “can’t tell”.",
                buttons=[],
            )
            with tabs:
                with gr.Tab("Your picture"):
                    self._add_own_pictures()
                with gr.Tab("COCO") as tab:
                    self._add_coco(tab)
        chosen = self._model.select(
            lambda name: shelf.folder(name).threshold(), self._model, self._threshold, **QUIET
        )
        for event in (chosen.then, self._threshold.release):
            self._on(event, self._show, self._picture)
        app.load(lambda: gr.Dropdown(list(shelf.folders())), None, self._model, **QUIET)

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
            yield None, render("welcome")
            return
        study, coco = self._site.study, picture.coco
        viewer, seen = study.viewer(request) if study and coco else None, None
        if viewer and coco and not anyway and coco.id in viewer.awaited():
            yield picture, render("withheld", image_id=coco.id)
            return
        try:
            if self._site.shelf.folder(model).identity not in picture.results:
                yield (
                    picture,
                    render("working", name=picture.name, is_cold=self._site.shelf.is_cold),
                )
            for html in comparison_steps(picture, self._site.shelf, model, threshold):
                # Only now, so that a picture which gets no captions costs no vote.
                seen = seen or (viewer.sees_captions_of([coco.id]) if viewer and coco else "")
                yield picture, html + seen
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

        def show_upload(
            file: dict[str, Any] | None, model: str, threshold: float, request: gr.Request
        ) -> Steps:
            try:
                yield from self._show(
                    Picture.of_upload(*uploaded_picture(file)), model, threshold, request
                )
            except GnbiasError as error:
                yield None, render("problem", message=str(error))

        def show_example(
            model: str, threshold: float, event: gr.EventData, request: gr.Request
        ) -> Steps:
            yield from self._show(self._examples.get(str(event.key)), model, threshold, request)

        # Unprocessed, because Gradio would open the file itself, and fail without saying why.
        self._on(upload.upload, show_upload, upload, preprocess=False).then(
            lambda: None, None, upload, **QUIET
        )
        self._on(examples.click, show_example)

    def _coco(self) -> CocoBrowser | None:
        study = self._site.wait_for_study()
        if study and not self._browser:
            self._browser = CocoBrowser(study.dataset)
        return self._browser

    def _add_coco(self, tab: gr.Tab) -> None:
        page_number = gr.State(0)
        shown = gr.Dropdown(list(CocoBrowser.FILTERS), label="Show", filterable=False)
        tiles = html_block("", js=script("tiles"), elem_id="coco-tiles")
        with gr.Row():
            previous = gr.Button("Previous", size="sm", min_width=80)
            following = gr.Button("Next", size="sm", min_width=80)
        typed_id = gr.Textbox(label="Go to an image", placeholder="Id or file name, then Enter")

        def turning(step: int | None) -> Any:
            def turn(shown: str, number: int) -> tuple[int, str]:
                if (browser := self._coco()) is None:
                    return 0, render("no_coco")
                wanted = 0 if step is None else number + step
                page = browser.page(shown, wanted)
                caption = f"{page.total:,} images, page {page.number + 1:,} of {page.pages:,}"
                return page.number, render("tiles", pictures=page.pictures, caption=caption)

            return turn

        def show_id(
            typed: str, model: str, threshold: float, request: gr.Request, *, anyway: bool = False
        ) -> Steps:
            try:
                if (browser := self._coco()) is None:
                    raise InputError("No COCO folder is loaded.")
                yield from self._show(browser.find(typed), model, threshold, request, anyway=anyway)
            except GnbiasError as error:
                yield None, render("problem", message=str(error))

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
