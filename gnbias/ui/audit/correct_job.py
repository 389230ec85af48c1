"""Correct a visitor's captions file, in a worker.

It goes in steps, since between them the server checks what a blind reviewer may be shown.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.outputs import write_json
from gnbias.base.plurals import counted
from gnbias.base.worker import report_step
from gnbias.correction.dataset import (
    CorrectedCaption,
    CorrectedDataset,
    Correcting,
    correct_dataset,
)
from gnbias.correction.report import ChangesPage, write_changes
from gnbias.correction.results import Policy
from gnbias.data.archives import ZipLimits, unpack
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.ids import ImageId
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.pictures.images import PictureFolder
from gnbias.models.folder import ModelFolder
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
    correcting: Correcting
    dataset: Dataset
    wanted: list[ImageId]  # whose pictures could change a caption
    found: list[ImageId] = field(default_factory=list)
    place: str = ""  # where the pictures come from
    page: ChangesPage = field(default_factory=ChangesPage)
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
        dataset = read_dataset(source, are_results=True, limit=MAX_CAPTIONS)
    correcting = Correcting(ModelFolder(models), policy)
    wanted = [n for n, each in dataset.captions.items() if any(map(correcting.needs_picture, each))]
    _work = _Work(form, correcting, dataset, wanted)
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
    with _cache_of_this_worker():
        return _found(_work.wanted, "the box “Pictures”" if files else "the uploaded files")


@contextmanager
def _cache_of_this_worker() -> Iterator[None]:
    """A Parquet file's pictures are unpacked to the cache, where a visitor's must not stay."""
    usual = os.environ.get("GNBIAS_CACHE", "")
    os.environ["GNBIAS_CACHE"] = tempfile.mkdtemp()
    try:
        yield
    finally:
        os.environ["GNBIAS_CACHE"] = usual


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
    """With no picture at all, every gender would go, and that would look like a finished run."""
    dataset, pictures = _work.dataset, PictureFinder(_work.dataset)
    _work.found, _work.place = list(filter(pictures.is_there, candidates)), place
    if _work.wanted and not _work.found:
        name = dataset.file_names.get(_work.wanted[0], _work.wanted[0])
        raise InputError(
            f"None of the pictures that {dataset.name} needs, such as {name[:80]}, is in {place}. "
            "Upload them, or choose the policy neutral, which needs none."
        )
    if len(_work.found) > MAX_PICTURES:
        raise InputError(
            f"These captions need {counted(len(_work.found), 'picture')} checked, and this page "
            f"checks {MAX_PICTURES} at most. {_USE_THE_COMMAND}"
        )
    return {each: dataset.captions[each] for each in _work.found}


def correct_captions() -> Captions:
    """Gives the images that the report would show."""
    total, done = len(_work.found), 0

    def on_picture(captions: Sequence[CorrectedCaption], image: Image.Image) -> None:
        nonlocal done
        _work.page.keep(captions, image)
        done += 1
        report_step(f"Checked {done:,} of {counted(total, 'picture')}")

    report_step("Loading the models" if total else "Rewriting the captions")
    pictures = PictureFinder(_work.dataset)
    result = correct_dataset(pictures, _work.correcting, on_picture=on_picture)
    missing = {n: _without_folder(cause, pictures, n) for n, cause in result.missing.items()}
    _work.result = replace(result, missing=missing)
    shown = _work.page.shown(_work.result)
    return {each.image_id: _work.dataset.captions[each.image_id] for each in shown}


def _without_folder(cause: str, pictures: PictureFinder, image_id: ImageId) -> str:
    with suppress(InputError):
        cause = cause.replace(f"{pictures.path(image_id).parent}{os.sep}", "")
    return cause.removeprefix(f"{image_id}: ")


def correction_html(hidden: Collection[ImageId]) -> str:
    """With its downloads. Neither the page nor its file shows the `hidden` images."""
    result, page, name = _work.result, _work.page, _work.dataset.name
    assert result
    report_step("Writing the corrected file")
    page.hidden = hidden
    page.facts = [f"The pictures are from {_work.place}."] if result.opened else []
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "Corrected captions": Path(folder, f"corrected-{name}"),
            "Changes as CSV": Path(folder, "changes.csv"),
            "HTML": Path(folder, "correction.html"),
            "JSON": Path(folder, "correction.json"),
        }
        corrected, changes, html, figures = files.values()
        result.write(corrected)
        write_changes(result, changes)
        page.write(result, html)
        write_json(figures, result.as_json())
        return page.html(result, [Download.of(label, path) for label, path in files.items()])
