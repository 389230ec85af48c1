"""Correct a whole data set or results file, as a stream.

Boxes and features are cached by the picture's content as they are made. So a run that was
stopped only reads those pictures' files again, and goes on from there.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from gnbias.audit.findings import not_english
from gnbias.base.errors import InputError, option
from gnbias.base.outputs import FileKind, require_place_for_copy, require_writable_file
from gnbias.base.progress import track
from gnbias.base.worker import in_processes
from gnbias.correction.corrector import CorrectedSample, Corrector
from gnbias.correction.findings import CorrectedDataset
from gnbias.correction.report import ChangesSheet, write_changes_page
from gnbias.correction.results import Policy
from gnbias.correction.settings import CorrectionSettings
from gnbias.data.captions.samples import samples, write_dataset
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.sample import Sample
from gnbias.data.source import Source
from gnbias.models.cache import Cache
from gnbias.models.devices import processes_a_gpu
from gnbias.models.folder import model_folder

log = logging.getLogger(__name__)

_SAMPLES_A_PROCESS = 2000  # fewer are done before it has loaded its models
_SAMPLES_AT_ONCE = 512


def read_for_correction(source: Source, settings: CorrectionSettings) -> PictureFinder:
    """It refuses before the work whatever would fail after it."""
    outputs = [each for each in (settings.changes, settings.html, settings.study) if each]
    _require_own_names([settings.out, *outputs], [source.path, source.images, source.instances])
    require_place_for_copy(source.path, settings.out)
    for path, kind in ((settings.changes, FileKind.TEXT), (settings.html, FileKind.HTML)):
        if path:
            require_writable_file(path, kind)
    model_folder(settings.models)
    if settings.policy is Policy.NEUTRAL:
        source = source.model_copy(update={"images": None, "instances": None})
    pictures = PictureFinder.read(source, with_boxes=settings.boxes or settings.review)
    log.info("%s", pictures.captions)
    files = (path for each in pictures.captions.shards for path in each.paths)
    _require_own_names([settings.out, *outputs], files)
    if settings.policy is not Policy.NEUTRAL:
        pictures.require_any(with_boxes=settings.boxes)
    return pictures


def write_corrected(
    pictures: PictureFinder,
    settings: CorrectionSettings,
    cache: Cache,
    on_sample: Callable[[CorrectedSample], None] = lambda done: None,
) -> CorrectedDataset:
    dataset, policy, sheet = pictures.captions, settings.policy, ChangesSheet()
    corrector = Corrector(
        policy, settings.models, settings.threshold, unchecked=settings.unchecked, cache=cache
    )
    found = CorrectedDataset(dataset, settings, not_english(dataset))
    looked_for = None if policy is Policy.NEUTRAL else pictures

    def corrected() -> Iterator[Sample]:
        given = samples(dataset, looked_for, with_boxes=settings.boxes)
        stream = _spread(corrector, given, len(dataset.ids) if looked_for else 0)
        for done in track(stream, "Correcting", total=len(dataset.ids)):
            found.add(done)
            if settings.changes:
                sheet.add(done)
            on_sample(done)
            yield done.result

    found.changed = write_dataset(dataset, corrected(), settings.out)
    if settings.changes:
        sheet.write(settings.changes)
    if settings.html:
        write_changes_page(found, settings.html)
    return found


def _spread(corrector: Corrector, given: Iterator[Sample], count: int) -> Iterator[CorrectedSample]:
    """Over as many processes as keep a GPU busy, where `count` samples may need one."""
    processes = count // _SAMPLES_A_PROCESS
    if processes < 2 or (processes := min(processes, processes_a_gpu())) < 2:
        return corrector.stream(given)
    chunks = iter(lambda: list(islice(given, _SAMPLES_AT_ONCE)), [])
    return chain.from_iterable(in_processes(partial(_corrected, corrector), chunks, processes))


def _corrected(corrector: Corrector, chunk: Sequence[Sample]) -> list[CorrectedSample]:
    return list(corrector.stream(chunk))


def _require_own_names(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    read, written = {each.resolve() for each in inputs if each}, set()
    for path in outputs:
        if path.resolve() in read:
            raise InputError(f"{path}: this would overwrite an input; name another place")
        if path.resolve() in written:
            raise InputError(
                f"{path}: "
                + option("out")
                + ", "
                + option("changes")
                + ", "
                + option("html")
                + " and "
                + option("db")
                + " each need their own name"
            )
        written.add(path.resolve())
