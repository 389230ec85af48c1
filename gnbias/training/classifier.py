"""Train the crop classifier, and choose its abstention threshold by cross-validation."""

from collections import Counter
from copy import deepcopy
from dataclasses import asdict

import torch
import torch.nn.functional as F
from torch import Tensor

from gnbias.base.digests import scrambled
from gnbias.base.errors import InputError
from gnbias.base.export import Export
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.coco.dataset import Dataset
from gnbias.evaluation.gender import GenderRates, gender_rates
from gnbias.models.classifier import LABELS, ClassifierSettings, CropClassifier, LinearHead, decide
from gnbias.models.devices import device
from gnbias.models.folder import Trained
from gnbias.training.examples import Example, Source, encoded, training_examples
from gnbias.training.loop import Task, fit
from gnbias.training.recipe import ClassifierRecipe
from gnbias.words.lexicon import Lexicon

# Under a half, a gender would be given although the model thinks it more likely wrong than right.
_THRESHOLDS = [step / 20 for step in range(10, 20)]


class ClassifierTraining:
    def __init__(
        self,
        dataset: Dataset,
        recipe: ClassifierRecipe,
        *,
        lexicon: Lexicon,
        export: Export | None = None,
        start: CropClassifier | None = None,
    ) -> None:
        """With `start`, the weights begin there and are held near it, and its threshold stays."""
        self.recipe, self.export, self.start = recipe, export, start
        wanted = training_examples(
            dataset,
            lexicon=lexicon,
            export=export,
            max_weak=recipe.max_weak,
            max_sure=recipe.max_sure,
        )
        self.examples, self.features = encoded(wanted, recipe.encoder, "Encoding people")
        absent = [
            label for label in LABELS if all(each.label is not label for each in self.examples)
        ]
        if absent and not (start and self.examples):
            raise InputError(f"{dataset.root}: no readable training image is labelled {absent[0]}")
        self.targets = torch.tensor([LABELS.index(example.label) for example in self.examples])
        self.weights = torch.tensor([_weight(example, recipe) for example in self.examples])

    def train(self, seed: int) -> Trained[CropClassifier]:
        examples = self.examples
        threshold, rates = (
            (self.start.settings.threshold, None) if self.start else self._threshold(seed)
        )
        head = self._fit(torch.arange(len(examples)), seed)
        settings = ClassifierSettings(
            encoder=self.recipe.encoder, feature_count=head.linear.in_features, threshold=threshold
        )
        run = {
            "summary": self._summary(threshold, rates),
            "seed": seed,
            "recipe": self.recipe.model_dump(mode="json"),
            "export": self.export.sha256 if self.export else None,
            "refined": self.start is not None,
            "examples": {
                source: Counter(each.label for each in examples if each.source is source)
                for source in Source
            },
            "threshold": threshold,
            "cross_validation": asdict(rates) if rates else None,
        }
        return Trained(CropClassifier(settings, head), {each.image.id for each in examples}, run)

    def doubted_images(self, seed: int) -> list[int]:
        """Those whose captions' label the classifier contradicts, scored out of fold."""
        confidence, said = self.out_of_fold(seed).max(-1)
        disagrees = (said != self.targets) & (confidence >= _THRESHOLDS[0])
        return [
            example.image.id
            for example, doubted in zip(self.examples, disagrees.tolist(), strict=True)
            # One caption's "a person" does not claim that nobody can tell.
            if doubted and (example.source is Source.SURE or example.label in GENDERS)
        ]

    def out_of_fold(self, seed: int) -> Tensor:
        """Each person's probabilities from a model that never saw their image."""
        count = self.recipe.folds
        folds = torch.tensor([scrambled(example.image.id) % count for example in self.examples])
        probabilities = torch.full((len(folds), len(LABELS)), 1 / len(LABELS))
        for fold in track(range(count), "Cross-validating"):
            held_out = folds == fold
            if held_out.any() and not held_out.all():
                head = self._fit((~held_out).nonzero()[:, 0], seed)
                probabilities[held_out] = head.probabilities(self.features[held_out])
        return probabilities

    def _fit(self, chosen: Tensor, seed: int) -> LinearHead:
        recipe = self.recipe
        head = deepcopy(self.start.head) if self.start else LinearHead(self.features[0].numel())
        if not self.start:
            head.standardize.fit(self.features[chosen].flatten(1))
        anchor = head.linear.weight.detach().clone().to(device())
        # The penalty is set against the sum of the weights, so that more labels outweigh it.
        total_weight = self.weights[chosen].sum().item()

        def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
            weights = self.weights[mine] * len(chosen) / len(whole)
            return [
                self.features[mine],
                self.targets[mine],
                weights,
                torch.tensor(len(mine) / len(whole)),
            ]

        def loss(features: Tensor, targets: Tensor, weights: Tensor, share: Tensor) -> Tensor:
            misfit = (F.cross_entropy(head(features), targets, reduction="none") * weights).sum()
            penalty = recipe.l2 * (head.linear.weight - anchor).square().sum()
            return (misfit + share * penalty) / total_weight

        def batches() -> tuple[Tensor, ...]:
            count = -(-len(chosen) // recipe.schedule.batch_size)
            return chosen[torch.randperm(len(chosen))].tensor_split(count)

        fit(Task("classifier", head, batches, load, loss), recipe.schedule, seed=seed)
        return head

    def _threshold(self, seed: int) -> tuple[float, GenderRates | None]:
        """The most accurate threshold with wrong genders within `max_wrong`, else the safest."""
        scored = [
            index for index, each in enumerate(self.examples) if each.source is not Source.WEAK
        ]
        if not scored:
            return _THRESHOLDS[0], None
        probabilities = self.out_of_fold(seed)[scored]
        truth = [self.examples[index].label for index in scored]
        rates = {
            threshold: gender_rates(truth, [LABELS[i] for i in decide(probabilities, threshold)])
            for threshold in _THRESHOLDS
        }

        def merit(threshold: float) -> tuple[float, float]:
            excess = max((rates[threshold].wrong or 0) - self.recipe.max_wrong, 0)
            return -excess, rates[threshold].accuracy or 0

        best = max(rates, key=merit)
        return best, rates[best]

    def _summary(self, threshold: float, rates: GenderRates | None) -> str:
        reviewed = sum(example.source is Source.REVIEWED for example in self.examples)
        summary = (
            f"The classifier {'was refined on' if self.start else 'learned from'} "
            f"{len(self.examples):,} people, {reviewed:,} of them reviewed, "
            f"and gives a gender only at {threshold:.0%} or more."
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
        Source.REVIEWED: weights.reviewed,
        Source.SURE: 1.0,
        Source.WEAK: weights.weak_gendered if is_gendered else weights.weak_indeterminate,
    }
    return by_source[example.source] * recipe.class_weights.get(example.label, 1.0)
