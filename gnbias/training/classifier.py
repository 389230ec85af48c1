"""Train the crop classifier, and calibrate it by cross-validation."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from gnbias.base.digests import digest, stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.data.dataset import Dataset
from gnbias.data.export import Export
from gnbias.data.ids import ImageId
from gnbias.evaluation.gender import GenderRates, gender_rates
from gnbias.models.classifier import (
    LABELS,
    ClassifierSettings,
    CropClassifier,
    LinearHead,
    labels_at,
)
from gnbias.models.devices import device
from gnbias.models.folder import NO_THRESHOLD, Trained
from gnbias.models.pretrained import pinned
from gnbias.training.examples import Example, LabelSource, box_view, encoded, training_examples
from gnbias.training.features import View, view_keys
from gnbias.training.loop import Checkpoints, History, Task, TunedEncoder, fit, shuffled_batches
from gnbias.training.recipe import ClassifierRecipe
from gnbias.words.lexicon import Lexicon

_BY_LABEL = {
    Label.MALE: (1, 0.5),
    Label.FEMALE: (-1, 0.5),
    Label.INDETERMINATE: (0, -1),
}
_SIDE, _CLARITY = np.array([_BY_LABEL[label] for label in LABELS]).T
_DOUBT = 0.5


class Calibration(NamedTuple):
    """A temperature for male against female, and one with a shift for either against neither.

    Nothing shifts male against female, which would bring back the data's larger share of men.
    """

    log_gender_scale: float = 0
    log_clarity_scale: float = 0
    clarity_shift: float = 0

    @classmethod
    def fitted(cls, logits: Tensor, labels: Sequence[Label]) -> "Calibration":
        scores, truth = logits.double().numpy(), [LABELS.index(label) for label in labels]

        def misfit(values: np.ndarray) -> float:
            matrix, shift = cls(*values)._affine()
            likelihoods = log_softmax(scores @ matrix + shift, axis=1)[range(len(truth)), truth]
            return float(values @ values - likelihoods.sum())  # few labels should change little

        return cls(*minimize(misfit, np.zeros(3)).x.tolist())

    def probabilities(self, logits: Tensor) -> Tensor:
        matrix, shift = (torch.from_numpy(each).to(logits) for each in self._affine())
        return (logits @ matrix + shift).softmax(-1)

    @torch.no_grad()
    def fold_into(self, head: LinearHead) -> None:
        weight, bias = head.linear.weight, head.linear.bias
        matrix, shift = (torch.from_numpy(each).to(weight) for each in self._affine())
        weight.copy_(matrix @ weight)
        bias.copy_(bias @ matrix + shift)

    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        """A symmetric matrix, which stretches the logits along two directions."""
        scales = np.exp([self.log_gender_scale, self.log_clarity_scale])
        matrix = sum(
            scale * np.outer(direction, direction) / (direction @ direction)
            for scale, direction in zip(scales, (_SIDE, _CLARITY), strict=True)
        )
        return np.asarray(matrix), self.clarity_shift * _CLARITY


class NoExamplesError(InputError):
    """The training split has too few labelled people to train a classifier."""


class ClassifierTraining:
    def __init__(
        self,
        examples: Sequence[Example],
        recipe: ClassifierRecipe,
        *,
        view: Callable[[Example], View] = box_view,
        export: Export | None = None,
        start: CropClassifier | None = None,
    ) -> None:
        """With `start`, the weights begin there and are held near it, and its threshold stays."""
        recipe = recipe.model_copy(update={"encoder": pinned(recipe.encoder)})
        self.recipe, self.export, self.start, self._view = recipe, export, start, view
        self.checkpoints = Checkpoints()
        self.examples, self.features = encoded(examples, recipe.encoder, "Encoding people", view)
        self.targets = torch.tensor([each.shares(recipe.soft_labels) for each in self.examples])
        self.weights = torch.tensor([_weight(example, recipe) for example in self.examples])

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        recipe: ClassifierRecipe,
        *,
        lexicon: Lexicon,
        view: Callable[[Example], View] = box_view,
        export: Export | None = None,
        start: CropClassifier | None = None,
    ) -> "ClassifierTraining":
        """On the people of the training split."""
        examples = training_examples(
            dataset,
            lexicon=lexicon,
            export=export,
            max_weak=recipe.max_weak,
            max_sure=recipe.max_sure,
        )
        training = cls(examples, recipe, view=view, export=export, start=start)
        labels = {each.label for each in training.examples}
        absent = [label for label in LABELS if label not in labels]
        if not labels:
            raise NoExamplesError(
                f"{dataset.source.path}: nobody in the training split has a readable picture and a "
                "label to learn from; review more images"
            )
        if absent and not start:
            raise NoExamplesError(
                f"{dataset.source.path}: no readable training image is labelled {absent[0]}"
            )
        return training

    def train(self, seed: int) -> Trained[CropClassifier]:
        examples = self.examples
        calibration, threshold, rates = self._cross_validated(seed)
        model, stages = self._fit(torch.arange(len(examples)), seed)
        if calibration:
            calibration.fold_into(model.head)
        run = {
            "summary": self._summary(threshold, rates),
            "seed": seed,
            "recipe": self.recipe.model_dump(mode="json"),
            "export": self.export.sha256 if self.export else None,
            "refined": self.start is not None,
            "examples": {
                source: Counter(each.label for each in examples if each.source is source)
                for source in LabelSource
            },
            "threshold": threshold,
            "calibration": calibration._asdict() if calibration else None,
            "cross_validation": asdict(rates) if rates else None,
            "stages": stages,
        }
        model = replace(model, settings=model.settings.model_copy(update={"threshold": threshold}))
        return Trained.on([each.image for each in examples], model, run)

    def doubted_images(self, seed: int) -> list[ImageId]:
        """Those whose captions' label the classifier contradicts, scored out of fold."""
        confidences, said = self.out_of_fold(seed).softmax(-1).max(-1)
        return [
            example.image.id
            for example, confidence, index in zip(self.examples, confidences, said, strict=True)
            if confidence >= _DOUBT
            and LABELS[index] is not example.label
            # One caption's "a person" does not claim that nobody can tell.
            and (example.source is LabelSource.SURE or example.label in GENDERS)
        ]

    def out_of_fold(self, seed: int) -> Tensor:
        """Each person's logits from a model that never saw their image."""
        count = self.recipe.folds
        folds = torch.tensor(
            [stable_sort_key(example.image.id) % count for example in self.examples]
        )
        logits = torch.zeros(len(folds), len(LABELS))
        for fold in track(range(count), "Cross-validating"):
            held_out = folds == fold
            if held_out.any() and not held_out.all():
                model, _ = self._fit((~held_out).nonzero()[:, 0], seed)
                features = self.features[held_out]
                if self.recipe.tuning:
                    people = [self.examples[n] for n in held_out.nonzero()[:, 0]]
                    _, features = encoded(people, model.settings.encoder, "Scoring", self._view)
                logits[held_out] = model.head.logits(features)
        return logits

    def _cross_validated(self, seed: int) -> tuple[Calibration | None, float, GenderRates | None]:
        if self.start:
            return None, self.start.settings.threshold, None
        scored = [n for n, each in enumerate(self.examples) if each.source is not LabelSource.WEAK]
        threshold = self.recipe.threshold
        if threshold is None or not scored:
            return None, threshold or NO_THRESHOLD, None
        logits, labels = self.out_of_fold(seed)[scored], [self.examples[n].label for n in scored]
        calibration = Calibration.fitted(logits, labels)
        said = labels_at(calibration.probabilities(logits), threshold)
        return calibration, threshold, gender_rates(labels, said)

    def _fit(self, chosen: Tensor, seed: int) -> tuple[CropClassifier, dict[str, History]]:
        """The head learns on cached features first, lest its first errors wreck the encoder."""
        recipe, encoder = self.recipe, self.recipe.encoder
        head = deepcopy(self.start.head) if self.start else LinearHead(self.features[0].numel())
        if not self.start:
            head.standardize.fit(self.features[chosen].flatten(1))
            # A short schedule's small steps would never carry the bias to the labels' shares.
            shares = (self.weights[chosen] @ self.targets[chosen] + 1).log()
            head.linear.bias.data = shares - shares.mean()
        anchor = head.linear.weight.detach().clone().to(device())
        task = self._task(head, anchor, chosen, recipe.schedule.batch_size)
        stages = {"head": fit(task, recipe.schedule, name="classifier", seed=seed)}
        if tuning := recipe.tuning:
            tuned = TunedEncoder(encoder, tuning)
            views = view_keys([self._view(self.examples[n]) for n in chosen])
            people = (views, self.weights[chosen].tolist(), self.targets.tolist())
            run = (seed, recipe.model_dump_json(exclude={"encoder"}), encoder.key(), people)
            stages["fine-tuning"] = fit(
                self._task(head, anchor, chosen, tuning.schedule.batch_size, tuned),
                tuning.schedule,
                name="classifier, fine-tuning",
                seed=seed,
                checkpoint=self.checkpoints.path(digest(*run)),
            )
            encoder = tuned.saved()
        settings = ClassifierSettings(
            encoder=encoder, feature_count=head.linear.in_features, threshold=NO_THRESHOLD
        )
        return CropClassifier(settings, head), stages

    def _task(
        self,
        head: LinearHead,
        anchor: Tensor,
        chosen: Tensor,
        batch_size: int,
        encoder: TunedEncoder | None = None,
    ) -> Task:
        # The penalty is set against the sum of the weights, so that more labels outweigh it.
        total_weight = self.weights[chosen].sum().item()
        # Scaling costs more than the head's own step, so cached features are scaled once.
        scaled = head.standardize(self.features.to(head.linear.weight).flatten(1)).cpu()

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            if encoder:
                seen = encoder.pixels([self._view(self.examples[n]).open() for n in mine])
            else:
                seen = scaled.index_select(0, mine)
            weights = self.weights[mine] * len(chosen) / len(whole)
            return [seen, self.targets[mine], weights, torch.tensor(len(mine) / len(whole))]

        def loss(seen: Tensor, targets: Tensor, weights: Tensor, share: Tensor) -> Tensor:
            logits = head(encoder(seen)) if encoder else head.linear(seen)
            misfit = (F.cross_entropy(logits, targets, reduction="none") * weights).sum()
            penalty = self.recipe.l2 * (head.linear.weight - anchor).square().sum()
            return (misfit + share * penalty) / total_weight

        return Task(head, lambda: shuffled_batches(chosen, batch_size), load, loss, encoder)

    def _summary(self, threshold: float, rates: GenderRates | None) -> str:
        reviewed = sum(example.source is LabelSource.REVIEWED for example in self.examples)
        rule = f"a gender only at {threshold:.0%} or more"
        summary = (
            f"The classifier {'was refined on' if self.start else 'learned from'} "
            f"{len(self.examples):,} people, {reviewed:,} of them reviewed, "
            f"and gives {rule if threshold > NO_THRESHOLD else 'its likeliest label'}."
        )
        if rates is None or rates.wrong is None:
            return summary
        return (
            f"{summary} Cross-validated on its own sure and reviewed labels: "
            f"{rates.accuracy:.1%} accurate, {rates.wrong:.1%} wrong gender."
        )


def _weight(example: Example, recipe: ClassifierRecipe) -> float:
    weights = recipe.label_weights
    is_gendered = example.label is not Label.INDETERMINATE
    by_source = {
        LabelSource.REVIEWED: weights.reviewed,
        LabelSource.SURE: 1.0,
        LabelSource.WEAK: weights.weak_gendered if is_gendered else weights.weak_indeterminate,
    }
    return by_source[example.source] * recipe.class_weights.get(example.label, 1.0)
