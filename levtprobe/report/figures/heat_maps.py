"""Drawing heat maps, with each value written in its cell."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from levtprobe.report.figures.charts import Curves

# Inches: a cell's least width and its height, the room for the rows' labels, and that above and below a panel.
CELL_WIDTH, CELL_HEIGHT, LABELS, ABOVE, BELOW = 0.29, 0.17, 1.05, 0.38, 0.42
GAP = 0.1


def _axis_labels(panel: Curves) -> tuple[list[str], list[str]]:
    rows = panel.plot.rows
    return list(dict.fromkeys(row.heading for row in rows)), list(dict.fromkeys(row.label for row in rows))


def draw_heat_maps(figure: Figure, panels: Sequence[Curves], width: float, legible: Callable[[str], str]) -> None:
    """Fill the figure and set its size. Panels of one metric share their colour scale."""
    down, across = (max(len(_axis_labels(panel)[side]) for panel in panels) for side in (0, 1))
    per_system = max(sum(other.plot.title == panel.plot.title for other in panels) for panel in panels)
    columns = max(1, min(per_system, int((width - LABELS) / (across * CELL_WIDTH + GAP))))
    step, row_height = (width - LABELS) / columns, ABOVE + down * CELL_HEIGHT + BELOW
    height = row_height * math.ceil(len(panels) / columns)
    figure.set_size_inches(width, height)
    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        box = LABELS + step * column, height - row_height * (row + 1) + BELOW, step - GAP, down * CELL_HEIGHT
        axes = figure.add_axes((box[0] / width, box[1] / height, box[2] / width, box[3] / height))
        alike = (own for own in panels if own.plot.column == panel.plot.column)
        values = [abs(point[1]) for own in alike for points in own.points.values() for point in points]
        _draw(axes, panel, float(np.nan_to_num(values).max()) or 1, legible, (step - GAP) / across)
        if column:
            axes.set_yticks([])


def _draw(axes: Axes, panel: Curves, largest: float, legible: Callable[[str], str], cell_width: float) -> None:
    plot, (down, across), [points] = panel.plot, _axis_labels(panel), panel.points.values()
    grid = np.full((len(down), len(across)), np.nan)
    for place, value, _, _ in points:
        row = plot.rows[int(place)]
        grid[down.index(row.heading), across.index(row.label)] = value
    axes.pcolormesh(np.arange(len(across)), np.arange(len(down)), grid, cmap="RdBu", vmin=-largest, vmax=largest)
    for y, x in np.argwhere(np.isfinite(grid)):
        text, colour = (
            plot.column.show(grid[y, x] / plot.column.scale),
            "white" if abs(grid[y, x]) > 0.6 * largest else "black",
        )
        axes.text(x, y, text, color=colour, size=min(7, 24 * cell_width), ha="center", va="center")
    axes.set_xticks(range(len(across)), list(map(legible, across)))
    axes.set_yticks(range(len(down)), list(map(legible, down)), size=7.5)
    axes.invert_yaxis()
    axes.grid(False)
    axes.set_title(legible(f"{plot.title}\n{plot.column.label}"), size=8)
    axes.set_xlabel(legible(plot.x_label), size=8)
