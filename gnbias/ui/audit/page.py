"""The Audit page: the report on a caption set, and the images behind its rows."""

import re
import threading
from dataclasses import dataclass, replace
from functools import cache

import gradio as gr

from gnbias.audit.analysis import Analysis
from gnbias.audit.findings import FORMAT, Audit, run_audit
from gnbias.audit.picking import Picked, pick
from gnbias.audit.report import audit_report
from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.paths import shipped
from gnbias.base.worker import Limits, Worker
from gnbias.data.dataset import Dataset
from gnbias.data.file_kinds import MAX_CAPTIONS, Kind
from gnbias.reports.downloads import html_with_downloads
from gnbias.reports.stored import read_stored
from gnbias.ui.audit.correct import CorrectForm
from gnbias.ui.audit.picked import dialog_html, picked_html
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render, script
from gnbias.ui.report_form import ReportForm, Run, Work, report_block, result_of
from gnbias.ui.state import AppState
from gnbias.ui.upload_jobs import OWN_ROWS, audit_html, pick_from_audit
from gnbias.ui.uploads import IN_MEMORY_SECONDS
from gnbias.words.lexicon import Lexicon

LIMITS = Limits(megabytes=2500, seconds=300)
_MOST_KEPT = 3  # uploaded audits, each in a worker of its own
_COCO = "Data: COCO Captions (Lin et al., 2014; Chen et al., 2015), under CC BY 4.0."


@dataclass(frozen=True)
class _Audited:
    dataset: Dataset
    analysis: Analysis
    html: str


class AuditPage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, state: AppState) -> None:
        self._state = state
        self._loaded: _Audited | None = None
        self._auditing = threading.Lock()
        self._kept: dict[str | None, Worker] = {}  # by the visitor's session, the oldest first
        form = _add_form()
        CorrectForm(app, state)
        waiting = render("common/waiting", text="Reading the captions…")
        report = report_block("audit", waiting, with_rows=True)
        picked = html_block(
            js=script("common/send", "common/tiles", "audit/picked"), elem_id="picked"
        )
        opening = app.load(self._open, None, report, concurrency_limit=4, **QUIET)
        form.connect(app, report, self._run, failure="No audit", queue=REPORT_WORK, opening=opening)
        gr.on([report.click, picked.click], self._pick, None, picked, **QUIET)
        app.unload(self._leave)

    def _of_loaded(self) -> _Audited | None:
        study = self._state.wait_for_study()
        if study is None or not study.dataset.images:
            return None
        with self._auditing:
            if self._loaded is None or self._loaded.dataset is not study.dataset:
                analysis = Analysis(study.dataset, Lexicon.read())
                audit = run_audit(analysis)
                html = html_with_downloads(audit_report(audit), audit, "audit", picks="")
                self._loaded = _Audited(study.dataset, analysis, html)
            return self._loaded

    def _open(self) -> str:
        loaded = self._of_loaded()
        return loaded.html if loaded else _stored_audit()

    def _run(self, run: Run) -> Work[str]:
        session, form = run.request.session_hash, run.form
        self._forget(session)
        study = None if form.file("captions") else self._state.wait_for_study()
        loaded = study.dataset.source if study and study.dataset.images else None
        # Otherwise the rows are those of the loaded data set's own audit.
        stays = bool(form.file("captions") or form.file("boxes"))
        worker = Worker(LIMITS)
        try:
            html = yield from result_of(worker, audit_html, form, loaded, stays)
            if stays:
                self._keep(session, worker)
        finally:
            if self._kept.get(session) is not worker:
                worker.close()
        return html

    def _keep(self, session: str | None, worker: Worker) -> None:
        self._kept[session] = worker
        for oldest in list(self._kept)[:-_MOST_KEPT]:
            self._forget(oldest)
        expiry = threading.Timer(IN_MEMORY_SECONDS, worker.close)
        expiry.daemon = True
        expiry.start()

    def _leave(self, request: gr.Request) -> None:
        self._forget(request.session_hash)

    def _forget(self, session: str | None) -> None:
        if worker := self._kept.pop(session, None):
            worker.close()

    def _picked(self, session: str | None, key: str) -> Picked:
        if not key.startswith(OWN_ROWS) and (loaded := self._of_loaded()):
            return pick(loaded.analysis, key)
        worker = self._kept.get(session)
        if not (worker and worker.is_running):
            raise InputError("These captions are no longer in memory. Press Audit again.")
        return worker.call(pick_from_audit, key.removeprefix(OWN_ROWS))

    def _pick(self, event: gr.EventData, request: gr.Request) -> str:
        # The page, any places on it to show anyway, and the row: "2 0 5|word:kite".
        numbers, _, key = str(event.key).rpartition("|")
        number, *anyway = map(int, re.findall(r"-?[0-9]{1,9}", numbers) or ["0"])
        try:
            picked, study = self._picked(request.session_hash, key), self._state.study
            dataset, viewer = (study.dataset, study.viewer(request)) if study else (None, None)
            return picked_html(picked, key, number, dataset, viewer, anyway=anyway)
        except GnbiasError as error:
            return dialog_html(str(error))


def _add_form() -> ReportForm:
    form = ReportForm("audit", {"--instances": "the box “Boxes”"})
    with gr.Accordion("Audit your own captions", open=False):
        with gr.Row():
            form.add_box(
                "captions",
                "Captions",
                Kind.CAPTIONS,
                f"A sheet, JSON or Parquet, of up to {MAX_CAPTIONS:,} captions. Leave it empty to "
                "audit the loaded data set.",
            )
            form.add_box(
                "labels",
                "Labels",
                Kind.LABELS,
                "Optional: a study’s export, or a sheet with image_id and label. It adds the "
                "audit after cleaning.",
            )
            form.add_box(
                "boxes",
                "Boxes",
                Kind.BOXES,
                "Optional: COCO’s instances file. It adds gender by the person’s size.",
            )
        form.add_columns({"captions": "--"})
        form.add_buttons("Audit")
    return form


@cache
def _stored_audit() -> str:
    audit = read_stored(Audit, shipped("assets/results/audit.json"), FORMAT)
    audit = replace(audit, credits=[_COCO])
    return render("audit/stored_note") + html_with_downloads(audit_report(audit), audit, "audit")
