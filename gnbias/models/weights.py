"""One trained model on disk: settings as JSON, weights as safetensors, never a pickle."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from gnbias.base.errors import ModelUnavailableError, first_line
from gnbias.base.outputs import write_json
from gnbias.models.folder import WEIGHTS_FILE
from gnbias.models.settings import ModelSettings

if TYPE_CHECKING:
    from torch import nn

_SETTINGS_FILE = "settings.json"

S = TypeVar("S", bound=ModelSettings)
Weights = dict[str, NDArray[np.float32]]


def save_model(folder: Path, settings: ModelSettings, weights: Weights) -> None:
    """Weights are stored as float16, which halves a model folder."""
    stored = _with_tuned_weights_in(Path(), settings)
    write_json(folder / _SETTINGS_FILE, stored.model_dump(mode="json", exclude_none=True))
    if tuned := settings.encoder.tuned:
        shutil.copyfile(tuned, folder / tuned.name)
    halves = {name: value.astype(np.float16, order="C") for name, value in weights.items()}
    # save_file would make the file readable by its owner alone.
    (folder / WEIGHTS_FILE).write_bytes(save(halves))


def read_settings(kind: type[S], folder: Path) -> S:
    return _with_tuned_weights_in(folder.resolve(), kind.read(folder / _SETTINGS_FILE))


def read_weights(folder: Path, shapes: Mapping[str, tuple[int, ...]]) -> Weights:
    weights = _read(folder / WEIGHTS_FILE)
    if {name: value.shape for name, value in weights.items()} != shapes:
        raise _misfit(folder / WEIGHTS_FILE)
    return weights


def weights_of(network: "nn.Module") -> Weights:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def fill(network: "nn.Module", path: Path, *, wholly: bool) -> None:
    """With `wholly`, fill every weight or fail, so that none stays random."""
    import torch

    tensors = {name: torch.from_numpy(value) for name, value in _read(path).items()}
    try:
        if network.load_state_dict(tensors, strict=wholly).unexpected_keys:
            raise _misfit(path)
    except RuntimeError:
        raise _misfit(path) from None


def _read(path: Path) -> Weights:
    try:
        return {name: value.astype(np.float32) for name, value in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise ModelUnavailableError(f"{path}: cannot read weights: {first_line(error)}") from None


def _misfit(path: Path) -> ModelUnavailableError:
    return ModelUnavailableError(
        f"{path}: these weights do not fit the settings and vocabulary beside them"
    )


def _with_tuned_weights_in(folder: Path, settings: S) -> S:
    if settings.encoder.tuned is None:
        return settings
    encoder = settings.encoder.model_copy(update={"tuned": folder / settings.encoder.tuned.name})
    return settings.model_copy(update={"encoder": encoder})
