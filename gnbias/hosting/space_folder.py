"""Prepare the folder that a Space runs, and upload it."""

import json
import shutil
from collections.abc import Mapping
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from gnbias.base.errors import GnbiasError, first_line
from gnbias.base.outputs import NOT_CONTENT, replacing, require_unused
from gnbias.base.paths import shipped
from gnbias.hosting.memberships import SCOPE
from gnbias.models.folder import ModelFolder

_PACKAGE = Path(__file__).parent.parent
_SHIPPED = ("assets", "db/migrations", "train")
_LEFT_OUT = shutil.ignore_patterns("__pycache__", "_shipped", *NOT_CONTENT)
_OWN_MODELS = "models/study"


class Hardware(StrEnum):
    CPU = "cpu"
    ZERO = "zero"


def prepare_space(
    out: Path, *, hardware: Hardware, settings: Mapping[str, str], models: ModelFolder | None
) -> None:
    """`settings` are environment variables; those set on the Space itself win over them."""
    from gnbias.reports.templates import templates_in  # needs numpy, which `--help` does not

    require_unused(out)
    with replacing(out) as folder:
        shutil.copytree(_PACKAGE, folder / "gnbias", ignore=_LEFT_OUT)
        for name in _SHIPPED:
            shutil.copytree(shipped(name), folder / name, ignore=_LEFT_OUT)
        shutil.copy(shipped("LICENSE"), folder)
        if models:
            shutil.copytree(models.path, folder / _OWN_MODELS, ignore=_LEFT_OUT)
            settings = {**settings, "GNBIAS_MODELS": _OWN_MODELS}
        templates = templates_in(Path(__file__).with_name("templates"))
        values = {
            "hardware": hardware,
            "scope": SCOPE if "GNBIAS_ORGANISATIONS" in settings else None,
            "gradio": version("gradio"),
            "settings": json.dumps(dict(settings), indent=4),
            "requirements": _requirements(hardware),
        }
        for name in ("README.md", "app.py", "requirements.txt", "packages.txt"):
            text = templates.get_template(f"{name}.jinja").render(values)
            # Also on Windows: the Space's builder would take a CR as part of a package's name.
            (folder / name).write_text(f"{text.rstrip()}\n", encoding="utf-8", newline="\n")


def _requirements(hardware: Hardware) -> list[str]:
    """Ranges and no freeze, since a Space's builder adds packages with caps of their own."""
    lines = shipped("requirements.txt").read_text(encoding="utf-8").split()
    own = [
        f"gradio[oauth]=={version('gradio')}" if line.startswith("gradio") else line
        for line in lines
    ]
    # Gradio wants `spaces` on any Space. That torch is the newest that ZeroGPU's manual lists.
    return [*own, "spaces", *(["torch<=2.11.0"] if hardware is Hardware.ZERO else [])]


def upload_space(folder: Path, name: str, *, hardware: Hardware, private: bool) -> str:
    """Returns the Space's address. Uploading again replaces the code, and keeps the settings."""
    from huggingface_hub import HfApi

    api, where = HfApi(), {"repo_id": name, "repo_type": "space"}
    try:
        address = api.create_repo(
            name,
            repo_type="space",
            space_sdk="gradio",
            space_hardware="zero-a10g" if hardware is Hardware.ZERO else None,  # type: ignore[arg-type]
            private=private,
            exist_ok=True,
        )
        stale = ["gnbias/*", "assets/*", "db/migrations/*", "train/*", f"{_OWN_MODELS}/*"]
        api.upload_folder(folder_path=folder, delete_patterns=stale, **where)  # type: ignore[call-overload]
    except Exception as error:  # the hub's client has errors of every kind
        raise GnbiasError(
            f"{name}: the upload failed ({first_line(error)}). It needs `hf auth login` with a "
            f"write token. The folder is ready in {folder}"
        ) from error
    return str(address)
