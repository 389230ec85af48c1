"""Tie a vocabulary to its weights. Another of the same length would load, and write nonsense."""

import hashlib
import json
from pathlib import Path

from gnbias.base.digests import file_digest
from gnbias.base.errors import ModelUnavailableError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json

VOCABULARY_FILE = "vocabulary.json"
WEIGHTS_FILE = "weights.safetensors"
_HASHES_FILE = "sha256.json"


def bind_vocabulary(folder: Path) -> None:
    """A captioner that was copied keeps the hashes that it came with."""
    if not (folder / _HASHES_FILE).exists():
        write_json(folder / _HASHES_FILE, _hashes(folder))


def check_vocabulary(folder: Path) -> None:
    """A captioner of format 1 has no hashes, and passes."""
    if (path := folder / _HASHES_FILE).exists() and read_json(path) != _hashes(folder):
        raise ModelUnavailableError(
            f"{folder}: {VOCABULARY_FILE} and {WEIGHTS_FILE} were not trained together; "
            "copy this folder again as a whole"
        )


def _hashes(folder: Path) -> dict[str, str]:
    # Of the tokens and not of the file, whose line ends Git changes on Windows.
    tokens = json.dumps(read_json(folder / VOCABULARY_FILE))
    return {
        "vocabulary": hashlib.sha256(tokens.encode()).hexdigest(),
        "weights": file_digest(folder / WEIGHTS_FILE),
    }
