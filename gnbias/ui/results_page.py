"""The Results page: the shipped models' figures, and the scoring of an uploaded results file."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.stored import read_stored
from gnbias.evaluation.report import evaluation_report
from gnbias.evaluation.results import FORMAT, Evaluation
from gnbias.reports.writing import report_html
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render
from gnbias.ui.site import Site
from gnbias.ui.stored import stored_results
from gnbias.ui.uploads import using_uploads, without_folders

MAX_SECONDS = 900
_MAX_FILES = 6
_PACKAGE_PARENT = Path(__file__).resolve().parents[2]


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
                options = [
                    "--references",
                    source,
                    *(["--labels", labels_file] if labels_file else []),
                ]
                for html in _scoring([*paths, *options]):
                    yield html, *[gr.skip()] * len(files)
        except GnbiasError as error:
            html = render("problem", title="No scores", message=without_folders(error, *given))
        yield html, *[None] * len(files)

    app.load(stored_results, None, report, concurrency_limit=4, **QUIET)
    run.click(score, files, [report, *files], **QUIET, **REPORT_WORK)


def _scoring(arguments: list[Any]) -> Iterator[str]:
    """Each step, and then the report. A process of its own keeps the scorers off the reviewers."""
    yield render("waiting", text="Reading the files…")
    with tempfile.TemporaryDirectory() as folder:
        saved, line = Path(folder, "evaluation.json"), ""
        command = [
            sys.executable,
            "-m",
            "gnbias",
            "evaluate",
            *arguments,
            "--json",
            "--save",
            saved,
        ]
        search_path = os.pathsep.join(
            filter(None, [str(_PACKAGE_PARENT), os.environ.get("PYTHONPATH")])
        )
        with subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "PYTHONPATH": search_path},
        ) as process:
            if hasattr(os, "setpriority"):
                os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            deadline = threading.Timer(MAX_SECONDS, process.kill)
            deadline.start()
            try:
                for line in process.stderr or ():
                    if line.startswith(("Tokenising", "Scoring ")):
                        yield render("waiting", text=f"{line.strip()}…")
            finally:
                deadline.cancel()
                process.kill()
        if not saved.exists():
            cause = line.strip().removeprefix("gnbias: ")
            raise InputError(
                cause
                if line.startswith("gnbias: ")
                else "scoring stopped; use `gnbias evaluate` for a file of this size"
            )
        yield report_html(evaluation_report(read_stored(Evaluation, saved, FORMAT)))
