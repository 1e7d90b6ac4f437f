"""Drawing the findings' effects: a small panel for each question, with a row for each system."""

import math
import textwrap
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from levtprobe.report.figures.charts import Chart, Curves

# Inches.
MIN_PANEL_WIDTH = 0.8
MAX_PANEL_WIDTH = 1.6
ROW_HEIGHT = 0.078
TITLE_HEIGHT = 0.3
AXIS_HEIGHT = 0.14
GAP = 0.12
CHARACTER_WIDTH = 0.042

FONT_SIZE = 6
COLOUR = "#0072B2"


def draw_effects(figure: Figure, chart: Chart, width: float, escape: Callable[[str], str]) -> None:
    """Fill `figure` and set its size. `escape` replaces the characters that the font lacks."""
    labels = [escape(system) for system in chart.systems]
    left = min(width / 2, CHARACTER_WIDTH * max(map(len, labels)) + GAP)
    row_count = math.ceil(len(chart.plots) / ((width - left) // MIN_PANEL_WIDTH))
    column_count = math.ceil(len(chart.plots) / row_count)
    step = min(MAX_PANEL_WIDTH, (width - left) / column_count)
    panel_height = ROW_HEIGHT * (len(labels) + 0.4)
    row_height = TITLE_HEIGHT + panel_height + AXIS_HEIGHT
    height = row_count * row_height
    figure.set_size_inches(width, height)
    for index, panel in enumerate(chart.plots):
        row, column = divmod(index, column_count)
        bottom = height - (row + 1) * row_height + AXIS_HEIGHT
        axes = figure.add_axes(
            ((left + column * step) / width, bottom / height, (step - GAP) / width, panel_height / height)
        )
        _draw_panel(axes, panel)
        title = textwrap.wrap(escape(panel.plot.title), int(step / CHARACTER_WIDTH), max_lines=3, placeholder="…")
        axes.set_title("\n".join(title), fontsize=FONT_SIZE, pad=2, linespacing=0.95)
        axes.set_yticks(range(len(labels)), labels if column == 0 else [""] * len(labels))
        axes.set_ylim(len(labels) - 0.3, -0.7)


def _draw_panel(axes: Axes, panel: Curves) -> None:
    for [(position, value, low, high)] in panel.points.values():
        axes.hlines(position, low, high, color=COLOUR, linewidth=0.9)
        fill = COLOUR if low > 0 or high < 0 else "white"
        axes.plot(value, position, "o", color=COLOUR, markerfacecolor=fill, markersize=2.6, markeredgewidth=0.6)
    axes.axvline(0, color="#555555", linewidth=0.6, zorder=0.9)
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=FONT_SIZE, pad=1.5, length=2)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
