"""`gnbias serve`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.cli.options import DatabaseFile, ModelsFolder
from gnbias.cli.review import opened


def serve(
    coco: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A COCO folder to browse and review.")
    ] = None,
    db: DatabaseFile = DEFAULT_DATABASE,
    models: ModelsFolder = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    invite_only: Annotated[
        bool, typer.Option("--invite-only", help="Ask for invitations on loopback too.")
    ] = False,
    open_browser: Annotated[bool, typer.Option("--open", help="Open a browser tab.")] = False,
) -> None:
    """Start the app."""
    from gnbias.coco.dataset import Dataset
    from gnbias.hosting.sign_in import Gate, is_loopback
    from gnbias.ui.shelf import ModelShelf
    from gnbias.ui.study import Study
    from gnbias.workflows.loading import load_for_review

    shelf, study = ModelShelf(models), None
    with ExitStack() as stack:
        if coco:
            dataset = Dataset(coco, skip_unreadable=True)
            database = stack.enter_context(opened(db))
            study = Study(dataset, database, Gate(database, is_loopback(host) and not invite_only))
            typer.echo(load_for_review(study.database, study.dataset), err=True)

        from gnbias.ui.app import run_app

        run_app(shelf, study, host=host, port=port, open_browser=open_browser)
