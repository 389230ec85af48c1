"""The device that this process computes on, and its place among the others."""

import os
from datetime import timedelta

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

_PATIENCE = timedelta(hours=12)  # the others wait while the first fetches COCO's pictures


def processes() -> PartialState:
    """Accelerate joins processes on CPUs only if its very first call says so."""
    several_without_gpu = (
        int(os.environ.get("WORLD_SIZE") or 1) > 1 and not torch.cuda.is_available()
    )
    return PartialState(
        cpu=several_without_gpu or parse_flag_from_env("ACCELERATE_USE_CPU"), timeout=_PATIENCE
    )


def device() -> torch.device:
    chosen: torch.device = processes().device
    return chosen
