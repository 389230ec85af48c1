"""`gnbias serve`."""

import gc
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.cli.options import DatabaseFile

_DOWNLOAD = Path("download")


def serve(
    coco: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="GNBIAS_COCO", help="A COCO folder, or `download`."),
    ] = None,
    db: DatabaseFile = DEFAULT_DATABASE,
    models: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="GNBIAS_MODELS", help="Default: the shipped model folder."),
    ] = None,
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
    gc.disable()
    from gnbias.coco.download import downloaded_folder
    from gnbias.hosting.keeper import Keeper
    from gnbias.hosting.sign_in import Door, is_loopback
    from gnbias.hosting.space import Allowlist, on_space
    from gnbias.hosting.stores import store_at
    from gnbias.ui.shelf import ModelShelf
    from gnbias.ui.site import Site

    host = host or ("0.0.0.0" if on_space() else "127.0.0.1")
    download = coco == _DOWNLOAD and not _DOWNLOAD.is_dir()
    door = Door(is_loopback(host) and not (invite_only or on_space()), Allowlist.from_environment())
    site = Site(
        ModelShelf(models),
        door,
        coco=downloaded_folder() if download or coco is None else coco,
        db=db,
        keeper=Keeper(store_at(keep_in)) if keep_in else None,
    )
    with closing(site):
        from gnbias.ui.app import run_app

        # What is imported by now lives for good, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        run_app(site, host=host, port=port, open_browser=open_browser, download=download)
