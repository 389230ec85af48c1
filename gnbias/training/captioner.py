"""Train the baseline and the neutral captioner, equal in everything but their captions."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gnbias.base.digests import digest, scrambled
from gnbias.base.errors import InputError
from gnbias.base.export import Export
from gnbias.base.paths import cache_folder
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.coco.splits import Split
from gnbias.evaluation.quality import cider
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.captioner import Captioner, CaptionerSettings
from gnbias.models.folder import Part, Trained
from gnbias.models.vocabulary import PAD, UNKNOWN, Vocabulary
from gnbias.training.features import Row, View, image_features, stack
from gnbias.training.loop import Task, fit
from gnbias.training.recipe import CaptionerRecipe
from gnbias.words.inject import regender
from gnbias.words.lexicon import Lexicon
from gnbias.words.neutralize import neutralize
from gnbias.words.tokens import tokenize

_MAX_VALIDATION_IMAGES = 1000
_IMAGES_FOR_STATISTICS = 2000
_BATCHES_SORTED_TOGETHER = 16
_DECODING_BATCH = 100


@dataclass(frozen=True)
class Pictures:
    """The readable images of a split, with their features and the captions to learn."""

    images: list[CocoImage]
    rows: list[Row]
    captions: list[list[str]]


class CaptionerTraining:
    def __init__(
        self,
        dataset: Dataset,
        recipe: CaptionerRecipe,
        *,
        seed: int,
        lexicon: Lexicon,
        export: Export | None = None,
        images: Sequence[CocoImage] | None = None,
        validates: bool = True,
    ) -> None:
        """`images` replace the recipe's choice. Without validation, the last epoch wins."""
        self.recipe, self.seed, self.lexicon, self.export = recipe, seed, lexicon, export
        self.training = self._pictures(
            images or chosen_images(dataset, Split.TRAIN, recipe.max_images)
        )
        if not self.training.images:
            raise InputError(f"{dataset.root}: no readable training image has a caption")
        self.validation = self._pictures(
            chosen_images(dataset, Split.VAL, _MAX_VALIDATION_IMAGES * validates)
        )
        self._checkpoints: list[Path] = []

    def train(self, part: Part, *, start: Captioner | None = None) -> Trained[Captioner]:
        recipe, pictures, lexicon = self.recipe, self.training, self.lexicon
        is_neutral = part is Part.NEUTRAL

        def reword(text: str) -> str:
            return neutralize(text, style=recipe.style, lexicon=lexicon) if is_neutral else text

        captions = [tokenize(reword(text), lexicon) for each in pictures.captions for text in each]
        captioner = deepcopy(start) if start else self._untrained(captions, is_neutral)
        task = self._task(part, captioner, captions, reword)
        # A refinement is short, and its starting point is no part of a checkpoint's name.
        checkpoint = None if start else self._checkpoint(part, captions)
        history = fit(task, recipe.schedule, seed=self.seed, checkpoint=checkpoint)
        run = {
            "summary": f"The {part} captioner {'was refined on' if start else 'learned from'} "
            f"{len(captions):,} captions of {len(pictures.images):,} images.",
            "refined": start is not None,
            "seed": self.seed,
            "recipe": recipe.model_dump(mode="json"),
            "export": self.export.sha256 if self.export else None,
            "images": len(pictures.images),
            "captions": len(captions),
            "epochs": history,
        }
        return Trained(captioner, {image.id for image in pictures.images}, run)

    def forget_checkpoints(self) -> None:
        for path in self._checkpoints:
            path.unlink(missing_ok=True)

    def _pictures(self, images: Sequence[CocoImage]) -> Pictures:
        rows = image_features(images, self.recipe.encoder, "Encoding images")
        kept = [(image, row) for image, row in zip(images, rows, strict=True) if row is not None]
        return Pictures(
            [image for image, _ in kept],
            [row for _, row in kept],
            [corrected(image, self.export, self.lexicon) for image, _ in kept],
        )

    def _untrained(self, captions: list[list[str]], is_neutral: bool) -> Captioner:
        min_count = self.recipe.min_count
        vocabulary = Vocabulary.count(
            captions,
            min_count=min_count,
            # Neutralising leaves "its mother" alone; the model must not be able to say it.
            exclude=lambda token: is_neutral and self.lexicon.is_gendered(token),
        )
        if len(vocabulary) <= UNKNOWN + 1:
            raise InputError(f"no word occurs {min_count} times; lower the recipe's min_count")
        sample = stack(self.training.rows[:_IMAGES_FOR_STATISTICS])
        settings = CaptionerSettings(
            encoder=self.recipe.encoder, feature_width=sample.shape[-1], network=self.recipe.network
        )
        torch.manual_seed(self.seed)
        captioner = Captioner.untrained(settings, vocabulary)
        captioner.network.standardize_summary.fit(sample[:, :1])
        captioner.network.standardize_cells.fit(sample[:, 1:])
        return captioner

    def _task(
        self,
        name: str,
        captioner: Captioner,
        captions: list[list[str]],
        reword: Callable[[str], str],
    ) -> Task:
        recipe, pictures = self.recipe, self.training
        rows = [
            row for row, each in zip(pictures.rows, pictures.captions, strict=True) for _ in each
        ]
        # A caption that is cut short loses its end token too, and so teaches no false ending.
        encoded = [
            torch.tensor(captioner.vocabulary.encode(caption)[: recipe.network.max_words + 2])
            for caption in captions
        ]
        # Lengths before rewording, so that both captioners get the same batches.
        lengths = torch.tensor([len(text.split()) for each in pictures.captions for text in each])

        predicted = torch.tensor([len(each) - 1 for each in encoded])

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            examples = mine.tolist()
            tokens = pad_sequence([encoded[i] for i in examples], batch_first=True)
            return [stack([rows[i] for i in examples]), tokens, predicted[whole].sum()]

        def loss(features: Tensor, tokens: Tensor, words_in_batch: Tensor) -> Tensor:
            summed = F.cross_entropy(
                captioner.network(features, tokens[:, :-1]).flatten(0, 1),
                tokens[:, 1:].flatten(),
                ignore_index=PAD,
                label_smoothing=recipe.label_smoothing,
                reduction="sum",
            )
            return summed / words_in_batch

        references = [plain_tokenize(list(map(reword, each))) for each in self.validation.captions]

        def validate() -> float:
            return cider(plain_tokenize(captions_of(captioner, self.validation.rows)), references)

        return Task(
            name,
            captioner.network,
            lambda: _batches_by_length(lengths, recipe.schedule.batch_size),
            load,
            loss,
            validate if len(references) > 1 else None,  # CIDEr needs a corpus
        )

    def _checkpoint(self, part: Part, captions: list[list[str]]) -> Path:
        """Named after all that decides the run, so that only the same run resumes from it."""
        views = [View(image.path).key() for image in self.training.images + self.validation.images]
        name = digest(part, self.seed, self.recipe.model_dump_json(), views, captions)
        self._checkpoints.append(cache_folder("checkpoints") / f"{name}.safetensors")
        return self._checkpoints[-1]


def chosen_images(dataset: Dataset, split: Split, limit: int | None) -> list[CocoImage]:
    """Encoding a picture is the cost, so those that bring the most captions come first."""
    images = (image for image in dataset.in_split(split) if image.captions)
    return sorted(images, key=lambda each: (-len(each.captions), scrambled(each.id), each.id))[
        :limit
    ]


def corrected(image: CocoImage, export: Export | None, lexicon: Lexicon) -> list[str]:
    if not (export and image.subject):
        return list(image.captions)
    answer = export.answer_for(image.id, image.subject.annotation_id, is_subject=True)
    label = answer and answer.label
    return [regender(text, label, lexicon=lexicon) if label else text for text in image.captions]


def captions_of(captioner: Captioner, rows: Sequence[Any]) -> list[str]:
    return [
        caption
        for start in range(0, len(rows), _DECODING_BATCH)
        for caption in captioner(stack(rows[start : start + _DECODING_BATCH]))
    ]


def _batches_by_length(lengths: Tensor, batch_size: int) -> Sequence[Tensor]:
    """Shuffled batches of captions of like length, so that little work goes into padding."""
    batches = [
        batch
        for pool in torch.split(torch.randperm(len(lengths)), batch_size * _BATCHES_SORTED_TOGETHER)
        for batch in torch.split(pool[lengths[pool].argsort(stable=True)], batch_size)
    ]
    return [batches[index] for index in torch.randperm(len(batches))]
