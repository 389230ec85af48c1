"""Pretrained networks from the Hugging Face hub."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gnbias.base.errors import GnbiasError, ModelUnavailableError, first_line
from gnbias.models.settings import NETWORK_FILES, PretrainedSettings

P = TypeVar("P", bound=PretrainedSettings)
# A config may name a kernel for these, which transformers would fetch from the hub and import.
_NO_KERNELS = {"attn_implementation": None, "experts_implementation": None}


def pinned(settings: P) -> P:
    """With the commit in use as the revision, so that a later upload changes nothing."""
    if Path(settings.name).is_dir() or re.fullmatch("[0-9a-f]{40}", settings.revision or ""):
        return settings
    with hub_folder(settings.name, settings.revision) as folder:
        return settings.model_copy(update={"revision": folder.name})


@contextmanager
def hub_folder(
    name: str, revision: str | None, files: Sequence[str] = NETWORK_FILES, also: Sequence[str] = ()
) -> Iterator[Path]:
    """The folder of `name`, a hub name or a folder. A failure to get or load it names it.

    `files` are the patterns that it must have, and `also` those that it may have.
    """
    problem = (
        "cannot get this model from the Hugging Face hub or its local cache; "
        "the first run needs a connection"
    )
    try:
        folder = _fetch(name, revision, files, also)
        problem = "cannot load this model"
        yield folder
    except GnbiasError:
        raise
    except Exception as error:  # the hub, its HTTP client and safetensors share no base class
        model = f"{name} at revision {revision}" if revision else name
        raise ModelUnavailableError(f"{model}: {problem} ({first_line(error)})") from error


def load_pretrained(name: str, revision: str | None, network_class: Any, **options: Any) -> Any:
    """A transformers network on the CPU, with every one of its weights trained."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity(logging.ERROR)
    transformers_logging.set_tqdm_hook(_only_if_slow)
    with hub_folder(name, revision) as folder:
        network, report = network_class.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, **_NO_KERNELS, **options
        )
    # transformers fills in what a checkpoint lacks with random numbers, and only warns.
    if missing := sorted(report["missing_keys"]):
        raise ModelUnavailableError(f"{name}: the checkpoint lacks weights, such as {missing[0]}")
    return network.eval().requires_grad_(False)


def _only_if_slow(bar: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Most networks load in an instant, and their bars would bury a command's own output."""
    return bar(*arguments, **{**options, "delay": 2, "leave": False})


def _fetch(name: str, revision: str | None, files: Sequence[str], also: Sequence[str]) -> Path:
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    download = partial(snapshot_download, name, revision=revision, allow_patterns=[*files, *also])
    with suppress(OSError):  # it is not in the local cache, or only in part
        cached = Path(download(local_files_only=True))
        if all(any(cached.glob(pattern)) for pattern in files):
            return cached
    return Path(download())
