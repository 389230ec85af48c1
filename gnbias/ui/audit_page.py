"""The Audit page: the report on a caption set, and the images behind its rows."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from gnbias.audit.analysis import Analysis
from gnbias.audit.findings import run_audit
from gnbias.audit.report import audit_report
from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.export import read_image_labels
from gnbias.coco.caption_set import CaptionSet, read_caption_set
from gnbias.reports.writing import report_html
from gnbias.ui.picked_view import dialog_html, picked_html
from gnbias.ui.rendering import QUIET, REPORT_WORK, html_block, render, script
from gnbias.ui.site import Site
from gnbias.ui.stored import stored_audit
from gnbias.ui.uploads import IN_MEMORY_SECONDS, using_uploads, without_folders
from gnbias.words.lexicon import Lexicon


@dataclass(frozen=True)
class _Audited:
    analysis: Analysis
    html: str


class AuditPage:
    """Builds itself into the Blocks that is open."""

    def __init__(self, app: gr.Blocks, site: Site) -> None:
        self._site = site
        self._loaded: _Audited | None = None
        self._auditing = threading.Lock()
        own, shows_own = gr.State(time_to_live=IN_MEMORY_SECONDS), gr.State(False)
        with gr.Accordion(
            "Audit your own captions, or compare before and after cleaning", open=False
        ):
            with gr.Row():
                captions = gr.File(
                    label="Captions: COCO, Karpathy, JSON Lines or CSV",
                    height=130,
                    elem_id="audit-captions",
                )
                labels = gr.File(
                    label="Reviewed labels: an export’s zip or labels.csv",
                    height=130,
                    elem_id="audit-labels",
                )
            run = gr.Button("Audit", variant="primary")
        report = html_block(
            render("waiting", text="Reading the captions…"), js=script("tiles"), elem_id="audit"
        )
        picked = html_block(js=script("api", "send", "tiles", "picked"), elem_id="picked")
        app.load(self._open, None, report, concurrency_limit=4, **QUIET)
        run.click(
            self._run,
            [captions, labels],
            [report, own, shows_own, captions, labels],
            **QUIET,
            **REPORT_WORK,
        )
        gr.on([report.click, picked.click], self._pick, [own, shows_own], picked, **QUIET)

    def _of_loaded(self) -> _Audited | None:
        study = self._site.wait_for_study()
        if study is None or not study.dataset.images:
            return None
        with self._auditing:
            if self._loaded is None:
                analysis = Analysis(CaptionSet.of_dataset(study.dataset), Lexicon.read())
                self._loaded = _Audited(analysis, _html(analysis, None))
        return self._loaded

    def _open(self) -> str:
        loaded = self._of_loaded()
        return loaded.html if loaded else stored_audit()

    def _run(self, captions: str | None, labels: str | None) -> Iterator[tuple[Any, ...]]:
        yield render("waiting", text="Reading the captions…"), *[gr.skip()] * 4
        own = None
        try:
            with using_uploads(captions, labels) as (captions_file, labels_file):
                if captions_file:
                    analysis = own = Analysis(read_caption_set(captions_file), Lexicon.read())
                elif loaded := self._of_loaded():
                    analysis = loaded.analysis
                else:
                    raise InputError("choose a captions file: no COCO folder is loaded")
                html = _html(analysis, labels_file)
        except GnbiasError as error:
            html = render(
                "problem", title="No audit", message=without_folders(error, captions, labels)
            )
        yield html, own, own is not None, None, None

    def _pick(
        self, own: Analysis | None, shows_own: bool, event: gr.EventData, request: gr.Request
    ) -> str:
        page, _, key = str(event.key).rpartition("|")
        loaded, study = (None if shows_own else self._of_loaded()), self._site.study
        analysis = loaded.analysis if loaded else own
        if analysis is None:
            return dialog_html("These captions are no longer in memory. Upload them again.")
        number = int(page) if re.fullmatch(r"-?[0-9]{1,9}", page) else 0
        dataset, viewer = (study.dataset, study.viewer(request)) if study else (None, None)
        try:
            return picked_html(analysis, key, number, dataset, viewer)
        except GnbiasError as error:
            return dialog_html(str(error))


def _html(analysis: Analysis, labels: Path | None) -> str:
    reviewed = read_image_labels(labels) if labels else None
    return report_html(audit_report(run_audit(analysis, reviewed)), pickable=True)
