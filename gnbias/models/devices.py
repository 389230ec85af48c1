"""The device that this process computes on, and its place among the others."""

import logging
import os
import subprocess
from datetime import timedelta
from functools import cache

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

from gnbias.base.errors import GnbiasError, first_line

log = logging.getLogger(__name__)

_PATIENCE = timedelta(hours=12)  # the others wait while the first fetches COCO's pictures


@cache
def processes() -> PartialState:
    """Accelerate joins processes on CPUs only if its very first call says so."""
    state = PartialState(cpu=_needs_cpu(), timeout=_PATIENCE)
    chosen = state.device
    name = f" ({torch.cuda.get_device_name(chosen)})" if chosen.type == "cuda" else ""
    log.info("Device: %s%s", chosen, name)
    return state


def device() -> torch.device:
    chosen: torch.device = processes().device
    return chosen


def _needs_cpu() -> bool:
    if parse_flag_from_env("ACCELERATE_USE_CPU"):
        return True
    is_one_of_several, problem = int(os.environ.get("WORLD_SIZE") or 1) > 1, _gpu_problem()
    if problem:
        message = (
            f"torch {torch.__version__} cannot use this machine's GPU ({problem}). "
            "Install a build of torch that fits the GPU and its driver"
        )
        if is_one_of_several and torch.cuda.is_available():  # the others would wait on their GPUs
            raise GnbiasError(message)
        log.warning("%s. The CPU is used instead.", message)
    return bool(problem) or (is_one_of_several and not torch.cuda.is_available())


def _gpu_problem() -> str | None:
    if torch.cuda.is_available():
        index = int(os.environ.get("LOCAL_RANK") or 0) % torch.cuda.device_count()
        try:
            # A GPU that is too old or too new for this build fails only at its first kernel.
            torch.ones(1, device=f"cuda:{index}").add(1).item()
        except RuntimeError as error:
            return first_line(error)
    elif os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _driver_lists_gpu():
        return "CUDA does not start" if torch.version.cuda else "it was built without CUDA"
    return None


def _driver_lists_gpu() -> bool:
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.stdout.startswith(b"GPU ")
