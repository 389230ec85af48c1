"""Train the baseline and the neutral captioner, equal in everything but their captions."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gnbias.base.digests import digest, stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.plurals import counted
from gnbias.correction.reviewed import by_labels
from gnbias.data.dataset import Dataset, DatasetImage, Split
from gnbias.data.ids import ImageId, in_order
from gnbias.data.labels.export import Export, ImageLabels
from gnbias.data.pictures.images import open_image
from gnbias.data.pictures.picture import Picture
from gnbias.evaluation.quality import cider
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.batching import outputs
from gnbias.models.cache import Cached
from gnbias.models.captioners.convcap import (
    PAD,
    UNKNOWN,
    CaptionerSettings,
    ConvCapCaptioner,
    Vocabulary,
)
from gnbias.models.folder import Part, Trained
from gnbias.models.networks import Lazy
from gnbias.models.pretrained import pinned
from gnbias.models.settings import EncoderSettings
from gnbias.training.checkpoints import checkpoint_of
from gnbias.training.features import View, image_features, view_keys
from gnbias.training.loop import History, Task, TunedEncoder, fit, shuffled_batches
from gnbias.training.recipe import CaptionerRecipe, Schedule
from gnbias.training.refining import lesson, refining_task
from gnbias.training.self_critical import self_critical_task
from gnbias.words.lexicon import Lexicon
from gnbias.words.neutralize import neutralize
from gnbias.words.tokens import tokenize

_MAX_VALIDATION_IMAGES = 1000
_IMAGES_FOR_STATISTICS = 2000
Tokens = list[list[list[str]]]  # by image, then by caption
_BATCHES_SORTED_TOGETHER = 16


@dataclass(frozen=True)
class EncodedImages:
    """Readable images, with their features and the captions to learn."""

    images: list[DatasetImage]
    rows: list[Tensor]
    captions: list[list[str]]

    @classmethod
    def encoded(
        cls, images: Sequence[DatasetImage], captions: Sequence[list[str]], encoder: EncoderSettings
    ) -> "EncodedImages":
        rows = image_features(images, encoder, "Encoding images")
        kept = [n for n, row in enumerate(rows) if row is not None]
        return cls(
            [images[n] for n in kept],
            [row for row in rows if row is not None],
            [captions[n] for n in kept],
        )


def chosen_images(dataset: Dataset, split: Split, limit: int | None) -> list[DatasetImage]:
    """Encoding a picture is the cost, so those that bring the most captions come first."""
    images = (image for image in dataset.in_split(split) if image.captions)
    ordered = sorted(
        images, key=lambda each: (-len(each.captions), stable_sort_key(each.id), in_order(each.id))
    )
    return ordered[:limit]


def corrected(
    image: DatasetImage, labels: Mapping[ImageId, ImageLabels], lexicon: Lexicon
) -> list[str]:
    known = labels.get(image.id)
    return [by_labels(text, known, lexicon)[0] if known else text for text in image.captions]


class CaptionerTraining:
    def __init__(
        self,
        dataset: Dataset,
        recipe: CaptionerRecipe,
        *,
        seed: int,
        lexicon: Lexicon,
        export: Export | None = None,
        images: Sequence[DatasetImage] | None = None,
        validates: bool = True,
        keeps_best: bool = True,
    ) -> None:
        """`images` replace the recipe's choice. Unless both flags are set, the last epoch wins."""
        recipe = recipe.model_copy(update={"encoder": pinned(recipe.encoder)})
        self.recipe, self.seed, self.lexicon, self.export = recipe, seed, lexicon, export
        self.keeps_best = validates and keeps_best
        self._labels = export.labels_by_image() if export else {}
        self.training = self._pictures(
            images or chosen_images(dataset, Split.TRAIN, recipe.max_images)
        )
        if not self.training.images:
            raise InputError(f"{dataset.source.path}: no readable training image has a caption")
        self.validation = self._pictures(
            chosen_images(dataset, Split.VAL, _MAX_VALIDATION_IMAGES * validates)
        )

    def train(
        self, part: Part, *, start: ConvCapCaptioner | None = None
    ) -> Trained[ConvCapCaptioner]:
        """With `start`, that captioner is refined by the recipe's first schedule instead."""
        recipe, pictures = self.recipe, self.training
        tokens = self.tokens(part)
        captioner = deepcopy(start) if start else self.untrained(part, tokens)
        stages = _Stages(self, part, tokens, is_resumable=start is None)
        if start:
            stages.refine(captioner, self._labels)
        else:
            stages.learn_words(captioner)
            captioner = stages.tune_encoder(captioner)
            stages.train_self_critical(captioner)
        captions = sum(map(len, tokens))
        run = {
            "summary": f"The {part} captioner {'was refined on' if start else 'learned from'} "
            f"{counted(captions, 'caption')} of {counted(len(pictures.images), 'image')}.",
            "refined": start is not None,
            "keeps_best_epoch": self.keeps_best,
            "seed": self.seed,
            "recipe": recipe.model_dump(mode="json"),
            "export": self.export.sha256 if self.export else None,
            "images": len(pictures.images),
            "captions": captions,
            "stages": stages.history,
        }
        return Trained.on(pictures.images, captioner, run)

    def reword(self, part: Part, text: str) -> str:
        if part is Part.BASELINE:
            return text
        return neutralize(text, style=self.recipe.style, lexicon=self.lexicon)

    def tokens(self, part: Part) -> Tokens:
        return [
            [tokenize(self.reword(part, text), self.lexicon) for text in each]
            for each in self.training.captions
        ]

    def untrained(self, part: Part, tokens: Tokens) -> ConvCapCaptioner:
        recipe = self.recipe
        vocabulary = Vocabulary.count(
            (caption for each in tokens for caption in each),
            min_count=recipe.min_count,
            # Neutralising leaves "its mother" alone; the model must not be able to say it.
            exclude=lambda token: part is Part.NEUTRAL and self.lexicon.is_gendered(token),
        )
        if len(vocabulary) <= UNKNOWN + 1:
            raise InputError(
                f"no word occurs {recipe.min_count} times; lower the recipe's min_count"
            )
        sample = torch.stack(self.training.rows[:_IMAGES_FOR_STATISTICS])
        settings = CaptionerSettings(
            encoder=recipe.encoder,
            feature_width=sample.shape[2],
            summary_rows=sample.shape[1] - recipe.encoder.grid**2,
            network=recipe.network,
        )
        torch.manual_seed(self.seed)
        captioner = ConvCapCaptioner.untrained(settings, vocabulary)
        captioner.network.adapt_to(sample)
        return captioner

    def _pictures(self, images: Sequence[DatasetImage]) -> EncodedImages:
        captions = [corrected(image, self._labels, self.lexicon) for image in images]
        return EncodedImages.encoded(images, captions, self.recipe.encoder)


class _Stages:
    """One captioner's way through the recipe. Each stage goes on from the best of the last."""

    def __init__(
        self, training: CaptionerTraining, part: Part, tokens: Tokens, *, is_resumable: bool
    ) -> None:
        self.history: dict[str, History] = {}
        self._training, self._recipe, self._part = training, training.recipe, part
        self._tokens, self._is_resumable = tokens, is_resumable
        self._pictures, self._validation = training.training, training.validation
        self._references = [
            plain_tokenize([training.reword(part, text) for text in each])
            for each in self._validation.captions
        ]
        views = view_keys(
            [View(image.path) for image in self._pictures.images + self._validation.images]
        )
        # All that decides the run so far, so that only the same run resumes from a checkpoint.
        self._run = digest(part, training.seed, self._recipe.encoder.key(), views, tokens)

    def learn_words(self, captioner: ConvCapCaptioner) -> None:
        recipe = self._recipe
        task = self._next_word(captioner).on_features(recipe.schedule.batch_size)
        settings = recipe.model_dump_json(exclude={"encoder", "tuning", "self_critical"})
        self._fit("next word", task, recipe.schedule, settings, captioner)

    def refine(self, captioner: ConvCapCaptioner, labels: Mapping[ImageId, ImageLabels]) -> None:
        schedule, lexicon = self._recipe.schedule, self._training.lexicon
        lessons = [
            [lesson(text, labels.get(image.id), lexicon) for text in image.captions]
            for image in self._pictures.images
        ]
        task = refining_task(captioner, self._pictures.rows, lessons, schedule.batch_size)
        self._fit("refining", task, schedule, schedule.model_dump_json(), captioner)

    def tune_encoder(self, captioner: ConvCapCaptioner) -> ConvCapCaptioner:
        if (tuning := self._recipe.tuning) is None:
            return captioner
        encoder = TunedEncoder(captioner.settings.encoder, tuning)
        task = self._next_word(captioner).on_pixels(encoder, tuning.schedule.batch_size)

        def rows() -> list[Tensor]:
            paths = [image.path for image in self._validation.images]
            learning = Cached(Lazy("learning", lambda: encoder.encoder), {})
            return list(map(torch.tensor, outputs(learning, paths, Picture.of)))

        self._fit("fine-tuning", task, tuning.schedule, tuning.model_dump_json(), captioner, rows)
        settings = captioner.settings.model_copy(update={"encoder": encoder.saved()})
        return replace(captioner, settings=settings)

    def train_self_critical(self, captioner: ConvCapCaptioner) -> None:
        if (recipe := self._recipe.self_critical) is None:
            return
        if self._recipe.tuning:
            self._pictures, self._validation = (
                EncodedImages.encoded(each.images, each.captions, captioner.settings.encoder)
                for each in (self._pictures, self._validation)
            )
        task = self_critical_task(captioner, self._pictures.rows, self._tokens, recipe)
        self._fit("self-critical", task, recipe.schedule, recipe.model_dump_json(), captioner)

    def _next_word(self, captioner: ConvCapCaptioner) -> "NextWord":
        return NextWord(captioner, self._pictures, self._tokens, self._recipe.label_smoothing)

    def _fit(
        self,
        stage: str,
        task: Task,
        schedule: Schedule,
        settings: str,
        captioner: ConvCapCaptioner,
        validation_rows: Callable[[], list[Tensor]] | None = None,
    ) -> None:
        def validate() -> float:
            rows = validation_rows() if validation_rows else self._validation.rows
            written = captioner.decode(rows, tidy=False)  # an epoch is judged unaided
            return cider(plain_tokenize(written), self._references)

        self._run = digest(self._run, settings, self._training.keeps_best)
        self.history[stage] = fit(
            task,
            schedule,
            name=f"{self._part}, {stage}",
            seed=self._training.seed,
            validate=validate if len(self._references) > 1 else None,  # CIDEr needs a corpus
            keeps_best=self._training.keeps_best,
            checkpoint=checkpoint_of(self._run) if self._is_resumable else None,
        )


class NextWord:
    """Teaches each caption's next word, from cached features or through the encoder."""

    def __init__(
        self,
        captioner: ConvCapCaptioner,
        pictures: EncodedImages,
        tokens: Tokens,
        label_smoothing: float,
    ) -> None:
        """`tokens` are the wording to learn of each of the pictures' captions."""
        self._network, self._pictures = captioner.network, pictures
        self._smoothing = label_smoothing
        # A caption that is cut short loses its end token too, and so teaches no false ending.
        longest = captioner.settings.network.max_words + 2
        self._captions = [
            captioner.vocabulary.encode(caption)[:longest] for each in tokens for caption in each
        ]
        self._predicted = torch.tensor([len(each) - 1 for each in self._captions])
        self._of_image = [range(*each) for each in pairwise([0, *accumulate(map(len, tokens))])]

    def on_features(self, batch_size: int) -> Task:
        """A batch holds `batch_size` captions."""
        pictures = self._pictures
        rows = [row for row, each in zip(pictures.rows, self._of_image, strict=True) for _ in each]
        # Lengths before rewording, so that both captioners get the same batches.
        lengths = torch.tensor([len(text.split()) for each in pictures.captions for text in each])

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            captions = mine.tolist()
            features = torch.stack([rows[n] for n in captions])
            return [features, self._padded(captions), self._predicted[whole].sum()]

        return Task(
            self._network, lambda: _batches_by_length(lengths, batch_size), load, self._loss
        )

    def on_pixels(self, encoder: TunedEncoder, batch_size: int) -> Task:
        """A batch holds `batch_size` images with all their captions, so each is encoded once."""
        images = self._pictures.images

        def captions_of(chosen: Tensor) -> list[int]:
            return [caption for n in chosen.tolist() for caption in self._of_image[n]]

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            return [
                encoder.pixels([open_image(images[n].path) for n in mine.tolist()]),
                torch.tensor(
                    [row for row, n in enumerate(mine.tolist()) for _ in self._of_image[n]]
                ),
                self._padded(captions_of(mine)),
                self._predicted[captions_of(whole)].sum(),
            ]

        def loss(pixels: Tensor, rows: Tensor, tokens: Tensor, words_in_batch: Tensor) -> Tensor:
            return self._loss(encoder(pixels)[rows], tokens, words_in_batch)

        def batches() -> Sequence[Tensor]:
            return shuffled_batches(torch.arange(len(images)), batch_size)

        return Task(self._network, batches, load, loss, encoder=encoder)

    def _padded(self, captions: list[int]) -> Tensor:
        return pad_sequence([torch.tensor(self._captions[n]) for n in captions], batch_first=True)

    def _loss(self, features: Tensor, tokens: Tensor, words_in_batch: Tensor) -> Tensor:
        network, wanted = self._network, tokens[:, 1:]
        context = network.project(features)
        states, _, attention = network.read(tokens[:, :-1], context, network.empty_past(context))
        summed = F.cross_entropy(
            network.logits(states).flatten(0, 1),
            wanted.flatten(),
            ignore_index=PAD,
            label_smoothing=self._smoothing,
            reduction="sum",
        )
        if attention is not None:  # the original design asks that each cell be looked at once
            is_word = wanted != PAD
            looks = (attention * is_word[..., None]).sum(1)  # (B, C)
            summed = summed + ((1 - looks).square().mean(1) * is_word.sum(1)).sum()
        return summed / words_in_batch


def _batches_by_length(lengths: Tensor, batch_size: int) -> Sequence[Tensor]:
    """Shuffled batches of captions of like length, so that little work goes into padding."""
    batches = [
        batch
        for pool in torch.split(torch.randperm(len(lengths)), batch_size * _BATCHES_SORTED_TOGETHER)
        for batch in torch.split(pool[lengths[pool].argsort(stable=True)], batch_size)
    ]
    return [batches[index] for index in torch.randperm(len(batches))]
