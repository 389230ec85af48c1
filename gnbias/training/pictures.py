"""The captioners' examples: which images, with which captions, and their features."""

from collections.abc import Sequence
from dataclasses import dataclass

from gnbias.base.digests import scrambled
from gnbias.base.export import Export
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.coco.splits import Split
from gnbias.models.captioner import Captioner
from gnbias.models.settings import EncoderSettings
from gnbias.training.features import Row, image_features, stack
from gnbias.words.inject import regender
from gnbias.words.lexicon import Lexicon

_DECODING_BATCH = 100


@dataclass(frozen=True)
class Pictures:
    """Readable images, with their features and the captions to learn."""

    images: list[CocoImage]
    rows: list[Row]
    captions: list[list[str]]

    @classmethod
    def encoded(
        cls, images: Sequence[CocoImage], captions: Sequence[list[str]], encoder: EncoderSettings
    ) -> "Pictures":
        rows = image_features(images, encoder, "Encoding images")
        kept = [n for n, row in enumerate(rows) if row is not None]
        return cls(
            [images[n] for n in kept],
            [row for row in rows if row is not None],
            [captions[n] for n in kept],
        )


def chosen_images(dataset: Dataset, split: Split, limit: int | None) -> list[CocoImage]:
    """Encoding a picture is the cost, so those that bring the most captions come first."""
    images = (image for image in dataset.in_split(split) if image.captions)
    ordered = sorted(images, key=lambda each: (-len(each.captions), scrambled(each.id), each.id))
    return ordered[:limit]


def corrected(image: CocoImage, export: Export | None, lexicon: Lexicon) -> list[str]:
    if not (export and image.subject):
        return list(image.captions)
    answer = export.answer_for(image.id, image.subject.annotation_id, is_subject=True)
    label = answer and answer.label
    return [regender(text, label, lexicon=lexicon) if label else text for text in image.captions]


def captions_of(captioner: Captioner, rows: Sequence[Row], *, tidy: bool = True) -> list[str]:
    return [
        caption
        for start in range(0, len(rows), _DECODING_BATCH)
        for caption in captioner(stack(rows[start : start + _DECODING_BATCH]), tidy=tidy)
    ]
