"""Correct a whole data set or results file. torch is imported when the first picture needs it.

Boxes and features are cached by the picture's content as they are made. So a run that was
stopped only reads those pictures again, and goes on from there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from gnbias.audit.findings import not_english
from gnbias.base.errors import InputError
from gnbias.base.labels import Box, Reason
from gnbias.base.progress import track
from gnbias.correction.decide import decide, referents_to_link
from gnbias.correction.results import CorrectedReferent, Correction, Policy
from gnbias.data.captions.reading import captions_as_written, write_dataset
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId, as_json
from gnbias.data.pictures.fetching import UnreachableError
from gnbias.data.pictures.finder import PictureFinder
from gnbias.data.pictures.images import open_image
from gnbias.models.folder import ModelFolder
from gnbias.reports.stored import VERSION
from gnbias.words.text import MAX_CAPTION_CHARACTERS

if TYPE_CHECKING:
    from gnbias.correction.corrector import Corrector
    from gnbias.models.cache import OutputCache

_PICTURES_AT_ONCE = 16  # on a GPU
_PIXELS_AT_ONCE = 50 * 10**6  # a batch ends here, since its pictures are all held open


class Captioned(NamedTuple):
    image: Image.Image
    captions: Sequence[str]
    share_boxes: Sequence[Box] | None = None  # in place of the detector's


@dataclass(frozen=True)
class Correcting:
    """A `Corrector` that is loaded only if a caption needs its picture."""

    folder: ModelFolder
    policy: Policy
    threshold: float | None = None  # in place of the classifier's own
    keeps_features: bool = False  # on disk, for a later run

    def needs_picture(self, caption: str) -> bool:
        return bool(referents_to_link(caption, self.policy, self.folder.lexicon()))

    def without_picture(self, caption: str) -> Correction:
        return decide(caption, None, self.policy, lexicon=self.folder.lexicon())

    def with_picture(self, caption: str, image: Image.Image) -> Correction:
        [[correction]] = self.with_pictures([Captioned(image, [caption])])
        return correction

    def with_pictures(self, batch: Sequence[Captioned]) -> list[list[Correction]]:
        corrector, policy = self._corrector, self.policy
        cache: OutputCache = self._cache or {}
        scenes = {
            corrector.scene(each.image, share_boxes=each.share_boxes, cache=cache): each.captions
            for each in batch
        }
        if len(scenes) > 1:
            corrector.run_in_batch(scenes, policy, cache)
        return [
            [corrector.correct(text, scene, policy, threshold=self.threshold) for text in texts]
            for scene, texts in scenes.items()
        ]

    @property
    def pictures_at_once(self) -> int:
        """In 8 bits a CPU is no quicker with several, and with one it saves its work sooner."""
        from gnbias.models.devices import device

        return 1 if device().type == "cpu" else _PICTURES_AT_ONCE

    @cached_property
    def _corrector(self) -> "Corrector":
        from gnbias.correction.corrector import Corrector

        return Corrector(self.folder)

    @cached_property
    def _cache(self) -> "OutputCache | None":
        from gnbias.models.cache import DiskCache

        return DiskCache() if self.keeps_features else None


@dataclass(frozen=True)
class CorrectedCaption:
    image_id: ImageId
    correction: Correction
    size: tuple[int, int] | None = None  # of the picture, if it was read

    @property
    def is_changed(self) -> bool:
        return self.correction.caption != self.correction.original

    @property
    def is_left(self) -> bool:
        """Whether a gender that should have gone is still there."""
        return any(each.reason is Reason.CANNOT_REWRITE for each in self.correction.referents)

    @property
    def changes(self) -> list[CorrectedReferent]:
        """The referents whose words changed, or should have."""
        everyone = self.correction.referents
        found = [
            each for each in everyone if each.is_changed or each.reason is Reason.CANNOT_REWRITE
        ]
        return found or (everyone if self.is_changed else [])


@dataclass(frozen=True)
class CorrectedDataset:
    dataset: Dataset
    policy: Policy
    captions: list[CorrectedCaption]  # those that speak of someone, in the data set's order
    opened: int = 0  # pictures
    missing: dict[ImageId, str] = field(default_factory=dict)  # needed pictures, and the cause

    def write(self, out: Path) -> None:
        new = {
            (each.image_id, each.correction.original): each.correction.caption
            for each in self.captions
        }
        write_dataset(self.dataset, lambda image_id, old: new.get((image_id, old), old), out)

    @property
    def changed(self) -> int:
        return sum(each.is_changed for each in self.captions)

    @property
    def reasons(self) -> dict[Reason, int]:
        """How many referents have each, the commonest first."""
        found = (one.reason for each in self.captions for one in each.correction.referents)
        return dict(Counter(found).most_common())

    @property
    def doubtful(self) -> int:
        return sum(one.is_doubtful for each in self.captions for one in each.correction.referents)

    @property
    def left(self) -> list[ImageId]:
        """The image of each caption with a sentence that could not be rewritten."""
        return [each.image_id for each in self.captions if each.is_left]

    @property
    def too_long(self) -> list[ImageId]:
        """The image of each caption that was not read, for its length."""
        table = self.dataset.table
        cut = table[table["text"].str.len() >= MAX_CAPTION_CHARACTERS]
        found = zip(self.dataset.ids[cut["image"]].tolist(), cut["text"].tolist(), strict=True)
        done = {(each.image_id, each.correction.original) for each in self.captions}
        return [image_id for image_id, text in found if (image_id, text) not in done]

    @cached_property
    def not_english(self) -> str | None:
        """A warning: a gender in another language stays, unseen."""
        return not_english(self.dataset)

    def as_json(self) -> dict[str, Any]:
        return {
            "policy": self.policy.value,
            "read": str(self.dataset),
            "captions": len(self.dataset.table),
            "changed": self.changed,
            "reasons": {reason.value: count for reason, count in self.reasons.items()},
            "doubtful": self.doubtful,
            "pictures_opened": self.opened,
            "missing": [{"image_id": as_json(n), "cause": why} for n, why in self.missing.items()],
            "not_rewritten": list(map(as_json, self.left)),
            "too_long": list(map(as_json, self.too_long)),
            "not_english": self.not_english,
            **VERSION,
        }


OnPicture = Callable[[Sequence[CorrectedCaption], Image.Image], None]
_Opened = tuple[list[ImageId], Image.Image]


def correct_dataset(
    pictures: PictureFinder,
    correcting: Correcting,
    *,
    uses_boxes: bool = False,
    on_picture: OnPicture | None = None,
) -> CorrectedDataset:
    """With `uses_boxes`, annotated people take the detector's place wherever there are any.

    `on_picture` is called while each picture is open, so that nobody needs to open it again.
    """
    written = captions_as_written(pictures.captions)
    texts = list(dict.fromkeys(text for each in written.values() for text in each))
    # What each caption becomes without a picture. Most of them need none.
    plain = {text: correcting.without_picture(text) for text in track(texts, "Reading captions")}
    at_stake = {t for t, each in plain.items() if each.referents and correcting.needs_picture(t)}
    wanted = {n: [text for text in each if text in at_stake] for n, each in written.items()}

    judged: dict[tuple[ImageId, str], CorrectedCaption] = {}
    missing: dict[ImageId, str] = {}
    opened = 0
    for batch in _batches(_opened(pictures, [n for n in wanted if wanted[n]], missing), correcting):
        opened += len(batch)
        keys = [list(dict.fromkeys((n, t) for n in ids for t in wanted[n])) for ids, _ in batch]
        work = [
            Captioned(
                image, [t for _, t in own], pictures.share_boxes(ids[0]) if uses_boxes else None
            )
            for (ids, image), own in zip(batch, keys, strict=True)
        ]
        for (_, image), own, made in zip(batch, keys, correcting.with_pictures(work), strict=True):
            captions = [
                CorrectedCaption(n, c, image.size) for (n, _), c in zip(own, made, strict=True)
            ]
            judged.update(zip(own, captions, strict=True))
            if on_picture:
                on_picture(captions, image)
    captions = [
        judged.get((image_id, text)) or CorrectedCaption(image_id, plain[text])
        for image_id, each in written.items()
        for text in each
        if plain[text].referents
    ]
    return CorrectedDataset(pictures.captions, correcting.policy, captions, opened, missing)


def _opened(
    pictures: PictureFinder, image_ids: Sequence[ImageId], missing: dict[ImageId, str]
) -> Iterator[_Opened]:
    """Each picture once, with all the ids that mean it. The others are noted in `missing`."""
    by_file: dict[Path, list[ImageId]] = defaultdict(list)
    for image_id in image_ids:
        try:
            by_file[pictures.path(image_id)].append(image_id)
        except InputError as error:
            missing[image_id] = str(error)
    for same in track(by_file.values(), "Correcting"):
        try:
            image = open_image(pictures.file(same[0]))
        except UnreachableError:
            raise
        except InputError as error:
            missing.update(dict.fromkeys(same, str(error)))
        else:
            yield same, image


def _batches(pictures: Iterable[_Opened], correcting: Correcting) -> Iterator[list[_Opened]]:
    batch: list[_Opened] = []
    for each in pictures:
        batch.append(each)
        pixels = sum(image.width * image.height for _, image in batch)
        if len(batch) == correcting.pictures_at_once or pixels >= _PIXELS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch
