"""The blocks of a report's section: paragraphs (plain strings), tables, galleries and plots.

Plots are inline SVG in the page's text colour, and tell no series apart by colour alone.
"""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meme_models.evaluation.metrics import Estimate, format_estimate


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: str


@dataclass(frozen=True)
class Gallery:
    """Each picture is a `data:` address and the words beneath it."""

    caption: str
    pictures: Sequence[tuple[str, str]]


Block = str | Table | Plot | Gallery
Curve = tuple[Sequence[float], Sequence[float]]
# Estimates by the name of their series, and then of their row.
Series = Mapping[str, Mapping[str, Estimate | None]]

# Each series' colour, marker and dash. The colours are Okabe and Ito's that stand out on white and black.
_LOOKS = (("#2a8fd0", "o", "-"), ("#d55e00", "s", "--"), ("#009e73", "^", ":"), ("#cc79a7", "D", "-."))
_INK = "#010203"
# In inches. Its labels can still be read when it is shrunk to a phone's width.
_WIDTH = 4.3
_STYLE: dict[Any, object] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#888888",
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "study",
    "text.parse_math": False,
}


def estimate_table(caption: str, row_heading: str, columns: Series, as_percent: bool = False) -> Table:
    """Tabulate estimates with their intervals, a column for each series."""
    rows = [
        [row, *(format_estimate(column[row], as_percent) for column in columns.values())]
        for row in next(iter(columns.values()))
    ]
    return Table(caption, [row_heading, *columns], rows)


@mpl.rc_context(_STYLE)
def line_plot(
    caption: str, panels: Mapping[str, Mapping[str, Curve]], x_name: str, y_name: str, marked: bool = False
) -> Plot:
    """Plot curves as lines, in a stack of titled panels."""
    figure = Figure((_WIDTH, 0.6 + 2.6 * len(panels)), layout="constrained")
    column = figure.subplots(len(panels), sharey=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(column, panels.items(), strict=True):
        for (name, curve), (colour, marker, dash) in zip(curves.items(), _LOOKS, strict=False):
            axes.plot(*curve, label=name, color=colour, linestyle=dash, marker=marker if marked else "")
        axes.set(title=title, xlabel=x_name, ylabel=y_name)
        axes.locator_params("x", steps=[1, 2, 5, 10])
    return _to_svg(caption, figure, column[0])


@mpl.rc_context(_STYLE)
def interval_plot(caption: str, series: Series, x_name: str = "AUROC (0.5 is chance)") -> Plot:
    """Plot each row's estimate as a dot with its interval, for each series that has any."""
    rows = list(next(iter(series.values())))
    height = 0.9 + 0.2 * len(series) + len(rows) * (0.14 + 0.09 * len(series))
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    for at, (name, estimates) in enumerate(series.items()):
        colour, marker, _ = _LOOKS[at % len(_LOOKS)]
        shift = 0.7 * ((at + 0.5) / len(series) - 0.5)
        known = {index + shift: got for index, row in enumerate(rows) if (got := estimates[row])}
        if not known:
            continue
        low, high, value = zip(*map(itemgetter("low", "high", "value"), known.values()), strict=True)
        axes.hlines(list(known), low, high, colour)
        axes.plot(value, list(known), marker, color=colour, label=name)
    axes.set_yticks(range(len(rows)), [_wrap_label(row, 22) for row in rows])
    axes.set(xlabel=x_name, ylim=(len(rows) - 0.5, -0.5))
    return _to_svg(caption, figure, axes)


@mpl.rc_context(_STYLE)
def bubble_plot(
    caption: str, series: Mapping[str, Sequence[Sequence[int]]], x_name: str, y_name: str
) -> Plot:
    """Plot each series of (x, y, count) as marks whose area shows the count."""
    figure = Figure((_WIDTH, 4.0), layout="constrained")
    axes = figure.subplots()
    most = max(count for cells in series.values() for _, _, count in cells)
    for (name, cells), (colour, marker, _) in zip(series.items(), _LOOKS, strict=False):
        xs, ys, counts = zip(*cells, strict=True)
        areas = [110 * count / most for count in counts]
        axes.scatter(xs, ys, areas, marker=marker, facecolors="none", edgecolors=colour, label=name)
    axes.set(xlabel=x_name, ylabel=y_name, xticks=[], yticks=[])
    return _to_svg(caption, figure, axes)


def _wrap_label(label: str, width: int) -> str:
    """Wrap a label to at most two lines, since a set's name may be of any length."""
    return textwrap.fill(label, width, max_lines=2, placeholder="...")


def _to_svg(caption: str, figure: Figure, axes: Axes) -> Plot:
    """Add the legend to a figure, and render it as SVG that is safe to put inline."""
    handles, names = axes.get_legend_handles_labels()
    columns = len(names) if sum(len(name) + 7 for name in names) < 50 else 1
    figure.legend(handles, [_wrap_label(name, 42) for name in names], loc="outside upper left", ncols=columns)
    file = io.StringIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    svg = file.getvalue()
    # Its own style rule would apply to the whole page, and its list of fonts is repeated for every label.
    svg = re.sub(r"<style.*?</style>|font-family: [^;\"]*;?", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return Plot(caption, re.sub(r"\s+", " ", svg).replace(_INK, "currentColor"))
