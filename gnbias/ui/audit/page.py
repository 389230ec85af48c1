"""The Audit page: the report on a caption set, and the images behind its rows."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import uuid4

import gradio as gr

from gnbias.audit.analysis import Analysis
from gnbias.audit.findings import FORMAT, Audit, run_audit
from gnbias.audit.picking import Picked, pick
from gnbias.audit.report import audit_report
from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.paths import shipped
from gnbias.base.worker import Limits, Step, Worker
from gnbias.reports.stored import read_stored
from gnbias.reports.writing import report_html
from gnbias.ui.audit.picked import dialog_html, picked_html
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render, script
from gnbias.ui.state import AppState
from gnbias.ui.uploads import (
    IN_MEMORY_SECONDS,
    column_fields,
    uploaded_source,
    using_uploads,
    without_folders,
)
from gnbias.words.lexicon import Lexicon
from gnbias.workflows.uploaded import audit_html, pick_from_audit

LIMITS = Limits(megabytes=2500, seconds=300)
_MOST_KEPT = 3  # uploaded audits, each in a worker of its own


@dataclass(frozen=True)
class _Audited:
    analysis: Analysis
    html: str


class AuditPage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, state: AppState) -> None:
        self._state = state
        self._loaded: _Audited | None = None
        self._auditing = threading.Lock()
        self._kept: dict[str, Worker] = {}  # the oldest first
        own = gr.State()  # the key in `_kept` of this visitor's upload, while its report is shown
        with gr.Accordion(
            "Audit your own captions, or compare before and after cleaning", open=False
        ):
            with gr.Row():
                captions = gr.File(
                    label="Captions: a sheet, JSON or Parquet",
                    height=130,
                    elem_id="audit-captions",
                )
                labels = gr.File(
                    label="Reviewed labels: an export’s zip or labels.csv",
                    height=130,
                    elem_id="audit-labels",
                )
            with gr.Row():
                columns = column_fields("the captions")
            run = gr.Button("Audit", variant="primary")
        report = html_block(
            render("common/waiting", text="Reading the captions…"),
            js=script("common/tiles"),
            elem_id="audit",
        )
        picked = html_block(
            js=script("common/send", "common/tiles", "audit/picked"), elem_id="picked"
        )
        app.load(self._open, None, report, concurrency_limit=4, **QUIET)
        run.click(
            self._run,
            [captions, labels, own, *columns],
            [report, own, captions, labels],
            **QUIET,
            **REPORT_WORK,
        )
        gr.on([report.click, picked.click], self._pick, own, picked, **QUIET)

    def _of_loaded(self) -> _Audited | None:
        study = self._state.wait_for_study()
        if study is None or not study.dataset.images:
            return None
        with self._auditing:
            if self._loaded is None:
                analysis = Analysis(study.dataset, Lexicon.read())
                html = report_html(audit_report(run_audit(analysis)), pickable=True)
                self._loaded = _Audited(analysis, html)
        return self._loaded

    def _open(self) -> str:
        loaded = self._of_loaded()
        return loaded.html if loaded else _stored_audit()

    def _run(
        self, captions: str | None, labels: str | None, previous: str | None, *columns: str
    ) -> Iterator[tuple[Any, ...]]:
        yield _waiting("Reading the captions")
        self._forget(previous)
        worker, own = Worker(LIMITS), None
        try:
            with using_uploads(captions, labels) as (captions_file, labels_file):
                study = None if captions_file else self._state.wait_for_study()
                if captions_file:
                    source = uploaded_source(captions_file, *columns)
                elif study and study.dataset.images:
                    source = study.dataset.source
                else:
                    raise InputError("choose a captions file: no data set is loaded")
                for reply in worker.steps(audit_html, source, labels_file, bool(captions_file)):
                    if isinstance(reply, Step):
                        yield _waiting(reply.text)
                    else:
                        html = reply
                own = self._keep(worker) if captions_file else None
        except GnbiasError as error:
            html = render(
                "common/problem", title="No audit", message=without_folders(error, captions, labels)
            )
        finally:
            if own is None:
                worker.close()
        yield html, own, None, None

    def _keep(self, worker: Worker) -> str:
        own = uuid4().hex
        self._kept[own] = worker
        for oldest in list(self._kept)[:-_MOST_KEPT]:
            self._forget(oldest)
        expiry = threading.Timer(IN_MEMORY_SECONDS, self._forget, [own])
        expiry.daemon = True
        expiry.start()
        return own

    def _forget(self, own: str | None) -> None:
        if worker := self._kept.pop(own or "", None):
            worker.close()

    def _picked(self, own: str | None, key: str) -> Picked:
        if own is None and (loaded := self._of_loaded()):
            return pick(loaded.analysis, key)
        worker = self._kept.get(own or "")
        if not (worker and worker.is_running):
            raise InputError("These captions are no longer in memory. Upload them again.")
        return worker.call(pick_from_audit, key)

    def _pick(self, own: str | None, event: gr.EventData, request: gr.Request) -> str:
        # The page, any places on it to show anyway, and the row: "2 0 5|word:kite".
        numbers, _, key = str(event.key).rpartition("|")
        number, *anyway = map(int, re.findall(r"-?[0-9]{1,9}", numbers) or ["0"])
        try:
            picked, study = self._picked(own, key), self._state.study
            dataset, viewer = (study.dataset, study.viewer(request)) if study else (None, None)
            return picked_html(picked, key, number, dataset, viewer, anyway=anyway)
        except GnbiasError as error:
            return dialog_html(str(error))


@cache
def _stored_audit() -> str:
    audit = read_stored(Audit, shipped("assets/results/audit.json"), FORMAT)
    return render("audit/stored_note") + report_html(audit_report(audit))


def _waiting(step: str) -> tuple[Any, ...]:
    return render("common/waiting", text=f"{step}…"), *[gr.skip()] * 3
