"""From a COCO folder and a recipe to models and one report. Finished steps are not run again."""

import logging
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnbias.audit import findings
from gnbias.audit.report import audit_report
from gnbias.base.digests import digest
from gnbias.base.errors import InputError, NewerFormatError
from gnbias.base.files import read_json
from gnbias.base.outputs import require_unused, write_json
from gnbias.base.stored import store
from gnbias.coco.dataset import Dataset
from gnbias.coco.splits import Split
from gnbias.evaluation.classifier_findings import classifier_section
from gnbias.evaluation.report import evaluation_report
from gnbias.models.devices import processes
from gnbias.models.encoder import Encoder
from gnbias.models.folder import MANIFEST_FILE, ModelFolder, Part
from gnbias.reports.tables import Report
from gnbias.reports.writing import write_html, write_tables
from gnbias.training.recipe import CaptionerRecipe, ClassifierRecipe, Recipe
from gnbias.training.tuning import TunedEncoder
from gnbias.workflows.classifier_study import ClassifierStudy
from gnbias.workflows.curves import curves_section
from gnbias.workflows.evaluating import evaluate_files
from gnbias.workflows.steps import Step
from gnbias.workflows.training import train_into

log = logging.getLogger(__name__)

_FORMAT = 2
_PLAN_FILE = "plan.json"
_PLAN_KEYS = {
    "splits": "set of images or splits",
    "recipe": "recipe",
    "parts": "choice of --skip captioners",
}


def reproduce_into(
    out: Path, coco: Path, recipe: Recipe, *, skip: Collection[Step] = (), swap_people: int = 0
) -> Report | None:
    """Of several processes, all train and only the first gets the report."""
    parts = [Part.CLASSIFIER] if Step.CAPTIONERS in skip else list(Part)
    dataset, team = Dataset(coco), processes()
    splits = digest(sorted((image.id, image.split.value) for image in dataset.images.values()))
    plan = {"splits": splits, "recipe": recipe.model_dump(mode="json"), "parts": parts}
    is_trained = (out / "models" / MANIFEST_FILE).exists()
    with team.main_process_first():
        _check_plan(out, plan, is_trained)
        _check_workable(dataset, recipe, skip, is_trained)
        if not is_trained:
            shutil.rmtree(out / "answers", ignore_errors=True)  # those of models that were deleted
        write_json(out / _PLAN_FILE, {"format": _FORMAT, **plan})
    if is_trained:
        log.info("Going on from %s", out / "models")
    else:
        train_into(out / "models", dataset, recipe, parts, base=ModelFolder())
    models = ModelFolder(out / "models")
    study = ClassifierStudy(dataset, models, recipe, out / "answers")
    classifier = study.findings(whole=Step.WHOLE not in skip, mask=Step.MASK not in skip)
    if not team.is_main_process:
        return None

    sections = [curves_section(models, parts)]
    if classifier:
        store(classifier, out / "classifier.json")
        sections.append(classifier_section(classifier))
    reports = [Report("", [], sections, [*study.warnings, *_cautions(dataset, skip)])]
    if Step.EVALUATION not in skip:
        # Captions are cached one by one, so this needs no file to resume from.
        found = evaluate_files(
            [],
            coco,
            models=models,
            swap_people=swap_people,
            with_lic=True,
            style=models.manifest.style,
        )
        store(found, out / "evaluation.json")
        reports.insert(0, evaluation_report(found))
    if Step.AUDIT not in skip:
        audit = findings.audit_file(coco, split=Split.TRAIN, lexicon=models.lexicon())
        store(audit, out / "audit.json")
        reports.append(_as_chapter("audit", audit_report(audit)))
    report = Report(
        f"Trained and measured on {coco.resolve().name}",
        [line for each in reports for line in each.facts],
        [section for each in reports for section in each.sections],
        [line for each in reports for line in each.warnings],
    )
    write_html(report, out / "report.html")
    write_tables(report, out / "tables")
    return report


def _check_workable(
    dataset: Dataset, recipe: Recipe, skip: Collection[Step], is_trained: bool
) -> None:
    """What would fail after hours of training is refused before."""
    if Step.EVALUATION not in skip and not dataset.in_split(dataset.scoring_split):
        raise InputError(f"{dataset.root}: no test or validation images; add --skip evaluation")
    models: list[CaptionerRecipe | ClassifierRecipe] = [recipe.classifier]
    for each in models + [recipe.captioner] * (Step.CAPTIONERS not in skip and not is_trained):
        TunedEncoder(each.encoder, each.tuning) if each.tuning else Encoder(each.encoder)


def _check_plan(out: Path, plan: dict[str, Any], is_trained: bool) -> None:
    """Once a folder has models, only the run that made them goes on with it."""
    path = out / _PLAN_FILE
    if not path.is_file():
        require_unused(out)
        return
    begun = read_json(path)
    NewerFormatError.check(begun, _FORMAT, path)
    if not isinstance(begun, dict) or "recipe" not in begun:
        raise InputError(f"{path}: not the plan of a run; name a new or empty folder")
    # Through the class, so that a setting which a later version adds gets its default.
    begun["recipe"] = Recipe.checked(begun["recipe"], path).model_dump(mode="json")
    for key, what in _PLAN_KEYS.items():
        if is_trained and begun.get(key) != plan[key]:
            raise InputError(f"{out}: this run began with another {what}; name a new folder")


def _cautions(dataset: Dataset, skip: Collection[Step]) -> list[str]:
    if Step.CAPTIONERS in skip:
        return [] if Step.EVALUATION in skip else ["The captioners are the shipped ones."]
    if dataset.scoring_split is Split.VAL:
        return ["There is no test split, so the images that chose the best epochs score them too."]
    return []


def _as_chapter(name: str, report: Report) -> Report:
    """With its tables' files named apart from the other chapters'."""
    sections = [
        replace(each, tables=[replace(t, key=f"{name}_{t.key}") for t in each.tables])
        for each in report.sections
    ]
    return replace(report, sections=sections)
