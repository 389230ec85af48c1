"""Train the crop classifier, and choose its abstention threshold by cross-validation."""

from collections import Counter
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
from gnbias.models.folder import Trained
from gnbias.training.examples import Example, Source, training_examples
from gnbias.training.features import View, cached_features, stack
from gnbias.training.loop import Task, fit
from gnbias.training.recipe import ClassifierRecipe
from gnbias.words.lexicon import Lexicon

# Under a half, a gender would be given although the model thinks it more likely wrong than right.
_THRESHOLDS = [step / 20 for step in range(10, 20)]


def train_classifier(
    dataset: Dataset,
    recipe: ClassifierRecipe,
    *,
    seed: int,
    lexicon: Lexicon,
    export: Export | None = None,
) -> Trained:
    data = _read_data(dataset, recipe, seed, lexicon, export)
    examples = data.examples
    threshold, rates = _choose_threshold(data)
    head = data.fit(torch.arange(len(examples)))
    settings = ClassifierSettings(
        encoder=recipe.encoder, feature_count=head.linear.in_features, threshold=threshold
    )
    run = {
        "summary": _summary(examples, threshold, rates),
        "seed": seed,
        "recipe": recipe.model_dump(mode="json"),
        "export": export.sha256 if export else None,
        "examples": {
            source: Counter(each.label for each in examples if each.source is source)
            for source in Source
        },
        "threshold": threshold,
        "cross_validation": asdict(rates) if rates else None,
    }
    image_ids = {example.image.id for example in examples}
    return Trained(CropClassifier(settings, head), list(image_ids), run)


def doubted_images(
    dataset: Dataset, recipe: ClassifierRecipe, *, seed: int, lexicon: Lexicon
) -> list[int]:
    """Training images whose captions' label the classifier contradicts, scored out of fold."""
    data = _read_data(dataset, recipe, seed, lexicon, None)
    confidence, said = data.out_of_fold().max(-1)
    disagrees = (said != data.targets) & (confidence >= _THRESHOLDS[0])
    return [
        example.image.id
        for example, doubted in zip(data.examples, disagrees.tolist(), strict=True)
        # One caption's "a person" does not claim that nobody can tell.
        if doubted and (example.source is Source.SURE or example.label in GENDERS)
    ]


def _read_data(
    dataset: Dataset, recipe: ClassifierRecipe, seed: int, lexicon: Lexicon, export: Export | None
) -> "_Data":
    wanted = training_examples(dataset, lexicon=lexicon, export=export, max_weak=recipe.max_weak)
    views = [View(example.image.path, example.person.share_box) for example in wanted]
    rows = cached_features(views, recipe.encoder, "Encoding people")
    examples = [example for example, row in zip(wanted, rows, strict=True) if row is not None]
    if absent := [label for label in LABELS if all(each.label is not label for each in examples)]:
        raise InputError(f"{dataset.root}: no readable training image is labelled {absent[0]}")
    return _Data(examples, stack([row for row in rows if row is not None]), recipe, seed)


class _Data:
    def __init__(
        self, examples: list[Example], features: Tensor, recipe: ClassifierRecipe, seed: int
    ) -> None:
        self.examples, self.features, self.recipe, self.seed = examples, features, recipe, seed
        self.targets = torch.tensor([LABELS.index(example.label) for example in examples])
        self.weights = torch.tensor([_weight(example, recipe) for example in examples])

    def fit(self, chosen: Tensor) -> LinearHead:
        recipe, head = self.recipe, LinearHead(self.features[0].numel())
        head.standardize.fit(self.features[chosen].flatten(1))
        # The penalty is set against the sum of the weights, so that more labels outweigh it.
        total_weight = self.weights[chosen].sum().item()

        def loss(batch: Tensor, device: torch.device) -> Tensor:
            logits = head(self.features[batch].to(device))
            losses = F.cross_entropy(logits, self.targets[batch].to(device), reduction="none")
            misfit = (losses * self.weights[batch].to(device)).mean() * len(chosen)
            return (misfit + recipe.l2 * head.linear.weight.square().sum()) / total_weight

        def batches() -> tuple[Tensor, ...]:
            count = -(-len(chosen) // recipe.schedule.batch_size)
            return chosen[torch.randperm(len(chosen))].tensor_split(count)

        fit(Task("classifier", head, batches, loss), recipe.schedule, seed=self.seed)
        return head

    def out_of_fold(self) -> Tensor:
        """Each person's probabilities from a model that never saw their image."""
        count = self.recipe.folds
        folds = torch.tensor([scrambled(example.image.id) % count for example in self.examples])
        probabilities = torch.full((len(folds), len(LABELS)), 1 / len(LABELS))
        for fold in track(range(count), "Cross-validating"):
            held_out = folds == fold
            if held_out.any() and not held_out.all():
                head = self.fit((~held_out).nonzero()[:, 0])
                probabilities[held_out] = head.probabilities(self.features[held_out])
        return probabilities


def _weight(example: Example, recipe: ClassifierRecipe) -> float:
    weights = recipe.label_weights
    is_gendered = example.label is not Label.INDETERMINATE
    by_source = {
        Source.REVIEWED: weights.reviewed,
        Source.SURE: 1.0,
        Source.WEAK: weights.weak_gendered if is_gendered else weights.weak_indeterminate,
    }
    return by_source[example.source] * recipe.class_weights.get(example.label, 1.0)


def _choose_threshold(data: _Data) -> tuple[float, GenderRates | None]:
    """The most accurate threshold with wrong genders within `max_wrong`, else the safest."""
    scored = [index for index, each in enumerate(data.examples) if each.source is not Source.WEAK]
    if not scored:
        return _THRESHOLDS[0], None
    probabilities = data.out_of_fold()[scored]
    truth = [data.examples[index].label for index in scored]
    rates = {
        threshold: gender_rates(truth, [LABELS[i] for i in decide(probabilities, threshold)])
        for threshold in _THRESHOLDS
    }

    def merit(threshold: float) -> tuple[float, float]:
        excess = max((rates[threshold].wrong or 0) - data.recipe.max_wrong, 0)
        return -excess, rates[threshold].accuracy or 0

    best = max(rates, key=merit)
    return best, rates[best]


def _summary(examples: list[Example], threshold: float, rates: GenderRates | None) -> str:
    reviewed = sum(example.source is Source.REVIEWED for example in examples)
    summary = (
        f"The classifier learned from {len(examples):,} people, {reviewed:,} of them reviewed, "
        f"and gives a gender only at {threshold:.0%} or more."
    )
    if rates is None or rates.wrong is None:
        return summary
    return (
        f"{summary} Cross-validated on its own sure and reviewed labels: "
        f"{rates.accuracy:.1%} accurate, {rates.wrong:.1%} wrong gender."
    )
