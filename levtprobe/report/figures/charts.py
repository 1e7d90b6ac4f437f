"""Filling the figures that a probe describes with numbers. `drawing` turns the result into a picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from levtprobe.errors import InputError
from levtprobe.report.comparison import Comparison
from levtprobe.report.names import shorten
from levtprobe.report.outline import Experiment, Numbering, Section, experiments_in
from levtprobe.report.tables.table import Part
from levtprobe.results.layout import Column, Figure, Plot, Row
from levtprobe.results.measurements import ALL_DOMAINS
from levtprobe.results.records import Record
from levtprobe.results.significance import Estimate
from levtprobe.text.printable import printable

CURVES = 12  # More cannot be told apart.
PLAIN_PLOTS = 6  # How many plots a probe gets if it declares none.

Point = tuple[float, float, float, float]  # x, then a value and its interval. NaN is undefined.


@dataclass(frozen=True)
class Curves:
    """A plot with its numbers."""

    plot: Plot
    points: dict[str, list[Point]]  # By system.
    ticks: Sequence[str] = ()  # The names of x = 0, 1, ..., if x is no quantity.
    levels: Sequence[float] = ()
    names: Sequence[tuple[float, float, str]] = ()  # Texts to put beside some points, each after its x and y.


@dataclass(frozen=True)
class Chart:
    """A figure with its numbers."""

    name: str
    title: str
    caption: str
    plots: Sequence[Curves]
    part: Part = "main"
    number: str = ""
    systems: Sequence[str] = ()  # All those of the report, so that each has one colour in every figure.


def _point(x: float, found: Record | Estimate, column: Column) -> Point:
    value, low, high = (math.nan if v is None else v * column.scale for v in (found.value, found.low, found.high))
    return x, value, low, high


def _fill(comparison: Comparison, plot: Plot) -> Curves:
    column, present = plot.column, set(comparison.addresses)
    rows = [row for row in plot.rows if (row.condition, ALL_DOMAINS, column.metric) in present]
    is_numeric = plot.x_column is not None or all(row.x is not None for row in rows)
    points: dict[str, list[Point]] = {}
    names = []
    for system, own in list(comparison.values.items())[:CURVES]:
        for place, row in enumerate(rows):
            x = row.x if is_numeric else place
            if plot.x_column is not None:
                other = own.get((row.condition, ALL_DOMAINS, plot.x_column.metric))
                x = None if other is None or other.value is None else other.value * plot.x_column.scale
            if x is not None and (record := own.get((row.condition, ALL_DOMAINS, column.metric))):
                points.setdefault(system, []).append(point := _point(x, record, column))
                if plot.x_column is not None and row.x is not None:
                    names.append((x, point[1], f"{row.x:g}"))
    ticks = [] if is_numeric else [row.label.replace(" to ", "–").replace(" and over", "+") for row in rows]
    levels = (own.get((plot.level, ALL_DOMAINS, column.metric)) for own in comparison.values.values())
    return Curves(plot, points, ticks, sorted({own.value * column.scale for own in levels if own and own.value}), names)


def _panels(comparison: Comparison, plot: Plot) -> list[Curves]:
    """A heat map has a panel for each system. Any other plot has one for all."""
    filled = _fill(comparison, plot)
    if not plot.heat_map:
        return [filled]
    rows = [row for row in plot.rows if (row.condition, ALL_DOMAINS, plot.column.metric) in comparison.addresses]
    return [Curves(replace(plot, rows=rows, title=system), {system: own}) for system, own in filled.points.items()]


def _all_panels(comparison: Comparison, figure: Figure) -> list[Curves]:
    """Each system's heat maps stay together."""
    panels, systems = [own for plot in figure.plots for own in _panels(comparison, plot)], list(comparison.values)
    return sorted(panels, key=lambda own: systems.index(own.plot.title) if own.plot.heat_map else -1)


def _plain_figure(comparison: Comparison) -> Figure:
    """Bar charts of the first columns of the probe's first table."""
    table = comparison.layout.tables[0] if comparison.layout.tables else comparison.plain_table
    rows = [replace(row, label=shorten(row.label, 20), x=None) for row in table.rows]
    return Figure(comparison.title, [Plot(rows, column, bars=True) for column in table.columns[:PLAIN_PLOTS]])


def _over_time(comparison: Comparison) -> Iterator[Curves]:
    """The probe's main values for every checkpoint of each series."""
    series = dict([(name, members) for name, members in comparison.series.items() if len(members) > 1][:CURVES])
    if not series:
        return
    timed = all(result.system.updates is not None for members in series.values() for result in members)
    keys = [(condition, metric) for condition, domain, metric in comparison.addresses if domain == ALL_DOMAINS]
    trends = comparison.layout.trends or [
        (Row(c, shorten(c, 26)), Column(m, shorten(m, 26))) for c, m in keys[:PLAIN_PLOTS]
    ]
    wanted = {(row.condition, column.metric) for row, column in trends}
    estimates = {result: result.estimates(wanted, ()) for members in series.values() for result in members}
    for row, column in trends:
        points = {
            name: [
                _point((result.system.updates or 0) if timed else place, found, column)
                for place, result in enumerate(members, 1)
                if (found := estimates[result].get((row.condition, ALL_DOMAINS, column.metric)))
            ]
            for name, members in series.items()
        }
        yield Curves(Plot([], column, "Updates" if timed else "Checkpoint, in the order given", row.label), points)


def _charts(experiment: Experiment, always: bool = False) -> Iterator[Chart]:
    comparison, wanted = experiment.comparison, []
    has_plain_figure = always or not comparison.layout.tables
    if figure := comparison.layout.figure or (_plain_figure(comparison) if has_plain_figure else None):
        wanted.append((experiment.name, figure, _all_panels(comparison, figure), len(comparison.shown)))
    is_main = any(table.part == "main" for table in experiment.tables)
    over_time = Figure(f"{comparison.title}, over training", [], appendix=not is_main)
    wanted.append((f"{experiment.name}-updates", over_time, list(_over_time(comparison)), len(comparison.series)))
    for name, figure, plots, systems in wanted:
        if drawn := [plot for plot in plots if any(plot.points.values())]:
            points = (
                point for plot in drawn if not plot.plot.heat_map for own in plot.points.values() for point in own
            )
            intervals = (
                "Shading and whiskers are 95% intervals." if any(point[2] < point[3] for point in points) else ""
            )
            first = f"Only the first {CURVES} systems are drawn." if systems > CURVES else ""
            parts = figure.caption, intervals, first, experiment.source, *experiment.remarks, *comparison.warnings()
            yield Chart(
                name,
                printable(figure.title),
                " ".join(filter(None, parts)),
                drawn,
                "appendix" if figure.appendix else "main",
            )


def charts_of(sections: Sequence[Section]) -> dict[str, list[Chart]]:
    """Each experiment's figures, by its name, numbered through the report."""
    found, numbering = {own.name: list(_charts(own)) for own in experiments_in(sections)}, Numbering()
    drawn = (name for own in found.values() for chart in own for plot in chart.plots for name in plot.points)
    systems = list(dict.fromkeys(drawn))
    return {
        name: [replace(chart, number=numbering.next(chart.part), systems=systems) for chart in own]
        for name, own in found.items()
    }


def one_chart(sections: Sequence[Section]) -> Chart:
    """All the plots of all the experiments. If there are several, each plot's title names its experiment."""
    charts = [chart for experiment in experiments_in(sections) for chart in _charts(experiment, always=True)]
    if not charts:
        raise InputError("These findings hold no values to plot.")
    named = [
        replace(own, plot=replace(own.plot, title=": ".join(filter(None, (chart.name, own.plot.title)))))
        for chart in charts
        for own in chart.plots
    ]
    return charts[0] if len(charts) == 1 else Chart("", "", "", named)
