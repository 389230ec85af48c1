"""One trained model on disk: settings as JSON, weights as safetensors, never a pickle."""

import shutil
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from gnbias.base.errors import ModelUnavailableError, first_line
from gnbias.base.outputs import write_json
from gnbias.models.devices import device
from gnbias.models.folder import WEIGHTS_FILE
from gnbias.models.settings import ModelSettings

_SETTINGS_FILE = "settings.json"

S = TypeVar("S", bound=ModelSettings)


def save_model(folder: Path, settings: ModelSettings, network: nn.Module) -> None:
    """Weights are stored as float16, which halves a model folder."""
    stored = _with_tuned_weights_in(Path(), settings)
    write_json(folder / _SETTINGS_FILE, stored.model_dump(mode="json", exclude_none=True))
    if tuned := settings.encoder.tuned:
        shutil.copyfile(tuned, folder / tuned.name)
    weights = {name: value.half().cpu() for name, value in network.state_dict().items()}
    # save_file would make the file readable by its owner alone.
    (folder / WEIGHTS_FILE).write_bytes(save(weights))


def read_settings(kind: type[S], folder: Path) -> S:
    return _with_tuned_weights_in(folder.resolve(), kind.read(folder / _SETTINGS_FILE))


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill every weight of `network` or fail, so that none stays random."""
    fill(network, folder / WEIGHTS_FILE, wholly=True)
    network.eval().to(device())


def fill(network: nn.Module, path: Path, *, wholly: bool) -> None:
    try:
        fits = not network.load_state_dict(load_file(path), strict=wholly).unexpected_keys
    except (OSError, SafetensorError) as error:
        raise ModelUnavailableError(f"{path}: cannot read weights: {first_line(error)}") from None
    except RuntimeError:
        fits = False
    if not fits:
        raise ModelUnavailableError(
            f"{path}: these weights do not fit the settings and vocabulary beside them"
        )


def _with_tuned_weights_in(folder: Path, settings: S) -> S:
    if settings.encoder.tuned is None:
        return settings
    encoder = settings.encoder.model_copy(update={"tuned": folder / settings.encoder.tuned.name})
    return settings.model_copy(update={"encoder": encoder})
