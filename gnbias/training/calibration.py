"""Make the classifier's probabilities honest, with four numbers fitted out of fold."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from gnbias.base.labels import Label
from gnbias.models.classifier import FACE, LABELS
from gnbias.training.head import LinearHead

_BY_LABEL = {
    Label.MALE: (1, 0.5),
    Label.FEMALE: (-1, 0.5),
    Label.INDETERMINATE: (0, -1),
}
_SIDE, _CLARITY = np.array([_BY_LABEL[label] for label in LABELS]).T


class Calibration(NamedTuple):
    """A temperature for male against female, and one for either against neither.

    The second also gets a shift, and a part of the logit that the face shows. Nothing shifts
    male against female, which would bring back the data's larger share of men.
    """

    log_gender_scale: float = 0
    log_clarity_scale: float = 0
    clarity_shift: float = 0
    face_weight: float = 0

    @classmethod
    def fitted(cls, logits: Tensor, targets: Tensor) -> "Calibration":
        """From the head's logits (B, 4), and each label's true share (B, 3)."""
        scores, truth = logits.double().numpy(), targets.double().numpy()

        def misfit(values: np.ndarray) -> float:
            matrix, shift = cls(*values)._affine()
            likelihood = (log_softmax(scores @ matrix + shift, axis=1) * truth).sum()
            return float(values @ values - likelihood)  # few labels should change little

        return cls(*minimize(misfit, np.zeros(len(cls._fields))).x.tolist())

    def probabilities(self, logits: Tensor) -> Tensor:
        matrix, shift = (torch.from_numpy(each).to(logits) for each in self._affine())
        return (logits @ matrix + shift).softmax(-1)

    @torch.no_grad()
    def fold_into(self, head: LinearHead) -> None:
        weight, bias = head.linear.weight, head.linear.bias
        matrix, shift = (torch.from_numpy(each).to(weight) for each in self._affine())
        weight.copy_(matrix[:FACE].T @ weight)
        bias.copy_(bias @ matrix[:FACE] + shift)
        if head.face:
            weight.add_(matrix[FACE:].T @ head.face.weight)
            bias.add_(head.face.bias @ matrix[FACE:])

    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        """A matrix (4, 3), which stretches the labels' logits along two directions."""
        scales = np.exp([self.log_gender_scale, self.log_clarity_scale])
        stretch = sum(
            scale * np.outer(direction, direction) / (direction @ direction)
            for scale, direction in zip(scales, (_SIDE, _CLARITY), strict=True)
        )
        return np.vstack([stretch, self.face_weight * _CLARITY]), self.clarity_shift * _CLARITY
