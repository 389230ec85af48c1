"""Jinja templates, and the ways in which pages, reports and commands write numbers."""

from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from gnbias.base.plurals import counted
from gnbias.base.version import __version__
from gnbias.reports.intervals import Estimate

Figure = float | Estimate | None
UNDEFINED = "–"


def templates_in(*folders: Path) -> Environment:
    """All text that goes into an HTML template is escaped."""
    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, percent=percent, fixed=fixed, points=points)
    environment.filters.update(counted=counted)
    environment.globals.update(version=__version__)
    return environment


def percent(figure: Figure) -> str:
    return _written(figure, "{:z.1%}".format)


def points(figure: Figure) -> str:
    """A difference of two shares."""
    return _written(figure, lambda value: f"{100 * value:+z.1f}")


def fixed(figure: Figure, places: int = 3) -> str:
    return _written(figure, lambda value: f"{value:.{places}f}")


def _written(figure: Figure, number: Callable[[float], str]) -> str:
    if isinstance(figure, Estimate):
        return f"{number(figure.value)} ({number(figure.low)} to {number(figure.high)})"
    return UNDEFINED if figure is None else number(figure)
