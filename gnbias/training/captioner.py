"""Train the baseline and the neutral captioner, equal in everything but their captions."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import torch

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.base.export import Export
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.coco.images import open_image
from gnbias.coco.splits import Split
from gnbias.evaluation.quality import cider
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.captioner import Captioner, CaptionerSettings
from gnbias.models.folder import Part, Trained
from gnbias.models.hub import pinned
from gnbias.models.vocabulary import UNKNOWN, Vocabulary
from gnbias.training.checkpoints import Checkpoints
from gnbias.training.features import Row, View, stack, view_keys
from gnbias.training.loop import History, Task, fit
from gnbias.training.next_word import NextWord
from gnbias.training.pictures import Pictures, captions_of, chosen_images, corrected
from gnbias.training.recipe import CaptionerRecipe, Schedule
from gnbias.training.self_critical import self_critical_task
from gnbias.training.tuning import TunedEncoder
from gnbias.words.lexicon import Lexicon
from gnbias.words.neutralize import neutralize
from gnbias.words.tokens import tokenize

_MAX_VALIDATION_IMAGES = 1000
_IMAGES_FOR_STATISTICS = 2000
Tokens = list[list[list[str]]]  # by image, then by caption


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
        recipe = recipe.model_copy(update={"encoder": pinned(recipe.encoder)})
        self.recipe, self.seed, self.lexicon, self.export = recipe, seed, lexicon, export
        self.checkpoints = Checkpoints()
        self.training = self._pictures(
            images or chosen_images(dataset, Split.TRAIN, recipe.max_images)
        )
        if not self.training.images:
            raise InputError(f"{dataset.root}: no readable training image has a caption")
        self.validation = self._pictures(
            chosen_images(dataset, Split.VAL, _MAX_VALIDATION_IMAGES * validates)
        )

    def train(self, part: Part, *, start: Captioner | None = None) -> Trained[Captioner]:
        """With `start`, the self-critical stage stands in for the first, if there is one."""
        recipe, pictures = self.recipe, self.training
        tokens = self.tokens(part)
        captioner = deepcopy(start) if start else self.untrained(part, tokens)
        stages = _Stages(self, part, tokens, is_resumable=start is None)
        if not (start and recipe.self_critical):
            stages.learn_words(captioner)
        captioner = stages.tune_encoder(captioner)
        stages.criticise(captioner)
        captions = sum(map(len, tokens))
        run = {
            "summary": f"The {part} captioner {'was refined on' if start else 'learned from'} "
            f"{captions:,} captions of {len(pictures.images):,} images.",
            "refined": start is not None,
            "seed": self.seed,
            "recipe": recipe.model_dump(mode="json"),
            "export": self.export.sha256 if self.export else None,
            "images": len(pictures.images),
            "captions": captions,
            "stages": stages.history,
        }
        return Trained(captioner, {image.id for image in pictures.images}, run)

    def reword(self, part: Part, text: str) -> str:
        if part is Part.BASELINE:
            return text
        return neutralize(text, style=self.recipe.style, lexicon=self.lexicon)

    def tokens(self, part: Part) -> Tokens:
        return [
            [tokenize(self.reword(part, text), self.lexicon) for text in each]
            for each in self.training.captions
        ]

    def untrained(self, part: Part, tokens: Tokens) -> Captioner:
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
        sample = stack(self.training.rows[:_IMAGES_FOR_STATISTICS])
        settings = CaptionerSettings(
            encoder=recipe.encoder,
            feature_width=sample.shape[2],
            summary_rows=sample.shape[1] - recipe.encoder.grid**2,
            network=recipe.network,
        )
        torch.manual_seed(self.seed)
        captioner = Captioner.untrained(settings, vocabulary)
        captioner.network.adapt_to(sample)
        return captioner

    def _pictures(self, images: Sequence[CocoImage]) -> Pictures:
        captions = [corrected(image, self.export, self.lexicon) for image in images]
        return Pictures.encoded(images, captions, self.recipe.encoder)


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

    def learn_words(self, captioner: Captioner) -> None:
        recipe = self._recipe
        task = self._next_word(captioner).on_features(recipe.schedule.batch_size)
        settings = recipe.model_dump_json(exclude={"encoder", "tuning", "self_critical"})
        self._fit("next word", task, recipe.schedule, settings, captioner)

    def tune_encoder(self, captioner: Captioner) -> Captioner:
        if (tuning := self._recipe.tuning) is None:
            return captioner
        encoder = TunedEncoder(captioner.settings.encoder, tuning)
        task = self._next_word(captioner).on_pixels(encoder, tuning.schedule.batch_size)

        def rows() -> list[Row]:
            pictures = (open_image(image.path) for image in self._validation.images)
            return [encoder.encoder([each])[0].numpy() for each in pictures]

        self._fit("fine-tuning", task, tuning.schedule, tuning.model_dump_json(), captioner, rows)
        settings = captioner.settings.model_copy(update={"encoder": encoder.saved()})
        return replace(captioner, settings=settings)

    def criticise(self, captioner: Captioner) -> None:
        if (recipe := self._recipe.self_critical) is None:
            return
        if self._recipe.tuning:
            self._pictures, self._validation = (
                Pictures.encoded(each.images, each.captions, captioner.settings.encoder)
                for each in (self._pictures, self._validation)
            )
        task = self_critical_task(captioner, self._pictures.rows, self._tokens, recipe)
        self._fit("self-critical", task, recipe.schedule, recipe.model_dump_json(), captioner)

    def _next_word(self, captioner: Captioner) -> NextWord:
        return NextWord(captioner, self._pictures, self._tokens, self._recipe.label_smoothing)

    def _fit(
        self,
        stage: str,
        task: Task,
        schedule: Schedule,
        settings: str,
        captioner: Captioner,
        validation_rows: Callable[[], list[Row]] | None = None,
    ) -> None:
        def validate() -> float:
            rows = validation_rows() if validation_rows else self._validation.rows
            written = captions_of(captioner, rows, tidy=False)  # an epoch is judged unaided
            return cider(plain_tokenize(written), self._references)

        self._run = digest(self._run, settings)
        self.history[stage] = fit(
            task,
            schedule,
            name=f"{self._part}, {stage}",
            seed=self._training.seed,
            validate=validate if len(self._references) > 1 else None,  # CIDEr needs a corpus
            checkpoint=self._training.checkpoints.path(self._run) if self._is_resumable else None,
        )
