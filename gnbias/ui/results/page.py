"""The Results page: the shipped models' figures, and the scoring of an uploaded results file."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.paths import shipped
from gnbias.base.worker import Limits, Step, Worker
from gnbias.evaluation.classifier_findings import classifier_section, read_classifier_findings
from gnbias.evaluation.report import evaluation_report
from gnbias.evaluation.results import FORMAT, Evaluation
from gnbias.reports.stored import read_stored
from gnbias.reports.writing import report_html
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render
from gnbias.ui.state import AppState
from gnbias.ui.uploads import column_fields, uploaded_source, using_uploads, without_folders
from gnbias.workflows.uploaded import evaluation_html

LIMITS = Limits(megabytes=5000, seconds=900)  # METEOR alone may take 2,000 MB
_MAX_FILES = 6


def add_results_page(app: gr.Blocks, state: AppState) -> None:
    with gr.Accordion("Score your own captioner", open=False):
        with gr.Row():
            files = [
                gr.File(
                    label="Results: a sheet, JSON or Parquet",
                    file_count="multiple",
                    height=130,
                    elem_id="results-file",
                ),
                gr.File(
                    label="References, if not the loaded data set",
                    height=130,
                    elem_id="references-file",
                ),
                gr.File(label="Gender labels (optional)", height=130, elem_id="labels-file"),
            ]
        with gr.Row():
            columns = [*column_fields("the results"), *column_fields("the references")]
        run = gr.Button("Score", variant="primary")
    report = html_block(render("common/waiting", text="Drawing the results…"), elem_id="results")

    def waiting(step: str) -> tuple[Any, ...]:
        return render("common/waiting", text=f"{step}…"), *[gr.skip()] * len(files)

    def score(
        results: list[str] | None, references: str | None, labels: str | None, *named: str
    ) -> Iterator[Any]:
        given = (references, labels, *(results or []))
        try:
            with using_uploads(*given) as (references_file, labels_file, *paths):
                if not 1 <= len(paths) <= _MAX_FILES:
                    raise InputError(f"choose 1 to {_MAX_FILES} results files")
                study = None if references_file else state.wait_for_study()
                if references_file:
                    source = uploaded_source(references_file, *named[2:])
                elif study:
                    source = study.dataset.source
                else:
                    raise InputError("choose a references file: no data set is loaded")
                yield waiting("Reading the files")
                with closing(Worker(LIMITS)) as worker:
                    for reply in worker.steps(
                        evaluation_html, paths, source, labels_file, *named[:2]
                    ):
                        if isinstance(reply, Step):
                            yield waiting(reply.text)
                        else:
                            html = reply
        except GnbiasError as error:
            html = render(
                "common/problem", title="No scores", message=without_folders(error, *given)
            )
        yield html, *[None] * len(files)

    app.load(stored_results, None, report, concurrency_limit=4, **QUIET)
    run.click(score, [*files, *columns], [report, *files], **QUIET, **REPORT_WORK)


@cache
def stored_results() -> str:
    folder = shipped("assets/results")
    captions = read_stored(Evaluation, folder / "evaluation.json", FORMAT)
    classifier = read_classifier_findings(folder / "classifier.json")
    report = evaluation_report(captions)
    sections = [*report.sections, classifier_section(classifier)]
    return render("results/stored_note") + report_html(replace(report, sections=sections))
