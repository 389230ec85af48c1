"""Score the shipped models on coco-45k's test images, from any copy of COCO, as the README does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gnbias.base.digests import stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.files import read_text
from gnbias.base.outputs import require_unused, write_json
from gnbias.base.paths import shipped
from gnbias.base.progress import track
from gnbias.correction.comparison import compare
from gnbias.correction.corrector import Corrector
from gnbias.data.captions.reading import matched_ids, read_dataset
from gnbias.data.dataset import Dataset, Split
from gnbias.data.download import fetch_missing
from gnbias.data.ids import ImageId, as_json
from gnbias.data.labels.export import read_export
from gnbias.data.sample import Sample
from gnbias.evaluation.files import run_evaluation
from gnbias.evaluation.report import evaluation_report, headline_row
from gnbias.evaluation.results import FORMAT, Evaluation
from gnbias.evaluation.settings import EvaluationSettings
from gnbias.models.cache import DiskCache
from gnbias.reports.stored import read_stored, store
from gnbias.reports.tables import Report, ReportTable, Section
from gnbias.reports.writing import write_html

_OWN_SYSTEMS = ("baseline", "final")
_FINDINGS = "evaluation"
Captions = dict[str, dict[ImageId, str]]  # by system


def split_ids(split: Split) -> list[ImageId]:
    return read_text(shipped(f"assets/coco-45k/splits/{split}.txt.gz")).split()


def rescore_into(
    out: Path,
    coco: Path,
    results: Sequence[Path] = (),
    *,
    labels: Path | None = None,
    max_images: int | None = None,
) -> Report:
    """Write each system's captions and the whole evaluation. Returns the headline figures."""
    require_unused(out)
    _require_own_names(results)
    whole, wanted = read_dataset(coco), split_ids(Split.TEST)
    # By COCO's file names, since any other data set may have an image 139 too.
    ids = [n for n in wanted if whole.file_names.get(n, "").endswith(f"{int(n):012d}.jpg")]
    if not ids:
        raise InputError(
            f"{coco}: it has none of the test images, which are in COCO's val2017; "
            "get COCO with `gnbias download`"
        )
    labelled = _labelled(labels, whole, ids) if labels else set()
    chosen = sorted(ids, key=lambda n: (n not in labelled, stable_sort_key(n)))[:max_images]
    test = replace(whole.only(chosen), splits=dict.fromkeys(chosen, Split.TEST.value))
    given = given_captions(results, test)

    files = write_captions(out, test, given)
    found = run_evaluation(EvaluationSettings(results=tuple(files), labels=labels, link=True), test)
    store(found, out / f"{_FINDINGS}.json")
    write_html(evaluation_report(found), out / "report.html")

    cautions = []
    if len(ids) < len(wanted):
        cautions.append(f"{coco} lacks {len(wanted) - len(ids):,} of the test images.")
    if len(chosen) < len(wanted):
        cautions.append(
            f"Only {len(chosen):,} of the {len(wanted):,} test images are scored, so the figures "
            "will differ from the published ones."
        )
    source = f"those in {labels.name}" if labels else "taken from COCO’s captions"
    table = _beside_published(found, "picture_labels" if labels else "evaluation")
    return Report(
        "The shipped models on coco-45k’s test images",
        [f"The gender labels are {source}. Brackets hold 95% intervals."],
        [Section("Headline", "", [table])],
        cautions,
    )


def given_captions(results: Sequence[Path], test: Dataset) -> Captions:
    given: Captions = {}
    for path in results:
        own = read_dataset(path, are_results=True)
        matched = matched_ids(own, test).items()
        given[_name(path)] = {to: own.captions[n][0] for n, to in matched if to in test.captions}
        if not given[_name(path)]:
            raise InputError(f"{path}: it has no caption for any of the test images")
    return given


def write_captions(out: Path, test: Dataset, given: Captions) -> list[Path]:
    """Results files: the baseline and final captions, and each given system's after `verify`."""
    fetch_missing(test.images.values())
    if absent := [each.path for each in test.images.values() if not each.path.is_file()]:
        raise InputError(f"{absent[0]}: no such file. Test pictures missing: {len(absent):,}")

    cache, written = DiskCache(), {name: dict(given.get(name, {})) for name in _systems(given)}
    pictures = [Sample(each.id, each.path, ()) for each in test.images.values()]
    made = track(compare(pictures, at_least=0, cache=cache), "Captioning", total=len(pictures))
    for picture, each in zip(pictures, made, strict=True):
        written["baseline"][picture.id], written["final"][picture.id] = each.baseline, each.final
    corrector = Corrector(cache=cache)
    for name, captions in given.items():
        own = [replace(n, captions=(captions[n.id],)) for n in pictures if n.id in captions]
        for done in track(corrector.stream(own), f"Correcting {name}", total=len(own)):
            written[_verified(name)][done.sample.id] = done.captions[0].caption
    written = {
        name: {n: each[n] for n in test.images if n in each} for name, each in written.items()
    }
    return [_write(out / f"{name}.json", captions) for name, captions in written.items()]


def _write(path: Path, captions: Mapping[ImageId, str]) -> Path:
    rows = [{"image_id": as_json(n), "caption": text} for n, text in captions.items()]
    write_json(path, rows, indent=None)
    return path


def _name(results: Path) -> str:
    return results.name.removesuffix(".gz").rsplit(".", 1)[0]


def _verified(name: str) -> str:
    return f"{name} verified"


def _systems(given: Collection[str]) -> list[str]:
    return [*_OWN_SYSTEMS, *(each for name in given for each in (name, _verified(name)))]


def _require_own_names(results: Sequence[Path]) -> None:
    """Letter case aside, as some disks would take two such files for one."""
    taken = {*_OWN_SYSTEMS, _FINDINGS}
    for path in results:
        names = {_name(path).casefold(), _verified(_name(path)).casefold()}
        if names & taken:
            raise InputError(f"{path}: the name {_name(path)!r} is taken; rename the file")
        taken |= names


def _labelled(labels: Path, whole: Dataset, ids: Collection[ImageId]) -> set[ImageId]:
    named = read_export(labels, on_note=lambda note: None).answers  # the evaluation has the notes
    if found := set(ids).intersection(whole.index.find(name) for name, _ in named):
        return found
    raise InputError(f"{labels}: none of its labels is for a test image")


def _beside_published(found: Evaluation, findings: str) -> ReportTable:
    saved = read_stored(Evaluation, shipped(f"assets/results/{findings}.json"), FORMAT)
    published = {each.name.casefold(): each for each in saved.systems}
    rows = [
        {"System": each.name, "Figures": origin, **headline_row(system, mixed=False)}
        for each in found.systems
        for origin, system in (("here", each), ("published", published.get(each.name.casefold())))
        if system
    ]
    title = "Measured here, and as published"
    return ReportTable("rescored", title, rows, notations={"CIDEr": "score"})
