"""One trained model on disk: settings as JSON, weights as safetensors, never a pickle."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from gnbias.base.errors import ModelUnavailableError, first_line
from gnbias.base.files import write_json
from gnbias.base.settings import Settings
from gnbias.models.devices import device

SETTINGS_FILE = "settings.json"
_WEIGHTS_FILE = "weights.safetensors"


def save_checkpoint(folder: Path, settings: Settings, network: nn.Module) -> None:
    """Weights are stored as float16, which halves a model folder."""
    write_json(folder / SETTINGS_FILE, settings.model_dump(mode="json"))
    weights = {name: value.half().cpu() for name, value in network.state_dict().items()}
    # save_file would make the file readable by its owner alone.
    (folder / _WEIGHTS_FILE).write_bytes(save(weights))


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill every weight of `network` or fail, so that none stays random."""
    path = folder / _WEIGHTS_FILE
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise ModelUnavailableError(f"{path}: cannot read weights: {first_line(error)}") from None
    except RuntimeError:
        raise ModelUnavailableError(
            f"{path}: these weights do not fit the settings and vocabulary beside them"
        ) from None
    network.eval().to(device())
