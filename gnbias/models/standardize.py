"""Per-dimension scaling of encoder features, stored with the model that needs it."""

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """A few dimensions of a ViT's output dwarf the rest, which slows and skews a small model."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        rows = features.float().flatten(0, -2)
        self.mean.copy_(rows.mean(0))
        self.std.copy_(rows.std(0, correction=0).clamp(min=1e-2))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.std
