"""The one training loop: AdamW on one cycle, the best epoch kept, resumable after any epoch."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.files import replacing
from gnbias.base.progress import track
from gnbias.training.recipe import Schedule

log = logging.getLogger(__name__)

_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 1.0
Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Task:
    name: str
    network: nn.Module
    batches: Callable[[], Sequence[Tensor]]  # an epoch's examples, shuffled by torch's generator
    loss: Callable[[Tensor, torch.device], Tensor]
    validate: Callable[[], float] | None = None  # higher is better; without it the last epoch wins


def fit(
    task: Task, schedule: Schedule, *, seed: int, checkpoint: Path | None = None
) -> list[dict[str, float]]:
    """Train `task.network` in place, and return each epoch's loss and validation score."""
    accelerator = Accelerator()
    if accelerator.num_processes > 1:
        raise InputError("training runs in one process; start it without --num_processes")
    task.network.to(accelerator.device)
    bare_optimizer = _optimizer(task.network, schedule)
    optimizer = accelerator.prepare(bare_optimizer)
    history: list[list[float]] = []
    best: Weights = {}
    if checkpoint and checkpoint.exists():
        history, best = _restore(checkpoint, task.network, bare_optimizer)
        log.info("%s: resuming after epoch %d", task.name, len(history))

    for epoch in range(len(history), schedule.epochs):
        torch.manual_seed(seed * 10_007 + epoch)  # so that a resumed run draws the same numbers
        task.network.train()
        batches, total = task.batches(), torch.zeros((), device=accelerator.device)
        for step, batch in enumerate(track(batches, f"{task.name} {epoch + 1}/{schedule.epochs}")):
            progress = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * _one_cycle(progress)
            with accelerator.autocast():
                loss = task.loss(batch, accelerator.device)
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(task.network.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            total += loss.detach()
        task.network.eval()
        mean_loss = total.item() / len(batches)
        if not math.isfinite(mean_loss):
            raise GnbiasError(f"{task.name}: the loss diverged; lower the recipe's learning_rate")
        score = task.validate() if task.validate else 0.0
        if all(score >= earlier for _, earlier in history):
            best = {name: value.clone() for name, value in task.network.state_dict().items()}
        history.append([mean_loss, score])
        if task.validate:
            log.info("%s: epoch %d, loss %.3f, validation %.3f", task.name, epoch + 1, *history[-1])
        if checkpoint:
            _save(checkpoint, task.network, bare_optimizer, history, best)

    task.network.load_state_dict(best)
    task.network.eval()
    return [
        {"loss": round(loss, 4), **({"validation": round(score, 4)} if task.validate else {})}
        for loss, score in history
    ]


def _one_cycle(progress: float) -> float:
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))


def _optimizer(network: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def _save(
    path: Path,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    history: list[list[float]],
    best: Weights,
) -> None:
    sections = {"network": network.state_dict(), "best": best, **optimizer.state_dict()["state"]}
    tensors = {
        f"{section}/{name}": value.cpu()
        for section, values in sections.items()
        for name, value in values.items()
    }
    with replacing(path) as scratch:
        save_file({**tensors, "run/history": torch.tensor(history, dtype=torch.float64)}, scratch)


def _restore(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[list[list[float]], Weights]:
    sections: dict[Any, Weights] = {}
    for key, value in load_file(path).items():
        section, name = key.split("/")
        sections.setdefault(int(section) if section.isdigit() else section, {})[name] = (
            value.clone()
        )
    network.load_state_dict(sections.pop("network"))
    history, best = sections.pop("run")["history"].tolist(), sections.pop("best")
    optimizer.load_state_dict({**optimizer.state_dict(), "state": sections})
    return history, best
