"""The `gnbias` command. Commands import what is slow only when they run."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from gnbias import __version__
from gnbias.base.errors import GnbiasError, Message, first_line, with_flags, worded
from gnbias.cli import (
    caption,
    correct,
    crowd,
    download,
    neutralize,
    reports,
    rescore,
    review,
    serve,
    space,
    train,
)

_CORRECT, _MEASURE = "See and correct captions", "Measure bias"
_CLEAN, _REPRODUCE = "Clean a data set and retrain", "Reproduce the results"
_SHARED_BY_PROCESSES = ("train", "retrain", "reproduce")

app = typer.Typer(
    help="See, correct and measure gender bias in image captioning. Start with `gnbias serve`.",
    epilog="The method is by Shruti Bhargava and David Forsyth (2019), arXiv:1912.00578.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(rich_help_panel=_CORRECT)(serve.serve)
app.command(rich_help_panel=_CORRECT)(caption.caption)
app.command(rich_help_panel=_CORRECT)(correct.correct)
app.command(rich_help_panel=_CORRECT)(neutralize.neutralize)
app.command(rich_help_panel=_MEASURE)(reports.audit)
app.command(rich_help_panel=_MEASURE)(reports.evaluate)
app.command(rich_help_panel=_CLEAN)(train.retrain)
app.command(rich_help_panel=_CLEAN)(download.download)
app.command(rich_help_panel=_CLEAN)(space.space)
app.command(rich_help_panel=_REPRODUCE)(rescore.rescore)
app.command(rich_help_panel=_REPRODUCE)(train.reproduce)
review.app.add_typer(crowd.app)
app.add_typer(review.app, name="review", rich_help_panel=_CLEAN)
app.add_typer(train.app, name="train", rich_help_panel=_CLEAN)


class _PlainCommand(TyperCommand):
    """Typer's panels leave an option's help a third of the line, and put <bool> after a flag."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.rich_markup_mode = None

    def invoke(self, ctx: Any) -> Any:
        """An error names an argument as the usage line does."""
        arguments = {n.name: n.metavar for n in self.params if n.param_type_name == "argument"}
        try:
            return super().invoke(ctx)
        except GnbiasError as error:
            error.args = (worded(error, lambda n: arguments.get(n.name) or n.as_flag),)
            raise


def _use_plain_help(group: typer.Typer) -> None:
    for command in group.registered_commands:
        command.cls = _PlainCommand
    for each in group.registered_groups:
        assert each.typer_instance
        _use_plain_help(each.typer_instance)


_use_plain_help(app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"gnbias {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            metavar="",
            callback=_print_version,
            is_eager=True,
            help="Print the version and exit.",
        ),
    ] = False,
) -> None:
    """The options that come before a command."""
    if _is_later_process() and context.invoked_subcommand not in _SHARED_BY_PROCESSES:
        raise typer.Exit  # the first does the work, which the others would only repeat


def _is_later_process() -> bool:
    """Under a launcher, such as torchrun or Accelerate's."""
    return bool(int(os.environ.get("RANK") or 0)) and int(os.environ.get("WORLD_SIZE") or 1) > 1


def _name_flags(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            with_flags(n) if isinstance(n, Message | GnbiasError) else n for n in record.args
        )
    return True


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # Windows pipes
    log = logging.getLogger("gnbias")
    log.setLevel(logging.INFO)
    if _is_later_process():  # the first reports
        sys.stdout = io.StringIO()
        log.setLevel(logging.WARNING)
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.handlers[0].addFilter(_name_flags)
    try:
        app(args=arguments, prog_name="gnbias")
    except GnbiasError as error:
        sys.exit(f"gnbias: {error}")
    except OSError as error:
        sys.exit(f"gnbias: {f'{error.filename}: ' if error.filename else ''}{first_line(error)}")
