"""Checks for mistakes in a probe's code, which would otherwise give a wrong number or a missing row."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from levtprobe.errors import InputError, counted
from levtprobe.metrics.formulas import BLEU_COLUMNS, Values
from levtprobe.metrics.metric import Metric
from levtprobe.plugins import is_built_in
from levtprobe.probes.base import SCORES, Probe
from levtprobe.probes.registry import PROBES, build_layout
from levtprobe.results.layout import Key, Layout
from levtprobe.results.result import Result
from levtprobe.results.statistics import STATISTICS

_EXPECTED = {"bleu": "line.bleu(...)", "chrf": "line.chrf(...)", "auroc": "three numbers"}
# How many numbers each statistic takes for a sentence. The others take a pair.
_WIDTHS = {"bleu": (BLEU_COLUMNS,), "unsmoothed-bleu": (BLEU_COLUMNS,), "chrf": (18, 24), "auroc": (3,)}


def check_description(probe: Probe, layout: Layout) -> None:
    """Refuse what could not be stored and read back."""
    for metric, statistic in probe.statistics.items():
        if statistic not in STATISTICS:
            raise InputError(f"{probe.name} gives {metric} the statistic {statistic!r}. Use count, ratio or auroc.")
    if unknown := {claim.table for claim in layout.claims} - {"", *(table.name for table in layout.tables)}:
        raise InputError(f"A claim of {probe.name} links to the table {min(unknown)!r}, and it has no such table.")
    try:
        msgspec.convert(msgspec.to_builtins(layout), Layout)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"The tables, the figure or the claims of {probe.name} are not valid: {error}.") from None


def check_metric_names(probe: Probe, metrics: Sequence[Metric]) -> None:
    """Refuse a user's metric whose values would be pooled with a quantity that the probe measures itself."""
    for metric in (metric for metric in metrics if not is_built_in(type(metric))):
        probes = [
            probe,
            *(instance for instance in (kind() for kind in PROBES.values()) if "metrics" in instance.reads),
        ]
        tables = (table for instance in probes for table in build_layout(instance, [SCORES]).tables)
        reserved = {column.metric for table in tables for column in table.columns}.union(
            *(p.statistics for p in probes)
        )
        if metric.name in reserved:
            raise InputError(f"The probes already measure {metric.name}. Give {type(metric).__name__} another name.")


def check_rows(probe: Probe, rows: Mapping[Key, Values], statistics: Mapping[str, str]) -> None:
    """Refuse numbers that do not fit their metric's statistic."""
    for (_, metric), own in rows.items():
        if (width := own.shape[1] - 1) not in _WIDTHS.get(statistics[metric], (2,)):
            expected = _EXPECTED.get(statistics[metric], "one number or a pair")
            raise InputError(
                f"{probe.name} measured {metric} as {counted(width, 'number')}, and it takes {expected}. A metric "
                "takes line.bleu(...) if its name starts with bleu, and line.chrf(...) if it starts with chrf."
            )


def unmeasured_names(probe: Probe, results: Sequence[Result]) -> Iterator[str]:
    """A warning about the conditions and metrics that a probe names, and that no system has measured."""
    if not (own := [result for result in results if result.probe == probe.name]):
        return
    layout, numbers = own[0].layout, [result.numbers() for result in own]
    measured = {key for found in numbers for key in found.rows}
    measured |= {(combination.condition, combination.metric) for found in numbers for combination in found.combinations}
    plots = layout.figure.plots if layout.figure else []
    rows = [*(row for table in layout.tables for row in table.rows), *(row for plot in plots for row in plot.rows)]
    columns = [*(column for table in layout.tables for column in table.columns), *(plot.column for plot in plots)]
    rows += [row for claim in layout.claims for row in claim.rows]
    columns += [claim.column for claim in layout.claims]
    named = {row.condition for row in rows} | {row.against for row in rows if row.against}
    named |= {claim.against for claim in layout.claims if isinstance(claim.against, str)}
    unknown = named - {condition for condition, _ in measured}
    unknown |= {*probe.statistics, *(column.metric for column in columns)} - {metric for _, metric in measured}
    if unknown:
        yield f"{probe.name} names {', '.join(sorted(unknown))}, but measured nothing by that name. Check the spelling."
