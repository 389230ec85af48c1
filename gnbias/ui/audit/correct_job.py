"""Correct a visitor's captions file, in a worker.

It goes in steps, since between them the server checks what a blind reviewer may be shown.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.outputs import write_json
from gnbias.base.plurals import counted
from gnbias.base.worker import report_step
from gnbias.correction.corrector import CorrectedSample, Corrector
from gnbias.correction.dataset import write_corrected
from gnbias.correction.findings import CorrectedDataset
from gnbias.correction.report import changes_html, shown_examples, write_changes_page
from gnbias.correction.results import Policy
from gnbias.correction.settings import CorrectionSettings
from gnbias.data.archives import ZipLimits, unpack
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.ids import ImageId
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.pictures.images import PictureFolder
from gnbias.models.cache import MemoryCache
from gnbias.reports.downloads import Download
from gnbias.ui.upload_jobs import Form

MAX_FILE_MEGABYTES = 20  # the corrected copy travels in the page
MAX_CAPTIONS = 100_000
MAX_PICTURES = 500  # that are opened
_USE_THE_COMMAND = "For more, use the command gnbias correct."
ZIP_LIMITS = ZipLimits(entries=10_000, unpacked_megabytes=500, advice=_USE_THE_COMMAND)
Captions = dict[ImageId, list[str]]


@dataclass
class _Work:
    form: Form
    settings: CorrectionSettings
    dataset: Dataset
    wanted: list[ImageId]  # whose pictures could change a caption
    found: int = 0  # of those
    place: str = ""  # where the pictures come from
    result: CorrectedDataset | None = None


_work: _Work


def read_captions(form: Form, policy: Policy, models: Path) -> dict[ImageId, str]:
    """The images whose pictures are needed, each with its file name if the file gives one."""
    global _work
    with form.naming_misplaced_files():
        if (source := form.source("captions")) is None:
            raise InputError("Put a file in the box “Captions”.")
        if source.path.stat().st_size > MAX_FILE_MEGABYTES * 2**20:
            raise InputError(
                f"{source.path} is larger than {MAX_FILE_MEGABYTES} MB. {_USE_THE_COMMAND}"
            )
        dataset = read_dataset(source, are_results=True, limit=MAX_CAPTIONS, for_writing=True)
    needs_picture = Corrector(policy, models).needs_picture
    wanted = [n for n, each in dataset.captions.items() if any(map(needs_picture, each))]
    folder = Path(tempfile.mkdtemp())  # which is deleted with the worker's others
    settings = CorrectionSettings(
        out=folder / f"corrected-{dataset.name}",
        changes=folder / "changes.csv",
        policy=policy,
        models=models,
    )
    _work = _Work(form, settings, dataset, wanted)
    return {each: dataset.file_names.get(each, "") for each in wanted}


def use_loaded_pictures(images: Mapping[ImageId, DatasetImage], name: str) -> Captions:
    """`images` are the loaded data set's, by the file's ids. Gives those that will be opened."""

    def picture_path(image_id: ImageId) -> Path:
        if image_id not in images:
            raise InputError("the loaded data set has no such image")
        return images[image_id].path

    on_demand = any(each.on_demand for each in images.values())
    _work.dataset = replace(_work.dataset, picture_path=picture_path, on_demand=on_demand)
    return _found([each for each in _work.wanted if each in images], f"the loaded data set, {name}")


def use_uploaded_pictures() -> Captions:
    """With none in the box, the file may hold its own, as Parquet can."""
    if files := _work.form.boxes["pictures"].files:
        with _work.form.naming_misplaced_files():
            folder, dataset = PictureFolder(_gathered(files)), _work.dataset
        _work.dataset = replace(
            dataset,
            picture_path=lambda n: folder.find(
                dataset.file_names.get(n, n), dataset.splits.get(n, "")
            ),
        )
    return _found(_work.wanted, "the box “Pictures”" if files else "the uploaded files")


def _gathered(files: Sequence[Path]) -> Path:
    """In one folder, which is deleted with the worker's others."""
    folder = Path(tempfile.mkdtemp())
    if any(each.suffix.lower() == ".zip" for each in files):
        if len(files) > 1:
            raise InputError("The box “Pictures” takes one zip, or pictures with no zip.")
        report_step("Unpacking the pictures")
        unpack(files[0], folder, ZIP_LIMITS)
        return folder
    for path in dict.fromkeys(files):
        if (folder / path.name).exists():
            raise InputError(f"Two of the pictures are named {path.name}.")
        shutil.copy(path, folder)
    return folder


def _found(candidates: Sequence[ImageId], place: str) -> Captions:
    dataset, pictures = _work.dataset, PictureFinder(_work.dataset)
    holds_pictures = any(map(pictures.embedded, dataset.shards))
    found = [each for each in candidates if holds_pictures or pictures.is_there(each)]
    _work.found, _work.place = len(found), place
    if _work.wanted and not found:
        name = dataset.file_names.get(_work.wanted[0], _work.wanted[0])
        raise InputError(
            f"None of the pictures that {dataset.name} needs, such as {name[:80]}, is in {place}. "
            "Upload them, or choose the policy neutral, which needs none."
        )
    if len(found) > MAX_PICTURES:
        raise InputError(
            f"These captions need {counted(len(found), 'picture')} checked, and this page "
            f"checks {MAX_PICTURES} at most. {_USE_THE_COMMAND}"
        )
    return {each: dataset.captions[each] for each in found}


def correct_captions() -> Captions:
    """Gives the images that the report would show."""
    checked = 0

    def on_sample(done: CorrectedSample) -> None:
        nonlocal checked
        if done.size:
            checked += 1
            report_step(f"Checked {checked:,} of {counted(_work.found, 'picture')}")

    report_step("Loading the models" if _work.found else "Rewriting the captions")
    pictures = PictureFinder(_work.dataset)
    # Nothing of a visitor's pictures is to stay on the server's disk.
    result = _work.result = write_corrected(pictures, _work.settings, MemoryCache(), on_sample)
    result.missing = {n: _without_folder(why, pictures, n) for n, why in result.missing.items()}
    result.unchecked = [
        each._replace(cause=_without_folder(each.cause, pictures, each.image_id))
        for each in result.unchecked
    ]
    return {each.sample.id: list(each.sample.captions) for each in shown_examples(result)}


def _without_folder(cause: str, pictures: PictureFinder, image_id: ImageId) -> str:
    with suppress(InputError):
        if isinstance(path := pictures.picture(image_id, None), Path):
            cause = cause.replace(f"{path.parent}{os.sep}", "")
    return cause.removeprefix(f"{image_id}: ")


def correction_html(hidden: Collection[ImageId]) -> str:
    """With its downloads. Neither the page nor its file shows the `hidden` images."""
    result, settings = _work.result, _work.settings
    assert result
    assert settings.changes
    report_step("Writing the report")
    facts = [f"The pictures are from {_work.place}."] if result.opened else []
    html, figures = (settings.out.with_name(f"correction.{each}") for each in ("html", "json"))
    write_changes_page(result, html, hidden=hidden, facts=facts)
    write_json(figures, result.as_json())
    files = {"Corrected captions": settings.out, "Changes as CSV": settings.changes}
    files |= {"HTML": html, "JSON": figures}
    downloads = [Download.of(label, path) for label, path in files.items()]
    return changes_html(result, hidden=hidden, facts=facts, downloads=downloads)
