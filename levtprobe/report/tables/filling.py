"""Filling the tables that a probe describes with a comparison's numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from levtprobe.metrics.catalog import NORMALIZED
from levtprobe.report.comparison import Comparison
from levtprobe.report.names import shorten
from levtprobe.report.tables.table import PLUS_MINUS, ROW_MARK, SYSTEM_MARK, UNDEFINED, Block, Cell, Header, Line
from levtprobe.results.layout import Column, Row, Table
from levtprobe.results.measurements import ALL_DOMAINS
from levtprobe.results.records import Record
from levtprobe.results.significance import SIGNIFICANCE
from levtprobe.text.printable import natural_order, printable


class _Entry(NamedTuple):
    """A line, or a group of columns. Between them, a line and a group fix one condition, one metric and one domain."""

    label: str
    heading: str = ""
    row: Row | None = None
    column: Column | None = None
    domain: str = ALL_DOMAINS
    counted: bool = False


@dataclass(frozen=True)
class Measured:
    """What a table has for one line in one group of columns."""

    line: _Entry
    group: _Entry
    row: Row
    column: Column
    records: dict[str, Record]  # By system.

    @property
    def is_constant(self) -> bool:
        return len({record.value for record in self.records.values()}) == 1


def measured(comparison: Comparison, table: Table) -> list[list[Measured]]:
    """The values of each line that has any."""
    down, across = _axes(comparison, table)
    systems = {
        system: own
        for system, own in comparison.values.items()
        if not table.requires or any(condition == table.requires for condition, _, _ in own)
    }

    def values(line: _Entry) -> Iterator[Measured]:
        for group in across:
            row, column = line.row or group.row, line.column or group.column
            assert row is not None and column is not None
            address = row.condition, line.domain, column.metric
            if records := {system: own[address] for system, own in systems.items() if address in own}:
                yield Measured(line, group, row, column, records)

    return [own for line in down if (own := list(values(line)))]


def _axes(comparison: Comparison, table: Table) -> tuple[list[_Entry], list[_Entry]]:
    """The lines and the groups of columns. A score is followed by its normalised twin, if that was measured."""
    twins = (replace(own, metric=own.metric + NORMALIZED, label=f"{own.label}, normalised") for own in table.columns)
    rows, columns = table.rows, [own for pair in zip(table.columns, twins, strict=True) for own in pair]
    if table.arrangement == "grid":
        down = [_Entry(row.label or row.condition, row.heading, row, counted=row.counted) for row in rows]
        return down, [_Entry(column.label, column=column) for column in columns]
    if table.arrangement == "list":
        return [_Entry(column.label, row.heading, row, column) for row, column in product(rows, columns)], [_Entry("")]
    if table.arrangement == "stacked":
        return [_Entry(row.label, column.label, row, column) for column, row in product(columns, rows)], [_Entry("")]
    domains = sorted({domain for _, domain, _ in comparison.addresses} - {ALL_DOMAINS}, key=natural_order)
    down = [_Entry(shorten(domain, 60), domain=domain, counted=True) for domain in domains]
    if table.arrangement == "domains-and-all":
        down.append(_Entry("All", counted=True))
    return down, [_Entry(row.label or column.label, "", row, column) for row, column in product(rows, columns)]


def fill(comparison: Comparison, table: Table, lines: Sequence[Sequence[Measured]], differences: bool) -> Block:
    """A block with a group of columns for each metric, and in it a column for each system."""
    groups, values = _axes(comparison, table)[1], [own for line in lines for own in line]
    best, has_models = _best(values, table, comparison.degenerate_labels), bool(comparison.first.system.model)
    compared = "rows" if comparison.layout.baseline else table.compares
    columns: dict[tuple[_Entry, str], str] = {}  # For each header, the system whose values it shows.
    for group in groups:
        own = [value for value in values if value.group == group]
        systems = [system for system in comparison.values if any(system in value.records for value in own)]
        is_data = group.column and group.column.of_data and all(value.is_constant for value in own)
        if systems and group.label and (is_data or not has_models):
            columns[group, ""] = systems[0]
        else:
            columns |= {(group, system): system for system in systems}

    def cells(line: Sequence[Measured]) -> Iterator[Cell]:
        by_group = {value.group: value for value in line}
        for (group, _), system in columns.items():
            if (value := by_group.get(group)) is None or system not in value.records:
                yield Cell()
            else:
                cell = _cell(comparison, value, value.records[system], compared if differences else None)
                yield replace(cell, best=(id(value), system) in best)

    rows = (Line(printable(line[0].line.heading), line_label(line), tuple(cells(line))) for line in lines)
    return Block("", tuple(Header(printable(group.label), label) for group, label in columns), tuple(rows))


def line_label(line: Sequence[Measured]) -> str:
    sizes = {record.n for value in line for record in value.records.values()}
    count = " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)}))
    return printable(line[0].line.label) + (f" (n = {count})" if line[0].line.counted else "")


def _best(values: Sequence[Measured], table: Table, excluded_systems: set[str]) -> set[tuple[int, str]]:
    """The best system for each value, or each system's best row. If all are equal, none is the best."""
    contests: dict[object, dict[tuple[int, str], float]] = {}
    for value in (value for value in values if value.column.best and not value.row.of_data):
        for system, record in value.records.items():
            if system in excluded_systems:
                continue
            if record.value is not None and not (table.compares == "rows" and value.row.oracle):
                contest = (system, value.column, value.line.domain) if table.compares == "rows" else id(value)
                contests.setdefault(contest, {})[id(value), system] = value.column.merit(record.value)
    decided = ((merits, max(merits.values())) for merits in contests.values() if len(set(merits.values())) > 1)
    return {place for merits, highest in decided for place, merit in merits.items() if merit == highest}


def _cell(comparison: Comparison, value: Measured, record: Record, differences: str | None) -> Cell:
    """`differences` is what they are taken between, "systems" or "rows", if they are shown."""
    column = value.column
    if record.value is None:
        return Cell(UNDEFINED)
    tests_systems, tests_rows = not comparison.layout.baseline, bool(value.row.against or comparison.layout.baseline)
    tests = (SYSTEM_MARK, tests_systems, record.p_value), (ROW_MARK, tests_rows, record.change_p_value)
    marks = "".join(mark for mark, applies, p_value in tests if applies and p_value and p_value < SIGNIFICANCE)
    centre, low, high, signed = record.value, record.low, record.high, False
    if differences == "rows" and record.change is not None:
        centre, low, high, signed = record.change, record.change_low, record.change_high, True
    elif differences == "systems" and record.difference is not None:
        centre, low, high, signed = record.difference, record.difference_low, record.difference_high, True
    spread = "" if record.spread is None else f" {PLUS_MINUS} {column.show(record.spread)}"
    difference = column.show(centre, signed=True) if signed else ""
    cell = Cell(column.show(record.value) + spread, None, marks, difference, column=column)
    if low is None or high is None or column.of_data or column.show(low) == column.show(high):
        return cell
    interval = column.show(low, signed), column.show(high, signed)
    return replace(cell, interval=interval, reach=max(high - centre, centre - low))
