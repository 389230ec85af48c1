"""The shipped findings, which the Audit and Results pages show before anything is computed."""

from dataclasses import replace
from functools import cache

from gnbias.audit import findings
from gnbias.audit.report import audit_report
from gnbias.base.paths import shipped
from gnbias.base.stored import read_stored
from gnbias.evaluation import results
from gnbias.evaluation.classifier_findings import classifier_section, read_classifier_findings
from gnbias.evaluation.report import evaluation_report
from gnbias.reports.writing import report_html
from gnbias.ui.rendering import render


@cache
def stored_audit() -> str:
    audit = read_stored(findings.Audit, shipped("assets/results/audit.json"), findings.FORMAT)
    return render("stored_audit_note") + report_html(audit_report(audit))


@cache
def stored_results() -> str:
    folder = shipped("assets/results")
    captions = read_stored(results.Evaluation, folder / "evaluation.json", results.FORMAT)
    classifier = read_classifier_findings(folder / "classifier.json")
    report = evaluation_report(captions)
    sections = [*report.sections, classifier_section(classifier)]
    return render("stored_results_note") + report_html(replace(report, sections=sections))
