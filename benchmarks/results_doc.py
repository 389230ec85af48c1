"""Write docs/results.md from the stored findings in assets/results and benchmarks/results.

    python -m benchmarks.results_doc > docs/results.md

The figures follow the files. The sentences that judge them are in the template: read those again.
"""

from dataclasses import replace
from pathlib import Path

from gnbias.audit import findings
from gnbias.audit.report import audit_report
from gnbias.base.files import read_json
from gnbias.base.paths import shipped
from gnbias.evaluation import results
from gnbias.evaluation.classifier_findings import classifier_section, read_classifier_findings
from gnbias.evaluation.report import evaluation_report
from gnbias.evaluation.shipped import shipped_findings, skin_tone_finding
from gnbias.reports.intervals import Estimate
from gnbias.reports.stored import read_stored
from gnbias.reports.tables import ReportTable
from gnbias.reports.templates import templates_in

_MEASURED = Path(__file__).parent / "results"


def markdown(table: ReportTable) -> str:
    rows = [[each.name for each in table.columns], ["---"] * len(table.columns), *table.written()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def results_doc() -> str:
    folder = shipped("assets/results")
    evaluation = read_stored(results.Evaluation, folder / "evaluation.json", results.FORMAT)
    audit, with_boxes = (
        read_stored(findings.Audit, folder / name, findings.FORMAT)
        for name in ("audit.json", "audit_coco-45k.json")
    )
    tables = {table.key: table for table in evaluation_report(evaluation).tables}
    tables["sizes"] = next(each for each in audit_report(with_boxes).tables if each.key == "sizes")
    classifiers = {
        name: read_classifier_findings(folder / f"{name}.json") for name in ("classifier", "resnet")
    }
    for name, found in classifiers.items():
        for table in classifier_section(found).tables:
            tables[table.key.replace("classifier", name)] = table
    pictured = {
        name: read_stored(results.Evaluation, folder / f"{name}.json", results.FORMAT)
        for name in ("picture_labels", "smolvlm")
    }
    for name, each in pictured.items():
        tables |= {f"{name}_{table.key}": table for table in evaluation_report(each).tables}
    by_gender = tables["picture_labels_gender"]
    tables["picture_labels_pair_gender"] = replace(by_gender, rows=by_gender.rows[:2])
    measured = {
        name: read_json(_MEASURED / f"{name}.json")
        for name in ("picture_labels", "neutral_captions", "several", "linking", "misgendering")
    }
    template = templates_in(Path(__file__).parent).get_template("results_doc.md.jinja")
    return template.render(
        findings=shipped_findings(pictured["picture_labels"]),
        skin_tone=skin_tone_finding(pictured["picture_labels"]),
        e=evaluation,
        p=pictured["picture_labels"],
        pictured={each.name: each for each in pictured["picture_labels"].systems},
        measured=measured,
        estimate=lambda each: each and Estimate(each["value"], each["low"], each["high"]),
        audit=audit,
        classifiers=classifiers,
        conflicts={(row.male, row.female, row.neutral): row.images for row in audit.conflicts},
        systems={each.name: each for each in evaluation.systems},
        gaps={each.system: each for each in evaluation.contrasts},
        tables={key: markdown(table) for key, table in tables.items()},
    )


if __name__ == "__main__":
    print(results_doc())
