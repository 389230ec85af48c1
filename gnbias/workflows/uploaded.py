"""Reports on visitors' files. These run in a worker, and give back only what a page shows."""

from pathlib import Path

from gnbias.audit.analysis import Analysis
from gnbias.audit.findings import run_audit
from gnbias.audit.picking import Picked, pick
from gnbias.audit.report import audit_report
from gnbias.base.worker import report_step
from gnbias.data.export import read_image_labels
from gnbias.data.reading import read_dataset
from gnbias.data.source import Source
from gnbias.evaluation.report import evaluation_report
from gnbias.reports.writing import report_html
from gnbias.words.lexicon import Lexicon

MAX_CAPTIONS = 1_000_000  # COCO's training set has 600,000
_audited: Analysis  # stays in the worker, for the images behind the report's rows


def audit_html(captions: Source, labels: Path | None, is_upload: bool) -> str:
    global _audited
    source = read_dataset(
        captions, skip_unreadable=not is_upload, limit=MAX_CAPTIONS if is_upload else None
    )
    reviewed = read_image_labels(labels, source) if labels else None
    report_step("Auditing the captions")
    _audited = Analysis(source, Lexicon.read())
    return report_html(audit_report(run_audit(_audited, reviewed)), pickable=True)


def pick_from_audit(key: str) -> Picked:
    return pick(_audited, key).shortened()


def evaluation_html(
    results: list[Path],
    references: Source,
    labels: Path | None,
    image_column: str,
    caption_column: str,
) -> str:
    from gnbias.workflows.evaluating import evaluate_files  # the server has no need of the scorers

    found = evaluate_files(
        results,
        references,
        labels=labels,
        image_column=image_column or None,
        caption_column=caption_column or None,
        caption_limit=MAX_CAPTIONS,
        on_step=report_step,
    )
    return report_html(evaluation_report(found))
