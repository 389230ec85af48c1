"""Male, female or indeterminate, from a person's crop alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn

from gnbias.base.labels import Label, Reason
from gnbias.models.cache import OutputCache
from gnbias.models.encoder import Encoder, Standardize
from gnbias.models.settings import ModelSettings
from gnbias.models.weights import load_weights, read_settings, save_model

LABELS = tuple(Label)  # the order of the outputs
FACE = len(LABELS)  # the output after them
_INDETERMINATE = LABELS.index(Label.INDETERMINATE)


class Judgement(NamedTuple):
    label: Label
    probabilities: dict[Label, float]
    doubt: Reason = Reason.UNCLEAR  # why it gets no gender, or would get none at a higher threshold


class PersonClassifier(Protocol):
    """All that the pipeline asks of a classifier. It is never given the scene."""

    def __call__(self, crops: Sequence[Image.Image]) -> list[Judgement]: ...


class ClassifierSettings(ModelSettings):
    feature_count: int
    threshold: float = Field(ge=0, le=1)  # a gender less probable than this is not given
    sees_faces: bool = False  # whether it has also learned if a face shows
    min_area: int = Field(default=0, ge=0)  # a crop of fewer pixels is too small to tell


class LinearHead(nn.Module):
    def __init__(self, feature_count: int, *, sees_faces: bool = False) -> None:
        super().__init__()
        self.standardize = Standardize(feature_count)
        self.linear = nn.Linear(feature_count, len(LABELS))
        # Training adds the face's part to `linear`. Afterwards it only gives the reason.
        self.face = nn.Linear(feature_count, 1) if sees_faces else None
        for each in self.parameters():
            nn.init.zeros_(each)

    def forward(self, features: Tensor) -> Tensor:
        return self.of_scaled(self.standardize(features.float().flatten(1)))

    def of_scaled(self, scaled: Tensor) -> Tensor:
        """(B, 4): a logit for each label, and one that the face shows, which is 0 if unknown."""
        face = self.face(scaled) if self.face else scaled.new_zeros(len(scaled), 1)
        return torch.cat([self.linear(scaled), face], dim=1)

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.forward(features.to(self.linear.weight.device)).cpu()

    def probabilities(self, features: Tensor) -> Tensor:
        return self.logits(features)[:, :FACE].softmax(-1)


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
        head = LinearHead(settings.feature_count, sees_faces=settings.sees_faces)
        load_weights(folder, head)
        return cls(settings, head)

    def save(self, folder: Path) -> None:
        save_model(folder, self.settings, self.head)

    def __call__(
        self, crops: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[Judgement]:
        areas = [crop.width * crop.height for crop in crops]
        large = [n for n, area in enumerate(areas) if area >= self.settings.min_area]
        features = torch.zeros(len(crops), self.settings.feature_count)
        if large:  # the others need no encoding
            encoded = Encoder(self.settings.encoder)([crops[n] for n in large], cache)
            features[large] = encoded.flatten(1).float()
        probabilities = self.probabilities(features, areas)
        labels = labels_at(probabilities, self.settings.threshold)
        doubts = [
            Reason.TOO_SMALL if n not in large else Reason.NO_FACE if face < 0 else Reason.UNCLEAR
            for n, face in enumerate(self.head.logits(features)[:, FACE])
        ]
        return [
            Judgement(label, dict(zip(LABELS, row, strict=True)), doubt)
            for label, row, doubt in zip(labels, probabilities.tolist(), doubts, strict=True)
        ]

    def probabilities(self, features: Tensor, areas: Sequence[float]) -> Tensor:
        """(B, 3), for crops of these features and numbers of pixels."""
        found = self.head.probabilities(features)
        found[torch.tensor(areas) < self.settings.min_area] = torch.eye(FACE)[_INDETERMINATE]
        return found
