"""Choosing the probes, systems and metrics that a report shows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from levtprobe.errors import InputError, suggestion
from levtprobe.results.layout import Layout
from levtprobe.results.result import Result


def select(results: list[Result], probes: Sequence[str], only: Sequence[str], metrics: Sequence[str]) -> list[Result]:
    """Each argument holds an option's values. The systems take the order of `only`."""
    systems = [own.system for own in results if own.system.model]
    columns = (column for result in results for table in result.layout.tables for column in table.columns)
    probes = _names(probes, [result.probe for result in results], "--probes", "probes")
    labels = _names(only, [name for own in systems for name in (own.label, own.series) if name], "--only", "systems")
    metrics = _names(metrics, [column.metric for column in columns], "--metrics", "metrics")
    results = [result for result in results if not probes or result.probe in probes]
    if labels:
        named = (own for name in labels for own in results if own.system.model and name == _given_name(own, labels))
        results = [*named, *(own for own in results if not own.system.model)]
    if not results:
        raise InputError("None of the probes in --probes has a result for a system in --only.")
    return [replace(own, layout=_with_metrics(own.layout, metrics)) for own in results] if metrics else results


def _given_name(result: Result, labels: Collection[str]) -> str | None:
    return result.system.label if result.system.label in labels else result.system.series


def _names(values: Sequence[str], known: Sequence[str], option: str, noun: str) -> list[str]:
    """The names in an option's values. Commas separate them, unless a whole value is a known name."""
    parts = (part for value in values for part in ([value] if value in known else map(str.strip, value.split(","))))
    for name in (names := list(dict.fromkeys(parts))):
        if name not in known:
            hint = suggestion(name, dict.fromkeys(known), noun)
            raise InputError(f"{option}: {name!r} is not among the stored results. {hint}")
    return names


def _with_metrics(layout: Layout, chosen: Sequence[str]) -> Layout:
    """A table or a figure that has any of the metrics shows only those. The others stay as they are."""
    names = {table.name for table in layout.tables if any(column.metric in chosen for column in table.columns)}
    tables = (
        replace(table, columns=[own for own in table.columns if own.metric in chosen]) if table.name in names else table
        for table in layout.tables
    )
    figure = layout.figure
    if figure and (plots := [plot for plot in figure.plots if plot.column.metric in chosen]):
        figure = replace(figure, plots=plots)
    # The findings' headline takes the first score.
    scores = [column for metric in chosen for column in layout.scores if column.metric == metric] or layout.scores
    return replace(layout, tables=tuple(tables), figure=figure, scores=tuple(scores))
