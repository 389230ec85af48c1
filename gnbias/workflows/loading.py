"""Build the review queue from a COCO folder."""

from collections.abc import Mapping
from dataclasses import dataclass

from gnbias.base.progress import track
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.review.database import Database
from gnbias.review.items import Candidate, add_candidates, flag_images, loaded_image_ids
from gnbias.review.plan import Reason, read_plan
from gnbias.review.queue import build_queue
from gnbias.review.sources import add_sources
from gnbias.training.recipe import Recipe
from gnbias.words.caption_labels import TOO_SMALL_SHARE, tally_captions
from gnbias.words.lexicon import Lexicon


@dataclass(frozen=True)
class LoadReport:
    added: int
    queued: int  # the whole queue, with what was there before
    already_loaded: int
    without_person: int
    without_boxes: int
    missing_file: int
    resized: int = 0

    def __str__(self) -> str:
        skipped = {
            "already loaded": self.already_loaded,
            "without a person": self.without_person,
            "that no instances file covers": self.without_boxes,
            "whose file is missing": self.missing_file,
        }
        listed = ", ".join(f"{count:,} {why}" for why, count in skipped.items() if count)
        resized = f" Files that were resized, so their boxes are rescaled: {self.resized:,}."
        return (
            f"Loaded {self.added:,} images; the queue holds {self.queued:,}. "
            f"Skipped: {listed or 'none'}.{resized if self.resized else ''}"
        )


def load_for_review(
    database: Database,
    dataset: Dataset,
    changes: Mapping[str, object] | None = None,
    *,
    lexicon: Lexicon | None = None,
    scoring: Recipe | None = None,
) -> LoadReport:
    """`changes` are made to the study's plan. `scoring` trains a classifier to find doubts."""
    changes = dict(changes or {})
    known = loaded_image_ids(database)
    with_person = [image for image in dataset.images.values() if image.people]
    without_boxes = sum(not image.has_boxes for image in dataset.images.values())
    new = [image for image in with_person if image.id not in known]
    candidates = [
        _candidate(image, lexicon)
        for image in track(new, "Reading captions")
        if image.on_demand or image.path.is_file()
    ]
    add_candidates(database, candidates)
    add_sources(database, dataset.sources)
    if scoring:
        _flag_classifier_doubts(database, dataset, scoring, lexicon or Lexicon.read())
        with database.reading() as connection:
            reasons = read_plan(connection).changed(changes).reasons
        changes["reasons"] = list(dict.fromkeys([*reasons, Reason.CLASSIFIER]))
    return LoadReport(
        added=len(candidates),
        queued=build_queue(database, changes),
        already_loaded=len(with_person) - len(new),
        without_person=len(dataset.images) - len(with_person) - without_boxes,
        without_boxes=without_boxes,
        missing_file=len(new) - len(candidates),
        resized=sum(each.image.is_resized() for each in track(candidates, "Checking sizes")),
    )


def _flag_classifier_doubts(
    database: Database, dataset: Dataset, recipe: Recipe, lexicon: Lexicon
) -> None:
    """The classifier only says whom to look at. It casts no vote."""
    from gnbias.training.classifier import ClassifierTraining  # needs torch

    training = ClassifierTraining.of(dataset, recipe.classifier, lexicon=lexicon)
    flag_images(database, training.doubted_images(recipe.seed), Reason.CLASSIFIER)
    training.checkpoints.forget()


def _candidate(image: CocoImage, lexicon: Lexicon | None) -> Candidate:
    tally = tally_captions(image.captions, lexicon=lexicon)
    names_one_gender = tally.gendered > 0 and tally.label is not None
    applies = {
        Reason.CONFLICT: tally.conflicts,
        # Some annotators gendered the person, and at least as many would not.
        Reason.FEW_GENDERED: names_one_gender and tally.neutral >= tally.gendered,
        Reason.TOO_SMALL: names_one_gender and image.people[0].share_box.area < TOO_SMALL_SHARE,
    }
    return Candidate(image, tally.label, [reason for reason in applies if applies[reason]])
