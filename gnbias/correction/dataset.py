"""Correct a whole data set or results file, as a stream.

Boxes and features are cached by the picture's content as they are made. So a run that was
stopped only reads those pictures' files again, and goes on from there.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from gnbias.base.errors import InputError, option
from gnbias.base.outputs import FileKind, require_place_for_copy, require_writable_file
from gnbias.base.progress import track
from gnbias.base.worker import in_processes
from gnbias.correction.corrector import CorrectedSample, Corrector
from gnbias.correction.findings import MOST_SHOWN, CorrectedDataset
from gnbias.correction.report import ChangesSheet, write_changes, write_changes_page
from gnbias.correction.results import Policy
from gnbias.correction.settings import CorrectionSettings, DatasetSettings
from gnbias.data.captions.cells import has_more
from gnbias.data.captions.samples import samples, write_dataset
from gnbias.data.captions.shards import Shard
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.sample import Sample
from gnbias.data.source import Source
from gnbias.models.cache import Cache
from gnbias.models.devices import processes_a_gpu
from gnbias.models.folder import model_folder
from gnbias.words.language import is_english
from gnbias.words.text import MAX_CAPTION_CHARACTERS, words_of

log = logging.getLogger(__name__)

_SAMPLES_A_PROCESS = 2000  # fewer are done before it has loaded its models
_SAMPLES_AT_ONCE = 512


def read_for_correction(source: Source, settings: CorrectionSettings) -> PictureFinder:
    """It refuses before the work whatever would fail after it."""
    require_outputs(settings, [source.path, source.images, source.instances])
    require_place_for_copy(source.path, settings.out)
    model_folder(settings.models)
    pictures = read_pictures(source, settings, with_boxes=settings.review)
    require_outputs(settings, (path for each in pictures.captions.shards for path in each.paths))
    return pictures


def read_pictures(
    source: Source,
    settings: DatasetSettings,
    only: Shard | None = None,
    *,
    with_boxes: bool = False,
) -> PictureFinder:
    if settings.policy is Policy.NEUTRAL:
        source = source.model_copy(update={"images": None, "instances": None})
    pictures = PictureFinder.read(source, with_boxes=settings.boxes or with_boxes, only=only)
    log.info("%s", pictures.captions)
    if settings.policy is not Policy.NEUTRAL and len(pictures.captions.ids):
        pictures.require_any(with_boxes=settings.boxes and not only)
    return pictures


def corrector_for(settings: DatasetSettings, cache: Cache) -> Corrector:
    policy, models = settings.policy, settings.models
    return Corrector(policy, models, settings.threshold, unchecked=settings.unchecked, cache=cache)


def write_corrected(
    pictures: PictureFinder,
    settings: CorrectionSettings,
    cache: Cache,
    on_sample: Callable[[CorrectedSample], None] = lambda done: None,
    *,
    most_shown: int = MOST_SHOWN,
) -> CorrectedDataset:
    dataset, sheet = pictures.captions, ChangesSheet()
    found = CorrectedDataset.of(dataset, settings)
    looked_for = None if settings.policy is Policy.NEUTRAL else pictures

    def corrected() -> Iterator[Sample]:
        given = samples(dataset, looked_for, with_boxes=settings.boxes)
        most = len(dataset.ids) // _SAMPLES_A_PROCESS if looked_for else 0
        processes = settings.workers or (min(most, processes_a_gpu()) if most > 1 else 1)
        stream = _spread(corrector_for(settings, cache), given, processes)
        for done in track(stream, "Correcting", total=len(dataset.ids)):
            found.add(done, most_shown)
            if settings.changes:
                sheet.add(done)
            on_sample(done)
            yield done.result

    found.changed = write_dataset(dataset, corrected(), settings.out)
    if settings.changes:
        write_changes(settings.changes, lambda: [sheet])
    if settings.html:
        write_changes_page(found, settings.html)
    return found


def copy_if_neutral(
    pictures: PictureFinder, settings: CorrectionSettings
) -> CorrectedDataset | None:
    """If no caption has a gendered word, the files are copied, and no caption is parsed."""
    dataset, lexicon = pictures.captions, model_folder(settings.models).lexicon()
    texts = dataset.table["text"].tolist()
    if (
        settings.policy is Policy.THESIS
        or not lexicon.gendered_words.isdisjoint(words_of(" ".join({*" ".join(texts).split()})))
        or max(map(len, texts), default=0) >= MAX_CAPTION_CHARACTERS
        or any(has_more(each.captions.texts).any() for each in dataset.shards)
    ):
        return None
    found = CorrectedDataset.of(dataset, settings)
    for image, text in zip(dataset.table["image"].tolist(), texts, strict=True):
        if not is_english(text):
            found.add_foreign(dataset.ids[image])
    write_dataset(dataset, None, settings.out)
    return found


def _spread(
    corrector: Corrector, given: Iterator[Sample], processes: int
) -> Iterator[CorrectedSample]:
    """One process cannot keep a GPU busy."""
    if processes < 2:
        return corrector.stream(given)
    chunks = iter(lambda: list(islice(given, _SAMPLES_AT_ONCE)), [])
    return chain.from_iterable(in_processes(partial(_corrected, corrector), chunks, processes))


def _corrected(corrector: Corrector, chunk: Sequence[Sample]) -> list[CorrectedSample]:
    return list(corrector.stream(chunk))


def require_outputs(settings: CorrectionSettings, inputs: Iterable[Path | None]) -> None:
    """Each has a name of its own, and the table and the report can be written."""
    read, written = {each.resolve() for each in inputs if each}, set()
    for path in filter(None, [settings.out, settings.changes, settings.html, settings.study]):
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
    for report, kind in ((settings.changes, FileKind.TEXT), (settings.html, FileKind.HTML)):
        if report:
            require_writable_file(report, kind)
