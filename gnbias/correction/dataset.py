"""Correct a whole data set or results file, as a stream.

Boxes and features are cached by the picture's content as they are made. So a run that was
stopped only reads those pictures' files again, and goes on from there.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gnbias.audit.findings import not_english
from gnbias.base.errors import InputError
from gnbias.base.outputs import FileKind, require_place_for_copy, require_writable_file
from gnbias.base.progress import track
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
from gnbias.models.folder import model_folder

log = logging.getLogger(__name__)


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
        stream = corrector.stream(samples(dataset, looked_for, with_boxes=settings.boxes))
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


def _require_own_names(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    read, written = {each.resolve() for each in inputs if each}, set()
    for path in outputs:
        if path.resolve() in read:
            raise InputError(f"{path}: this would overwrite an input; name another place")
        if path.resolve() in written:
            raise InputError(f"{path}: --out, --changes, --html and --db each need their own name")
        written.add(path.resolve())
