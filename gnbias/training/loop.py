"""The one training loop: AdamW on one cycle, the best epoch kept, resumable after any epoch.

With several processes, each takes its part of the same batches, so the steps are those of one.
"""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.data import DataLoader

from gnbias.base.errors import GnbiasError
from gnbias.base.progress import track
from gnbias.models.devices import device
from gnbias.training.checkpoints import RunState
from gnbias.training.recipe import Schedule

log = logging.getLogger(__name__)

_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 1.0
_GPU_WORKERS = 4
_STEPS_WORTH_WORKERS = 50


@dataclass(frozen=True)
class Task:
    name: str
    network: nn.Module
    batches: Callable[[], Sequence[Tensor]]  # an epoch's examples, shuffled by torch's generator
    load: Callable[[Tensor, Tensor], list[Tensor]]  # this process's examples, and the whole batch
    loss: Callable[..., Tensor]  # of what `load` gave; over all processes it sums to the batch's
    validate: Callable[[], float] | None = None  # higher is better; without it the last epoch wins


class _Objective(nn.Module):
    """Lets Accelerate put mixed precision and the exchange of gradients around any task's loss."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self.loss = task.network, task.loss

    def forward(self, *tensors: Tensor) -> Tensor:
        return self.loss(*tensors)


def fit(
    task: Task, schedule: Schedule, *, seed: int, checkpoint: Path | None = None
) -> list[dict[str, float]]:
    """Train `task.network` in place, and return each epoch's loss and validation score."""
    accelerator = Accelerator(cpu=device().type == "cpu")
    task.network.to(accelerator.device)
    state = RunState(task.network, _optimizer(task.network, schedule))
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
        log.info("%s: resuming after epoch %d", task.name, len(state.history))
    objective, optimizer = accelerator.prepare(_Objective(task), state.optimizer)

    for epoch in range(len(state.history), schedule.epochs):
        torch.manual_seed(seed * 10_007 + epoch)  # so that a resumed run draws the same numbers
        batches, total = task.batches(), torch.zeros((), device=accelerator.device)
        if accelerator.process_index:  # each needs its own dropout
            torch.manual_seed(torch.initial_seed() + accelerator.process_index * 2**40)
        task.network.train()
        loaded = _loaded(task, batches, accelerator)
        title = f"{task.name} {epoch + 1}/{schedule.epochs}"
        for step, (counts, tensors) in enumerate(track(loaded, title, total=len(batches))):
            progress = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * _one_cycle(progress)
            loss = counts * objective(
                *(t.to(accelerator.device, non_blocking=True) for t in tensors)
            )
            accelerator.backward(loss * accelerator.num_processes)  # gradients are averaged
            accelerator.clip_grad_norm_(task.network.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            total += loss.detach()  # read once an epoch, since reading waits for the GPU
        _end_epoch(task, state, accelerator.reduce(total, "sum").item() / len(batches))
        if checkpoint and accelerator.is_main_process:
            state.save(checkpoint)

    task.network.load_state_dict(state.best)
    task.network.eval()
    return [
        {"loss": round(loss, 4), **({"validation": round(score, 4)} if task.validate else {})}
        for loss, score in state.history
    ]


def _loaded(task: Task, batches: Sequence[Tensor], accelerator: Accelerator) -> Iterable[Any]:
    def load(whole: Tensor) -> tuple[int, list[Tensor]]:
        mine = whole[accelerator.process_index :: accelerator.num_processes]
        # A process with no example still has to take part in the step, counting for nothing.
        return min(len(mine), 1), task.load(mine if len(mine) else whole[:1], whole)

    on_gpu = accelerator.device.type == "cuda"
    can_fork = "fork" in torch.multiprocessing.get_all_start_methods()  # closures do not pickle
    workers = _GPU_WORKERS if on_gpu and can_fork and len(batches) >= _STEPS_WORTH_WORKERS else 0
    return DataLoader(
        batches,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=load,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=on_gpu,
        generator=torch.Generator(),  # or it would draw from the one that dropout uses
    )


def _end_epoch(task: Task, state: RunState, mean_loss: float) -> None:
    task.network.eval()
    if not math.isfinite(mean_loss):
        raise GnbiasError(f"{task.name}: the loss diverged; lower the recipe's learning_rate")
    score = task.validate() if task.validate else 0.0
    if all(score >= earlier for _, earlier in state.history):
        state.best = {name: value.clone() for name, value in task.network.state_dict().items()}
    state.history.append([mean_loss, score])
    if task.validate:
        log.info(
            "%s: epoch %d, loss %.3f, validation %.3f",
            task.name,
            len(state.history),
            mean_loss,
            score,
        )


def _one_cycle(progress: float) -> float:
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))


def _optimizer(network: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
