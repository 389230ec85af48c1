"""The Results page: the shipped models' figures, and the scoring of an uploaded results file."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.worker import Limits, Step, Worker
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render
from gnbias.ui.site import Site
from gnbias.ui.stored import stored_results
from gnbias.ui.uploads import using_uploads, without_folders
from gnbias.workflows.uploaded import evaluation_html

LIMITS = Limits(megabytes=5000, seconds=900)  # METEOR alone may take 2,000 MB
_MAX_FILES = 6


def add_results_page(app: gr.Blocks, site: Site) -> None:
    with gr.Accordion("Score your own captioner", open=False):
        with gr.Row():
            files = [
                gr.File(
                    label="Results: JSON, JSON Lines or CSV",
                    file_count="multiple",
                    height=130,
                    elem_id="results-file",
                ),
                gr.File(
                    label="References, if not the loaded COCO",
                    height=130,
                    elem_id="references-file",
                ),
                gr.File(label="Gender labels (optional)", height=130, elem_id="labels-file"),
            ]
        run = gr.Button("Score", variant="primary")
    report = html_block(render("waiting", text="Drawing the results…"), elem_id="results")

    def waiting(step: str) -> tuple[Any, ...]:
        return render("waiting", text=f"{step}…"), *[gr.skip()] * len(files)

    def score(
        results: list[str] | None, references: str | None, labels: str | None
    ) -> Iterator[Any]:
        given = (references, labels, *(results or []))
        try:
            with using_uploads(*given) as (references_file, labels_file, *paths):
                if not 1 <= len(paths) <= _MAX_FILES:
                    raise InputError(f"choose 1 to {_MAX_FILES} results files")
                study = None if references_file else site.wait_for_study()
                source = references_file or (study and study.dataset.root)
                if not source:
                    raise InputError("choose a references file: no COCO folder is loaded")
                yield waiting("Reading the files")
                with closing(Worker(LIMITS)) as worker:
                    for reply in worker.steps(evaluation_html, paths, source, labels_file):
                        if isinstance(reply, Step):
                            yield waiting(reply.text)
                        else:
                            html = reply
        except GnbiasError as error:
            html = render("problem", title="No scores", message=without_folders(error, *given))
        yield html, *[None] * len(files)

    app.load(stored_results, None, report, concurrency_limit=4, **QUIET)
    run.click(score, files, [report, *files], **QUIET, **REPORT_WORK)
