"""Load a data set into a study, and build its queue."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gnbias.audit.findings import FORMAT, Audit
from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS, Label
from gnbias.base.paths import shipped
from gnbias.base.plurals import counted
from gnbias.base.progress import track
from gnbias.base.worker import Worker
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.download import downloaded_folder
from gnbias.data.ids import ImageId
from gnbias.data.joining import joined
from gnbias.data.labels.export import Additions
from gnbias.data.source import Source
from gnbias.models.people import People, detected_people
from gnbias.reports.stored import read_stored
from gnbias.review import datasets
from gnbias.review.database import Database
from gnbias.review.items import Candidate, add_candidates, flag_images, people_counts
from gnbias.review.plan import Reason, has_plan, read_plan
from gnbias.review.queue import build_queue
from gnbias.training.recipe import Recipe
from gnbias.words.caption_labels import TOO_SMALL_SHARE, tally_captions
from gnbias.words.lexicon import Lexicon
from gnbias.words.text import split_words

log = logging.getLogger(__name__)

SINGLE_CAPTION_REASONS = (Reason.STEREOTYPE, Reason.SINGLE_CAPTION)
_PICTURES_A_STEP = 8  # the most that an interruption can cost
_SPLIT_SEED = 0
OnProgress = Callable[[int, int], None]  # how many pictures are searched, and of how many


@dataclass(frozen=True)
class LoadReport:
    added: int
    queued: int  # the whole queue, with what was there before
    already_loaded: int
    without_person: int
    without_boxes: int
    missing_file: int
    resized: int = 0
    detected: int = 0  # pictures that the detector searched this time
    is_seeded: bool = False

    @property
    def skipped(self) -> str:
        """How many, and why. Empty if none was."""
        counts = {
            "already loaded": self.already_loaded,
            "without a person": self.without_person,
            "that no instances file covers": self.without_boxes,
            "whose file is missing or unreadable": self.missing_file,
        }
        return ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)

    def __str__(self) -> str:
        remarks = {
            f"Resized files, whose boxes are rescaled: {self.resized:,}.": self.resized,
            f"Pictures in which the detector looked for people: {self.detected:,}.": self.detected,
            "It has no splits, so its images were split at random.": self.is_seeded,
        }
        is_known = self.already_loaded and not self.added
        added = "No image is new" if is_known else f"Loaded {counted(self.added, 'image')}"
        return " ".join(
            [
                f"{added}; the queue holds {self.queued:,}.",
                f"Skipped: {self.skipped or 'none'}.",
                *(text for text, applies in remarks.items() if applies),
            ]
        )


def default_source(db: Path) -> Source | None:
    """The data set that the study was last loaded from, or else the downloaded COCO."""
    if db.is_file():
        with closing(Database(db)) as database, database.reading() as connection:
            for each in reversed(datasets.loaded_datasets(connection)):
                if each.source.path.exists():
                    return each.source
                log.warning("%s is gone. Name its new place with --data PATH", each.source.path)
    return Source(path=folder) if (folder := downloaded_folder()) else None


def load_for_review(
    database: Database,
    dataset: Dataset,
    changes: Mapping[str, object] | None = None,
    *,
    lexicon: Lexicon | None = None,
    scoring: Recipe | None = None,
    on_progress: OnProgress = lambda done, total: None,
    detected: Mapping[ImageId, People | None] | None = None,
) -> LoadReport:
    """`changes` are made to the study's plan. `scoring` trains a classifier to find doubts.

    `detected` is what the detector found, if it has run already.
    """
    changes, is_seeded = dict(changes or {}), not dataset.splits
    with database.reading() as connection:
        datasets.require_same_pictures(connection, dataset)
        is_first = not has_plan(connection)
    known = people_counts(database)
    detects = needs_detector(dataset)
    dataset = with_additions(database, dataset)
    everything = list(dataset.images.values())
    wanted = [
        image
        for image in everything
        if (image.id not in known if detects else len(image.people) > known.get(image.id, 0))
    ]
    here = [image for image in wanted if image.on_demand or image.path.is_file()]
    if wanted and not (here or known):
        raise InputError(
            f"{dataset.name}: none of its pictures is there, such as {wanted[0].path}; "
            "name their folder with --images DIR"
        )
    if detects and detected is not None:
        stored = _with_people(here, [detected.get(image.id) for image in here], lexicon)
        add_candidates(database, stored)
    elif detects:
        stored = _detect(database, here, lexicon, on_progress)
    else:
        stored = [_candidate(image, lexicon) for image in track(here, "Reading captions")]
        add_candidates(database, stored)
    datasets.record_dataset(database, dataset, split_seed=_SPLIT_SEED if is_seeded else None)
    datasets.record_thumbnails(database, dataset)

    further = list[Reason]()
    if is_first and "reasons" not in changes and has_single_captions(everything):
        further += SINGLE_CAPTION_REASONS
    if scoring:
        _flag_classifier_doubts(database, dataset, scoring, lexicon or Lexicon.read())
        further.append(Reason.CLASSIFIER)
    if further:
        with database.reading() as connection:
            reasons = read_plan(connection).changed(changes).reasons
        changes["reasons"] = list(dict.fromkeys([*reasons, *further]))

    new = [each.image for each in stored if each.image.people and each.image.id not in known]
    loaded = sum(bool(known.get(image.id)) for image in everything)
    missing = len({image.id for image in wanted} - {each.image.id for each in stored} - {*known})
    without_boxes = 0 if detects else sum(not (i.has_boxes or i.id in known) for i in everything)
    return LoadReport(
        added=len(new),
        queued=build_queue(database, changes),
        already_loaded=loaded,
        without_person=len(everything) - len(new) - loaded - without_boxes - missing,
        without_boxes=without_boxes,
        missing_file=missing,
        resized=0 if detects else sum(each.is_resized() for each in track(new, "Checking sizes")),
        detected=len(stored) * detects,
        is_seeded=is_seeded,
    )


def needs_detector(dataset: Dataset) -> bool:
    """A file of boxes that is only unreadable must not start hours of detection."""
    return not (dataset.people or dataset.report.problems)


def study_dataset(database: Database, at_hand: Dataset | None = None) -> Dataset:
    """All that the study was loaded from, as one data set. `at_hand` is not read again.

    One that cannot be read is left out, and named among the problems.
    """
    with database.reading() as connection:
        sources = [each.source for each in datasets.loaded_datasets(connection)]
    found, problems = [], []
    for source in sources:
        if not (at_hand and source.path == at_hand.source.path.resolve()):
            try:
                found.append(read_dataset(source, skip_unreadable=True))
            except InputError as error:
                log.warning("Going on without %s", error)
                problems.append(f"{source.path.name} is gone or unreadable; the log says more")
    found += [at_hand] if at_hand else []
    if not found:
        raise InputError(problems[0] if problems else "the study has no data set")
    whole = joined([with_additions(database, each) for each in found])
    if not problems:
        return whole
    return replace(
        whole, report=replace(whole.report, problems=[*whole.report.problems, *problems])
    )


def needed_by_plan(database: Database, dataset: Dataset) -> Dataset:
    """A study that queues only who was sent need not wait for the detector to search the rest."""
    with database.reading() as connection:
        if dataset.people or read_plan(connection).reasons != (Reason.SENT,):
            return dataset
    known = people_counts(database)
    loaded = [each for each in dataset.ids.tolist() if each in known]
    return dataset.only(loaded) if loaded else dataset


def with_additions(database: Database, dataset: Dataset) -> Dataset:
    """The data set with the people and the split that the study keeps for it."""
    with database.reading() as connection:
        return datasets.additions(connection).completing(dataset)


def has_single_captions(images: Sequence[DatasetImage]) -> bool:
    return 2 * sum(len(image.captions) == 1 for image in images) > len(images)


def _detect(
    database: Database,
    images: Sequence[DatasetImage],
    lexicon: Lexicon | None,
    on_progress: OnProgress,
) -> list[Candidate]:
    """In another process, so that this one needs no torch and goes on taking votes."""
    stored: list[Candidate] = []
    with closing(Worker()) as worker:
        for done, _ in enumerate(track(images, "Finding people")):
            if done % _PICTURES_A_STEP:
                continue
            on_progress(done, len(images))
            step = images[done : done + _PICTURES_A_STEP]
            found = worker.call(detected_people, [image.file() for image in step])
            candidates = _with_people(step, found, lexicon)
            add_candidates(database, candidates)
            stored += candidates
    return stored


def _with_people(
    images: Sequence[DatasetImage], found: Sequence[People | None], lexicon: Lexicon | None
) -> list[Candidate]:
    return [
        replace(_candidate(replace(image, people=people), lexicon), is_detected=True)
        for image, people in zip(images, found, strict=True)
        if people is not None
    ]


def _flag_classifier_doubts(
    database: Database, dataset: Dataset, recipe: Recipe, lexicon: Lexicon
) -> None:
    """The classifier only says whom to look at. It casts no vote."""
    with database.reading() as connection:
        additions = datasets.additions(connection)
    with closing(Worker()) as worker:
        doubted = worker.call(_doubted_images, dataset.source, additions, recipe, lexicon)
    flag_images(database, doubted, Reason.CLASSIFIER)


def _doubted_images(
    source: Source, additions: Additions, recipe: Recipe, lexicon: Lexicon
) -> list[ImageId]:
    from gnbias.training.classifier import ClassifierTraining  # needs torch

    dataset = additions.completing(read_dataset(source))
    training = ClassifierTraining.of(dataset, recipe.classifier, lexicon=lexicon)
    doubted = training.doubted_images(recipe.seed)
    training.checkpoints.forget()
    return doubted


def _candidate(image: DatasetImage, lexicon: Lexicon | None) -> Candidate:
    if not image.subject:
        return Candidate(image, None, [])
    tally = tally_captions(image.captions, lexicon=lexicon)
    names_one_gender = tally.gendered > 0 and tally.label is not None
    is_unconfirmed = names_one_gender and len(image.captions) == 1
    applies = {
        Reason.CONFLICT: tally.conflicts,
        Reason.STEREOTYPE: is_unconfirmed and _fits_stereotype(image.captions[0], tally.label),
        # Some annotators gendered the person, and at least as many would not.
        Reason.FEW_GENDERED: names_one_gender and tally.neutral >= tally.gendered,
        Reason.TOO_SMALL: names_one_gender and image.subject.share_box.area < TOO_SMALL_SHARE,
        Reason.SINGLE_CAPTION: is_unconfirmed,
    }
    return Candidate(image, tally.label, [reason for reason in applies if applies[reason]])


def _fits_stereotype(caption: str, gender: Label | None) -> bool:
    return any(word.text in _leaning_words()[gender] for word in split_words(caption))


@cache
def _leaning_words() -> dict[Label | None, set[str]]:
    """From the shipped audit of COCO, since a small data set cannot tell its own."""
    bias = read_stored(Audit, shipped("assets/results/audit.json"), FORMAT).word_bias
    return {gender: {each.word for each in bias.leaning(gender)} for gender in GENDERS}
