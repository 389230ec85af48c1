"""The `gnbias` command. Commands import what is slow only when they run."""

import io
import logging
import os
import sys
from collections.abc import Sequence

import typer

from gnbias.base.errors import GnbiasError, first_line
from gnbias.cli import caption, neutralize, reports, review, serve, train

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
app.add_typer(review.app, name="review")
app.add_typer(train.app, name="train")


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # Windows pipes
    log = logging.getLogger("gnbias")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(sys.stderr)]
    try:
        app(args=arguments, prog_name="gnbias")
    except GnbiasError as error:
        sys.exit(f"gnbias: {error}")
    except OSError as error:
        sys.exit(f"gnbias: {f'{error.filename}: ' if error.filename else ''}{first_line(error)}")
