"""The classifier's linear layer, as torch learns it."""

import torch
from torch import Tensor, nn

from gnbias.models.classifier import FACE, LABELS, CropClassifier
from gnbias.models.encoder import Standardize


class LinearHead(nn.Module):
    def __init__(self, feature_count: int, *, sees_faces: bool = False) -> None:
        super().__init__()
        self.standardize = Standardize(feature_count)
        self.linear = nn.Linear(feature_count, len(LABELS))
        # Training adds the face's part to `linear`. Afterwards it only gives the reason.
        self.face = nn.Linear(feature_count, 1) if sees_faces else None
        for each in self.parameters():
            nn.init.zeros_(each)

    @classmethod
    def of(cls, classifier: CropClassifier) -> "LinearHead":
        head = cls(classifier.settings.feature_count, sees_faces=classifier.settings.sees_faces)
        head.load_state_dict({name: torch.tensor(n) for name, n in classifier.weights.items()})
        return head

    def forward(self, features: Tensor) -> Tensor:
        return self.of_scaled(self.standardize(features.float().flatten(1)))

    def of_scaled(self, scaled: Tensor) -> Tensor:
        """(B, 4), as `CropClassifier.logits` gives."""
        face = self.face(scaled) if self.face else scaled.new_zeros(len(scaled), 1)
        return torch.cat([self.linear(scaled), face], dim=1)

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.forward(features.to(self.linear.weight.device)).cpu()

    def probabilities(self, features: Tensor) -> Tensor:
        return self.logits(features)[:, :FACE].softmax(-1)
