"""Build the review queue from a COCO folder."""

from dataclasses import dataclass

from gnbias.base.progress import track
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.review.database import Database
from gnbias.review.queue import Candidate, Reason, add_candidates, loaded_image_ids
from gnbias.words.caption_labels import tally_captions
from gnbias.words.lexicon import Lexicon

# REVISE's 1,000 px² in COCO's usual 640 × 480, as a share, since files may have been resized.
_TOO_SMALL_SHARE = 1000 / (640 * 480)
_IMAGES_A_TRANSACTION = 500  # so that votes never wait long behind a load


@dataclass(frozen=True)
class LoadReport:
    added: int
    queued: int
    already_loaded: int
    without_person: int
    missing_file: int

    def __str__(self) -> str:
        return (
            f"Loaded {self.added:,} images and queued {self.queued:,} of them. Skipped "
            f"{self.already_loaded:,} already loaded, {self.without_person:,} without a person "
            f"and {self.missing_file:,} whose file is missing."
        )


def load_for_review(
    database: Database, dataset: Dataset, *, lexicon: Lexicon | None = None
) -> LoadReport:
    known = loaded_image_ids(database)
    with_person = [image for image in dataset.images.values() if image.people]
    new = [image for image in with_person if image.id not in known]
    candidates = [
        _candidate(image, lexicon)
        for image in track(new, "Reading captions")
        if image.path.is_file()
    ]
    for start in range(0, len(candidates), _IMAGES_A_TRANSACTION):
        add_candidates(database, candidates[start : start + _IMAGES_A_TRANSACTION])
    return LoadReport(
        added=len(candidates),
        queued=sum(bool(candidate.reasons) for candidate in candidates),
        already_loaded=len(with_person) - len(new),
        without_person=len(dataset.images) - len(with_person),
        missing_file=len(new) - len(candidates),
    )


def _candidate(image: CocoImage, lexicon: Lexicon | None) -> Candidate:
    tally = tally_captions(image.captions, lexicon=lexicon)
    names_one_gender = tally.gendered > 0 and tally.label is not None
    applies = {
        Reason.CONFLICT: tally.conflicts,
        # Some annotators gendered the person, and at least as many would not.
        Reason.FEW_GENDERED: names_one_gender and tally.neutral >= tally.gendered,
        Reason.TOO_SMALL: names_one_gender and image.people[0].share_box.area < _TOO_SMALL_SHARE,
    }
    return Candidate(image, tally.label, [reason for reason in applies if applies[reason]])
