"""Male, female or indeterminate, from the features of a person's crop alone. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from gnbias.base.labels import Label, Reason
from gnbias.models.settings import ModelSettings
from gnbias.models.weights import Weights, read_settings, read_weights, save_model

LABELS = tuple(Label)  # the order of the outputs
FACE = len(LABELS)  # the output after them
_INDETERMINATE = LABELS.index(Label.INDETERMINATE)
Floats = NDArray[np.float32]


class Judgement(NamedTuple):
    label: Label
    probabilities: dict[Label, float]
    doubt: Reason = Reason.UNCLEAR  # why it gets no gender, or would get none at a higher threshold


class ClassifierSettings(ModelSettings):
    feature_count: int
    threshold: float = Field(ge=0, le=1)  # a gender less probable than this is not given
    sees_faces: bool = False  # whether it has also learned if a face shows
    min_area: int = Field(default=0, ge=0)  # a crop of fewer pixels is too small to tell


def softmax(logits: Floats) -> Floats:
    """Along the last axis. Importing SciPy's would take longer than a correction."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def labels_at(probabilities: ArrayLike, threshold: float) -> list[Label]:
    """Each row's likeliest label, or indeterminate where that is under the threshold."""
    rows = np.asarray(probabilities, np.float32).reshape(-1, FACE)
    return [LABELS[n] for n in np.where(rows.max(1) >= threshold, rows.argmax(1), _INDETERMINATE)]


@dataclass(frozen=True)
class CropClassifier:
    """A linear layer. training/head.py has it as torch learns it."""

    settings: ClassifierSettings
    weights: Weights

    @classmethod
    def load(cls, folder: Path) -> "CropClassifier":
        settings = read_settings(ClassifierSettings, folder)
        width = settings.feature_count
        shapes: dict[str, tuple[int, ...]] = {
            "linear.weight": (FACE, width),
            "linear.bias": (FACE,),
        }
        shapes |= {"standardize.mean": (width,), "standardize.std": (width,)}
        if settings.sees_faces:
            shapes |= {"face.weight": (1, width), "face.bias": (1,)}
        return cls(settings, read_weights(folder, shapes))

    def save(self, folder: Path) -> None:
        save_model(folder, self.settings, self.weights)

    def __call__(self, features: Sequence[ArrayLike | None]) -> list[Judgement]:
        """None stands for a crop that is too small to tell, and so was not encoded."""
        large = [n for n, each in enumerate(features) if each is not None]
        logits = self.logits(np.array([features[n] for n in large]))
        chances = softmax(logits[:, :FACE])
        labels = labels_at(chances, self.settings.threshold)
        found = [Judgement(Label.INDETERMINATE, {}, Reason.TOO_SMALL)] * len(features)
        for n, label, row, face in zip(large, labels, chances, logits[:, FACE], strict=True):
            doubt = Reason.NO_FACE if face < 0 else Reason.UNCLEAR
            found[n] = Judgement(label, dict(zip(LABELS, row.tolist(), strict=True)), doubt)
        return found

    def logits(self, features: ArrayLike) -> Floats:
        """(B, 4): a logit for each label, and one that the face shows, which is 0 if unknown."""
        weights = self.weights
        rows = np.asarray(features, np.float32).reshape(-1, self.settings.feature_count)
        scaled = (rows - weights["standardize.mean"]) / weights["standardize.std"]
        logits = np.zeros((len(rows), FACE + 1), np.float32)
        logits[:, :FACE] = scaled @ weights["linear.weight"].T + weights["linear.bias"]
        if self.settings.sees_faces:
            logits[:, FACE:] = scaled @ weights["face.weight"].T + weights["face.bias"]
        return logits

    def probabilities(self, features: ArrayLike, areas: Sequence[float]) -> Floats:
        """(B, 3), for crops of these features and numbers of pixels."""
        found = softmax(self.logits(features)[:, :FACE])
        found[np.array(areas) < self.settings.min_area] = np.eye(FACE)[_INDETERMINATE]
        return found
