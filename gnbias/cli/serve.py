"""`gnbias serve`."""

import gc
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.cli.options import (
    CaptionColumn,
    DatabaseFile,
    ImageColumn,
    ImagesFolder,
    Instances,
    MaxTokens,
    Prompt,
    require_captioner,
)

_DOWNLOAD = Path("download")


def serve(
    data: Annotated[
        Path | None,
        Option(
            "--data",
            "--coco",
            metavar="PATH",
            envvar=["GNBIAS_DATA", "GNBIAS_COCO"],
            help="A data set, or `download` for COCO. Default: the study's own.",
        ),
    ] = None,
    images: ImagesFolder = None,
    instances: Instances = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    db: DatabaseFile = DEFAULT_DATABASE,
    models: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="GNBIAS_MODELS", help="Default: the shipped model folder."),
    ] = None,
    captioners: Annotated[
        list[str] | None,
        Option(
            "--captioner",
            metavar="MODEL",
            envvar="GNBIAS_CAPTIONERS",
            help="Offer this hub model or folder on Compare, in place of the baseline. Repeatable.",
        ),
    ] = None,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    host: Annotated[
        str | None, Option(envvar="GRADIO_SERVER_NAME", help="Default: 127.0.0.1; on a Space, all.")
    ] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    invite_only: Annotated[
        bool, Option("--invite-only", help="Ask for invitations on loopback too.")
    ] = False,
    keep_in: Annotated[
        str | None,
        Option(
            metavar="PLACE", envvar="GNBIAS_KEEP_IN", help="Copy the study out, and restore it."
        ),
    ] = None,
    open_browser: Annotated[bool, Option("--open", help="Open a browser tab.")] = False,
) -> None:
    """Start the app."""
    require_captioner(captioners, prompt, max_tokens)
    gc.disable()
    from gnbias.data.download import downloaded_folder
    from gnbias.data.source import Source
    from gnbias.hosting.backup_sync import BackupSync
    from gnbias.hosting.sign_in import SignInSettings, is_loopback
    from gnbias.hosting.space import Allowlist, on_space
    from gnbias.hosting.stores import store_at
    from gnbias.review.loading import default_source
    from gnbias.ui.model_registry import ModelRegistry
    from gnbias.ui.state import AppState

    host = host or ("0.0.0.0" if on_space() else "127.0.0.1")
    download = data == _DOWNLOAD and not _DOWNLOAD.is_dir()
    path = downloaded_folder() if download else data
    source = Source(path=path) if path else None if download else default_source(db)
    given = {"images": images, "instances": instances}
    reading = {**given, "image_column": image_column, "caption_column": caption_column}
    if source:
        source = source.model_copy(update={key: value for key, value in reading.items() if value})
    sign_in = SignInSettings(
        is_loopback(host) and not (invite_only or on_space()), Allowlist.from_environment()
    )
    state = AppState(
        ModelRegistry(models, captioners or (), prompt=prompt, max_tokens=max_tokens),
        sign_in,
        source=source,
        db=db,
        backups=BackupSync(store_at(keep_in)) if keep_in else None,
    )
    with closing(state):
        from gnbias.ui.app import run_app

        # What is imported by now lives for good, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        run_app(state, host=host, port=port, open_browser=open_browser, download=download)
    # The study is closed. Python would still wait for the models' threads, which can take minutes.
    if state.models.is_working:
        sys.stdout.flush()
        os._exit(0)
