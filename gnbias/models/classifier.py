"""Male, female or indeterminate, from a person's crop alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn

from gnbias.base.labels import Label
from gnbias.models.cache import OutputCache
from gnbias.models.encoder import Encoder, Standardize
from gnbias.models.settings import ModelSettings
from gnbias.models.weights import load_weights, read_settings, save_model

LABELS = tuple(Label)  # the order of the outputs
_INDETERMINATE = LABELS.index(Label.INDETERMINATE)


class Judgement(NamedTuple):
    label: Label
    probabilities: dict[Label, float]


class PersonClassifier(Protocol):
    """All that the pipeline asks of a classifier. It is never given the scene."""

    def __call__(self, crops: Sequence[Image.Image]) -> list[Judgement]: ...


class ClassifierSettings(ModelSettings):
    feature_count: int
    threshold: float = Field(ge=0, le=1)  # a gender less probable than this is not given


class LinearHead(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.standardize = Standardize(feature_count)
        self.linear = nn.Linear(feature_count, len(LABELS))
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.standardize(features.float().flatten(1)))
        return logits  # (B, 3)

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.forward(features.to(self.linear.weight.device)).cpu()

    def probabilities(self, features: Tensor) -> Tensor:
        return self.logits(features).softmax(-1)


def labels_at(probabilities: Tensor, threshold: float) -> list[Label]:
    """Each likeliest label, or indeterminate where that is under the threshold."""
    confidence, best = probabilities.max(-1)
    return [LABELS[n] for n in best.where(confidence >= threshold, _INDETERMINATE).tolist()]


@dataclass(frozen=True)
class CropClassifier:
    settings: ClassifierSettings
    head: LinearHead

    @classmethod
    def load(cls, folder: Path) -> "CropClassifier":
        settings = read_settings(ClassifierSettings, folder)
        head = LinearHead(settings.feature_count)
        load_weights(folder, head)
        return cls(settings, head)

    def save(self, folder: Path) -> None:
        save_model(folder, self.settings, self.head)

    def __call__(
        self, crops: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[Judgement]:
        if not crops:
            return []
        probabilities = self.head.probabilities(Encoder(self.settings.encoder)(crops, cache))
        labels = labels_at(probabilities, self.settings.threshold)
        return [
            Judgement(label, dict(zip(LABELS, row, strict=True)))
            for label, row in zip(labels, probabilities.tolist(), strict=True)
        ]
