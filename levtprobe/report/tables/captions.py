"""Putting a probe's filled tables together with captions and notes that describe only what each one holds."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from levtprobe.report.comparison import Comparison
from levtprobe.report.names import lower_first, shorten, slug
from levtprobe.report.tables.filling import Measured, fill, line_label, measured
from levtprobe.report.tables.table import PLUS_MINUS, ROW_MARK, SYSTEM_MARK, UNDEFINED, Cell, PrintedTable
from levtprobe.results.layout import Column, Table
from levtprobe.results.significance import FEWEST_FOR_INTERVAL, FEWEST_FOR_TEST, SIGNIFICANCE
from levtprobe.text.printable import printable

Lines = list[list[Measured]]
Parts = list[tuple[Table, Lines]]  # The tables that are printed as one.


def table_name(experiment: str, name: str) -> str:
    return f"{experiment}-{slug(name)}" if name else experiment


def tables_of(
    comparison: Comparison, name: str, source: str, remarks: Sequence[str], differences: bool
) -> Iterator[PrintedTable]:
    """The probe's tables. Their names start with `name`, and their notes include `remarks`."""
    named = _parts(comparison, comparison.layout.tables) or _parts(comparison, [comparison.plain_table])
    for suffix, parts in named.items():
        first, values = parts[0][0], [value for _, lines in parts for line in lines for value in line]
        parts, constants = _without_constants(parts) if len(comparison.shown) > 1 else (parts, "")
        panels = tuple(fill(comparison, table, lines, differences) for table, lines in parts)
        explanations = [value.column.explanation for value in values] + [value.row.explanation for value in values]
        caption = " ".join(filter(None, (comparison.first.caption, *dict.fromkeys(explanations))))
        printed = [value for _, lines in parts for line in lines for value in line]
        systems = {system for value in printed for system in value.records}
        key = _key(comparison, first, printed, [cell for panel in panels for cell in panel.cells])
        yield PrintedTable(
            table_name(name, suffix),
            printable(", ".join(filter(None, (comparison.title, first.subtitle)))),
            " ".join(filter(None, (shorten(caption, 1500), constants))),
            source,
            (*key, *remarks, *comparison.notes(systems)),
            panels,
            "supplementary" if first.supplementary else "appendix" if first.appendix else "main",
        )


def _parts(comparison: Comparison, tables: Sequence[Table]) -> dict[str, Parts]:
    named: dict[str, Parts] = {}
    for table in tables:
        if lines := measured(comparison, table):
            named.setdefault(table.name, []).append((table, lines))
    return named


def _is_constant(line: Sequence[Measured]) -> bool:
    """Whether a line says nothing about the systems: it describes the data, or it is zero for all of them."""
    numbers = {record.value for value in line for record in value.records.values()}
    is_data = line[0].row.of_data and None not in numbers and all(value.is_constant for value in line)
    return is_data or (numbers == {0} and line[0].line.row is not None and len(line[0].records) > 1)


def _without_constants(parts: Parts) -> tuple[Parts, str]:
    """The constant lines become a sentence for the caption, unless there are no others."""
    kept = [(table, own) for table, lines in parts if (own := [line for line in lines if not _is_constant(line)])]
    moved = [line for _, lines in parts for line in lines if _is_constant(line)]
    if not kept or not moved:
        return parts, ""
    metrics = {value.column.label for _, lines in parts for line in lines for value in line}
    sentences = [_describe_zeros(line) for line in moved if not line[0].row.of_data]
    for row, run in groupby((line for line in moved if line[0].row.of_data), lambda line: line[0].row):
        values = [value for line in run for value in line]
        heading = row.heading if values[0].line.column else ""  # In a grid, it may only head the rows above.
        if name := ", ".join(filter(None, (heading, row.label))):
            texts = (f"{_name_quantity(value.column)} {_format_constant(value)}" for value in values)
            sentences.append(f"{name}: {', '.join(texts) if len(metrics) > 1 else _format_constant(values[0])}.")
        else:
            sentences += (f"{value.column.label}: {_format_constant(value)}." for value in values)
    return kept, " ".join(sentences)


def _name_quantity(column: Column) -> str:
    return lower_first(column.label.removesuffix(" (%)"))


def _format_constant(value: Measured) -> str:
    return value.column.show(next(iter(value.records.values())).value or 0) + "%" * value.column.label.endswith("(%)")


def _describe_zeros(line: Sequence[Measured]) -> str:
    name = ", ".join(filter(None, (line[0].line.heading, line_label(line).removesuffix(" (%)"))))
    return f"{name}: 0 wherever measured."


def _key(comparison: Comparison, table: Table, values: Sequence[Measured], cells: Sequence[Cell]) -> Iterator[str]:
    """What the signs in a table mean."""
    records = [record for value in values for record in value.records.values()]
    own_baseline, baseline = comparison.layout.baseline, comparison.baseline.system.label
    if any(cell.best for cell in cells):
        yield f"Bold is {'each system’s best value' if table.compares == 'rows' else 'the best system'}."
    rows = _baseline_rows(comparison, table, values)
    if any(cell.difference for cell in cells):
        yield f"Parentheses hold the difference from {rows if table.compares == 'rows' or own_baseline else baseline}."
    shown = {record.system for record in records}
    if seeds := {record.system: record.seeds for record in records if record.seeds > 1}:
        counts = ", ".join(f"{count} for {system}" for system, count in seeds.items())
        yield (
            f"{PLUS_MINUS} is the standard deviation over seeds ({counts}), after their mean. Those systems' "
            "intervals and tests allow for both seeds and sentences."
        )
    sizes = {record.low is None for record in records if record.value is not None}
    if True in sizes:
        yield f"A value that rests on fewer than {FEWEST_FOR_INTERVAL} distinct sentences has no interval."
    tests_systems = not own_baseline and any(record.p_value is not None for record in records)
    marks = [f"{SYSTEM_MARK} differs from {baseline}"] if tests_systems else []
    if rows and any(record.change_p_value is not None for record in records):
        marks.append(f"{ROW_MARK} differs from {rows}")
    if marks:
        test = "paired bootstrap" if False in sizes else "approximate randomisation"
        yield f"{', and '.join(marks)} ({test}, p < {SIGNIFICANCE}, uncorrected)."
        if len(sizes) > 1:
            yield f"Without an interval, the test is approximate randomisation. It needs {FEWEST_FOR_TEST} sentences."
    others = (record for record in records if record.system != baseline and record.value is not None)
    if tests_systems and len(shown) > 1 and any(record.difference is None for record in others):
        yield f"There is no {SYSTEM_MARK} where {baseline} has no value on the same sentences."
    if any(cell.value == UNDEFINED for cell in cells):
        yield f"{UNDEFINED} is undefined: there was nothing to divide by."


def _baseline_rows(comparison: Comparison, table: Table, values: Sequence[Measured]) -> str:
    """What a table's rows are tested against, in words."""
    own_baseline, names = comparison.layout.baseline, dict[str, str]()
    for row in (row for own in comparison.layout.tables for row in own.rows):
        names.setdefault(row.condition, row.label or row.heading or row.condition)
    tested = (v.row for v in values if any(record.against for record in v.records.values()))
    conditions = dict.fromkeys(filter(None, (row.against or own_baseline for row in tested)))
    if table.baseline_name and conditions:
        return table.baseline_name
    return " or ".join(f"the same system’s “{shorten(names.get(name, name))}”" for name in conditions)
