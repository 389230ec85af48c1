"""Where the shipped files and the caches are."""

import os
from pathlib import Path

File = str | os.PathLike[str]
_PACKAGE = Path(__file__).resolve().parent.parent
DEFAULT_DATABASE = Path("db") / "gnbias.sqlite"
OWN_MODELS = Path("models")  # the app offers every model folder in it


def shipped(relative: str) -> Path:
    """A path under assets/, db/ or train/: inside an installed package, or beside a checkout's."""
    packaged = _PACKAGE / "_shipped"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / relative


def shipped_models() -> Path:
    return shipped("assets/models")


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GNBIAS_CACHE") or user_cache / "gnbias")


def cache_folder(purpose: str) -> Path:
    """A folder for what can be computed again."""
    folder = cache_root() / purpose
    folder.mkdir(parents=True, exist_ok=True)
    return folder
