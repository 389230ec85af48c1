"""The `gnbias` command. Commands import what is slow only when they run."""

import io
import logging
import os
import sys
from collections.abc import Sequence

import typer

from gnbias.base.errors import GnbiasError, first_line
from gnbias.cli import caption, download, neutralize, reports, review, serve, space, train

app = typer.Typer(
    help="See, correct and measure gender bias in image captioning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(caption.caption)
app.command()(neutralize.neutralize)
app.command()(reports.audit)
app.command()(reports.evaluate)
app.command()(train.retrain)
app.command()(train.reproduce)
app.command()(download.download)
app.command()(space.space)
app.add_typer(review.app, name="review")
app.add_typer(train.app, name="train")


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # Windows pipes
    log = logging.getLogger("gnbias")
    log.setLevel(logging.INFO)
    if int(os.environ.get("RANK") or 0):  # of several processes, the first reports
        sys.stdout = io.StringIO()
        log.setLevel(logging.WARNING)
    log.handlers = [logging.StreamHandler(sys.stderr)]
    try:
        app(args=arguments, prog_name="gnbias")
    except GnbiasError as error:
        sys.exit(f"gnbias: {error}")
    except OSError as error:
        sys.exit(f"gnbias: {f'{error.filename}: ' if error.filename else ''}{first_line(error)}")
