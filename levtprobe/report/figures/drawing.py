"""Drawing a chart with matplotlib. The same chart always gives the same bytes."""

import io
import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from levtprobe.report.figures.charts import CURVES, Chart, Curves
from levtprobe.report.figures.effects import draw_effects
from levtprobe.report.figures.heat_maps import draw_heat_maps
from levtprobe.report.options import Width
from levtprobe.results.result import FROM_MATCHES

# Okabe and Ito's palette, less its yellow. Markers and dashes repeat what the colours say.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX<>p*h"
# Inches. A figure is drawn as wide as it is printed, so that its text keeps its size.
WIDTHS, PLOT_HEIGHTS, LEGEND_LINE = {"page": 6.7, "column": 3.03}, {"page": 2.1, "column": 1.7}, 0.2
LEGEND_CHARACTERS_PER_INCH = 15
FONT = "STIXGeneral"  # It comes with matplotlib, suits a paper, and is much quicker to embed than DejaVu.
_SETTINGS = {
    "font.family": FONT,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
STYLE: Any = ["default", _SETTINGS]  # A user's matplotlibrc is ignored, so that figures are reproducible.


def draw(chart: Chart, width: Width = "page") -> dict[str, bytes]:
    """The picture as `pdf` and as `png`."""
    with matplotlib.style.context(STYLE):
        figure, pdf, png = build(chart, width), io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(png, format="png", dpi=180, pil_kwargs={"compress_level": 3})
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


class _NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        with matplotlib.style.context(STYLE):
            self.savefig(png := io.BytesIO(), format="png", dpi=130)
        return png.getvalue()


def build_styled(chart: Chart) -> Figure:
    with matplotlib.style.context(STYLE):
        return build(chart)


def build(chart: Chart, frame: Width = "page") -> Figure:
    """Margins are fixed, because matplotlib's own layout would draw everything twice more."""
    if chart.part == "findings":
        draw_effects(figure := _NotebookFigure(), chart, WIDTHS[frame], _legible)
        return figure
    if all(own.plot.heat_map for own in chart.plots):
        draw_heat_maps(figure := _NotebookFigure(), chart.plots, WIDTHS[frame], _legible)
        return figure
    chart = replace(
        chart, plots=[own for own in chart.plots if not own.plot.heat_map]
    )  # They need a figure of their own.
    drawn = list(dict.fromkeys(name for plot in chart.plots for name in plot.points))
    usual = _styles(chart.systems) if 0 < len(chart.systems) <= CURVES else _styles(drawn)
    styles, width, plot_height = {name: usual[name] for name in drawn}, WIDTHS[frame], PLOT_HEIGHTS[frame]
    characters = int(LEGEND_CHARACTERS_PER_INCH * width)
    labels = [textwrap.fill(_legible(name), characters - 14) for name in styles]
    across = max(1, min(6, characters // (max(map(len, labels)) + 5)))
    across = math.ceil(len(labels) / math.ceil(len(labels) / across))  # The legend's rows are filled evenly.
    legend_height = LEGEND_LINE * math.ceil(sum(label.count("\n") + 1 for label in labels) / across) + 0.1
    count = len(chart.plots)
    columns = (1 if count <= 4 else 2) if frame == "column" else (2 if count in (1, 2, 4) else 3)
    height = legend_height + plot_height * math.ceil(count / columns)
    figure = _NotebookFigure((width, height))
    for place, plot in enumerate(chart.plots):
        row, column = divmod(place, columns)
        left = width / columns * (column + 0.5 * (count < columns)) + 0.52
        bottom = height - legend_height - plot_height * (row + 1)
        below, above = 0.44 + 0.22 * any("\n" in tick for tick in plot.ticks), 0.22 if plot.plot.title else 0.08
        box = (
            left / width,
            (bottom + below) / height,
            1 / columns - 0.62 / width,
            (plot_height - below - above) / height,
        )
        _plot(axes := figure.add_axes(box), plot, styles)
        if columns == 1 and place + 1 < count and chart.plots[place + 1].plot.x_label == plot.plot.x_label:
            axes.set_xlabel("")
    _share_y_axes(figure.axes)
    bars = all(own.plot.bars for own in chart.plots)
    handles = [Patch(**_bar(style)) if bars else Line2D([], [], **style) for style in styles.values()]
    legend = figure.legend(
        handles,
        ["x"] * len(labels),
        loc="upper center",
        ncols=across,
        frameon=False,
        columnspacing=1.0,
        handletextpad=0.4,
        handlelength=1.8,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # Given directly, a label that starts with _ would be left out.
    return figure


def _share_y_axes(all_axes: Sequence[Axes]) -> None:
    """Give the panels of one quantity the same limits, so that they can be compared."""
    by_label = defaultdict(list)
    for axes in all_axes:
        if len(axes.get_yticks()):  # A panel without values has no ticks.
            by_label[axes.get_ylabel()].append(axes)
    for group in by_label.values():
        lows, highs = zip(*(axes.get_ylim() for axes in group), strict=True)
        for axes in group:
            axes.set_ylim(min(lows), max(highs))


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FONT)).get_charmap())


def _legible(text: str) -> str:
    return "".join(c if ord(c) in _glyphs() or c == "\n" else f"[U+{ord(c):04X}]" for c in text)


def _styles(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A system that starts from matches has its model's colour, dashed."""
    models = {name: plain if (plain := name.removesuffix(FROM_MATCHES)) in names else name for name in names}
    places = {model: place for place, model in enumerate(dict.fromkeys(models.values()))}
    return {
        name: {
            "color": COLOURS[places[model] % len(COLOURS)],
            "marker": MARKERS[places[model] % len(MARKERS)],
            "linestyle": "-" if name == model else "--",
            "markerfacecolor": None if name == model else "white",
            "markersize": 3.2,
            "linewidth": 1.1,
        }
        for name, model in models.items()
    }


def _bar(style: dict[str, Any]) -> dict[str, Any]:
    plain = style["linestyle"] == "-"
    return {
        "facecolor": style["color"] if plain else "white",
        "edgecolor": style["color"],
        "hatch": None if plain else "/////",
    }


def _name_points(axes: Axes, names: Sequence[tuple[float, float, str]]) -> None:
    """Points that nearly coincide share one text, so that their names do not overprint."""
    near = 0.05 * np.abs([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())])
    texts: dict[tuple[float, float], dict[str, None]] = {}
    for x, y, text in names:
        place = next((own for own in texts if (np.abs(np.subtract(own, (x, y))) < near).all()), (x, y))
        texts.setdefault(place, {})[text] = None
    for place, own in texts.items():
        axes.annotate(", ".join(own), place, (2, 2), textcoords="offset points", fontsize=7)


def _plot(axes: Axes, filled: Curves, styles: dict[str, dict[str, Any]]) -> None:
    plot, curves = filled.plot, {name: np.array(points).T for name, points in filled.points.items() if points}
    for place, (name, (x, y, low, high)) in enumerate(curves.items()):
        if plot.bars:
            x = x + 0.84 * ((place + 0.5) / len(curves) - 0.5)
            axes.bar(x, y, 0.72 / len(curves), linewidth=0.6, **_bar(styles[name]))
            axes.vlines(x, low, high, color="#333333", linewidth=0.7)
            continue
        axes.plot(x, y, markevery=math.ceil(len(x) / 20), **styles[name])
        if len(x) > 1:
            axes.fill_between(x, low, high, color=styles[name]["color"], alpha=0.09, linewidth=0)
        else:
            axes.vlines(x, low, high, color=styles[name]["color"], linewidth=0.7)
    _name_points(axes, filled.names)
    places = np.concatenate([points[0] for points in curves.values()])
    for level in filled.levels:
        axes.axhline(level, color="#555555", linestyle=":", linewidth=1)
    if plot.x_column and plot.diagonal:
        axes.plot(*[[0, max(plot.x_column.scale, places.max())]] * 2, color="#555555", linestyle=":", linewidth=1)
    if filled.ticks:
        axes.set_xticks(range(len(filled.ticks)), list(map(_legible, filled.ticks)))
        axes.set_xlim(-0.5, len(filled.ticks) - 0.5)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool((places % 1 == 0).all())))
        if places.max() >= 2000:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    values = np.concatenate([points[1:].ravel() for points in curves.values()])
    if np.isnan(values).all():
        axes.text(0.5, 0.5, "n/a", transform=axes.transAxes, horizontalalignment="center")
        axes.set(xticks=[], yticks=[])
    elif not (np.nan_to_num(values).any() or filled.levels or plot.x_column):
        axes.set_ylim(-0.05, 1)
    axes.set_title(_legible(plot.title))
    axes.set_xlabel(_legible(plot.x_label))
    axes.set_ylabel(_legible(plot.column.label))
