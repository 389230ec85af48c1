"""A run's whole state after an epoch, as safetensors, so that it can go on from there."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder

Weights = dict[str, Tensor]


class Checkpoints:
    """The files that one training resumes from, until its result is safe elsewhere."""

    def __init__(self) -> None:
        self._paths: list[Path] = []

    def path(self, name: str) -> Path:
        self._paths.append(cache_folder("checkpoints") / f"{name}.safetensors")
        return self._paths[-1]

    def forget(self) -> None:
        for path in self._paths:
            path.unlink(missing_ok=True)


@dataclass
class RunState:
    network: nn.Module
    optimizer: torch.optim.Optimizer
    history: list[list[float]] = field(default_factory=list)  # each epoch's loss and score
    best: Weights = field(default_factory=dict)

    def save(self, path: Path) -> None:
        moments = self.optimizer.state_dict()["state"]
        tensors = {
            f"{section}/{name}": value.cpu().contiguous()
            for section, values in {
                "network": self.network.state_dict(),
                "best": self.best,
                **moments,
            }.items()
            for name, value in values.items()
        }
        tensors["run/history"] = torch.tensor(self.history, dtype=torch.float64)
        with replacing(path) as scratch:
            try:
                save_file(tensors, scratch)
            except SafetensorError as error:  # which is how it reports a full disk
                raise OSError(str(error)) from error

    def restore(self, path: Path) -> None:
        sections: dict[Any, Weights] = {}
        for key, value in load_file(path).items():
            section, name = key.split("/")
            part = sections.setdefault(int(section) if section.isdigit() else section, {})
            part[name] = value.clone()
        self.network.load_state_dict(sections.pop("network"))
        self.history, self.best = sections.pop("run")["history"].tolist(), sections.pop("best")
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": sections})
