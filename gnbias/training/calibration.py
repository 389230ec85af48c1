"""From a classifier's out-of-fold logits to probabilities that can be believed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from gnbias.base.labels import Label
from gnbias.models.classifier import LABELS, LinearHead

_BY_LABEL = {
    Label.MALE: (1, 0.5),
    Label.FEMALE: (-1, 0.5),
    Label.INDETERMINATE: (0, -1),
}
_SIDE, _CLARITY = np.array([_BY_LABEL[label] for label in LABELS]).T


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
