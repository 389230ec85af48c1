"""Plots as SVG that takes its colours from the page, so one drawing serves light and dark."""

import io
import re
import threading
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gnbias.reports.tables import Plot

# Stand-ins, replaced in the finished SVG.
_INK, _GRID = "#010101", "#020202"
_TONES = {
    "#030303": "var(--gn-accent)",
    "#040404": "var(--gn-alarm)",
    "#050505": "var(--gn-faint)",
    "#060606": "var(--gn-male)",
    "#070707": "var(--gn-female)",
}
_TONE_OF = {"male": "#060606", "female": "#070707", "neutral": "#050505"}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gnbias",
    "text.parse_math": False,
    "font.size": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": _GRID,
    "grid.color": _GRID,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}
_LONGEST_LABEL = 28
_DRAWING = threading.Lock()  # matplotlib's settings are global


def svg(plot: Plot) -> str:
    rows = len(plot.categories) * (len(plot.series) if plot.kind == "intervals" else 1)
    height = 3.0 if plot.kind in _UPRIGHT else 1.0 + 0.24 * max(rows, 4)
    with _DRAWING, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.4, height), layout="constrained")
        axes = figure.subplots()
        _UPRIGHT.get(plot.kind, _draw_rows)(axes, plot)
        if len(plot.series) > 1:
            figure.legend(loc="outside upper right", ncols=min(len(plot.series), 3))
        out = io.StringIO()
        figure.savefig(out, format="svg", transparent=True, metadata={"Date": None})
    drawing = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", out.getvalue(), flags=re.S)
    for stand_in, colour in {_INK: "currentColor", _GRID: "var(--gn-line)", **_TONES}.items():
        drawing = drawing.replace(stand_in, colour)
    return drawing[drawing.index("<svg") :]


def _colours(plot: Plot) -> list[str]:
    tones = list(_TONES)
    return [_TONE_OF.get(name.lower(), tones[n % len(tones)]) for n, name in enumerate(plot.series)]


def _draw_lines(axes: Axes, plot: Plot) -> None:
    for (name, values), colour in zip(plot.series.items(), _colours(plot), strict=True):
        style = "s--" if name.lower() == "female" else "o-"
        axes.plot(plot.categories, np.array(values, float), style, label=name, color=colour)
    axes.set(xlabel=plot.across, ylabel=plot.axis, ylim=(0, None))
    axes.grid(axis="y")
    if plot.are_shares:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    else:
        axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_curves(axes: Axes, plot: Plot) -> None:
    """Over steps that count from 1, and not from a zero that would flatten them."""
    for number, (name, colour) in enumerate(zip(plot.series, _colours(plot), strict=True)):
        values = plot.series[name]
        style = "s--" if number % 2 else "o-"
        axes.plot(range(1, len(values) + 1), values, style, label=name, color=colour, markersize=4)
    axes.set(xlabel=plot.across, ylabel=plot.axis)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")


_UPRIGHT = {"lines": _draw_lines, "curves": _draw_curves}


def _draw_rows(axes: Axes, plot: Plot) -> None:
    places, left = np.arange(len(plot.categories)), np.zeros(len(plot.categories))
    for number, (name, colour) in enumerate(zip(plot.series, _colours(plot), strict=True)):
        cells = plot.series[name]
        if plot.kind == "intervals":
            spans = np.array([(e.value, e.low, e.high) if e else [np.nan] * 3 for e in cells])
            at = places + (number - (len(plot.series) - 1) / 2) * 0.6 / len(plot.series)
            axes.hlines(at, spans[:, 1], spans[:, 2], colors=colour)
            axes.plot(spans[:, 0], at, "osD^v"[number % 5], color=colour, label=name, markersize=5)
        else:
            widths = np.nan_to_num(np.array(cells, float))
            axes.barh(places, widths, 0.7, left=left, color=colour, label=name)
            left = left + widths
    labels = [
        each if len(each) <= _LONGEST_LABEL else f"…{each[1 - _LONGEST_LABEL :]}"
        for each in plot.categories
    ]
    axes.set_yticks(places, labels)
    axes.set(xlabel=plot.axis, ylabel=plot.across, ylim=(len(places) - 0.5, -0.5))
    axes.grid(axis="x")
    if plot.are_shares:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
