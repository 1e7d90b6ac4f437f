"""The results that may share a table: one probe, on one test set, with one seed and one set of settings."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

from levtprobe.errors import counted
from levtprobe.metrics.catalog import NORMALIZED
from levtprobe.report.names import describe_settings, join_words, shorten
from levtprobe.results.layout import Column, Layout, Row, Table
from levtprobe.results.measurements import ALL_DOMAINS, Address
from levtprobe.results.output_check import OutputCheck
from levtprobe.results.records import Record, baseline_of, records
from levtprobe.results.result import Result, newest_layout
from levtprobe.text.printable import printable

LONG_SERIES = 5  # From this many checkpoints on, tables show the first, the middle one and the last.
_DEFECTS = {
    "empty": "empty",
    "cut": "cut at the length limit",
    "repetitive": "mostly repeated tokens",
    "short": "under half the reference's length",
    "long": "over twice the reference's length",
    "constant": "the same as for another source",
}


def get_warnings(result: Result) -> list[str]:
    """Return the stored warnings, after one for degenerate output, or else for empty or cut outputs."""
    check = result.output_check or OutputCheck()
    # A sound model leaves the odd line empty, and `quality` tabulates those.
    has_many_empty = 100 * check.defect_counts.get("empty", 0) > check.line_count
    names = _DEFECTS if check.is_degenerate else ["empty", "cut"] if has_many_empty else ["cut"]
    counts = [(check.defect_counts[name], _DEFECTS[name]) for name in names if name in check.defect_counts]
    if not counts:
        return list(result.warnings)
    defects = join_words([f"{count:,} {'is' if count == 1 else 'are'} {words}" for count, words in counts])
    lead = "The output is degenerate. " if check.is_degenerate else ""
    return [f"{lead}Of {counted(check.line_count, 'translation')}, {defects}.", *result.warnings]


class Comparison:
    def __init__(self, results: Sequence[Result], baseline: str | None = None) -> None:
        self.results, self.first, self.baseline = list(results), results[0], baseline_of(results, baseline)
        self.layout: Layout = newest_layout(results)
        self.title = shorten(self.first.title or self.first.probe, 120)

    @cached_property
    def series(self) -> dict[str, list[Result]]:
        """Each training run's checkpoints, oldest first."""
        named: dict[str, list[Result]] = {}
        for result in self.results:
            if result.system.series is not None:
                named.setdefault(shorten(result.system.series), []).append(result)
        series = {}
        for name, members in named.items():
            commands = sorted({result.order[0] for result in members})
            if len(commands) > 1 and len({result.system.updates for result in members}) < len(members):
                for number, began in enumerate(commands, 1):  # A run that was trained again is another curve.
                    series[f"{name} (run {number})"] = [result for result in members if result.order[0] == began]
            else:
                series[name] = members
        for members in series.values():
            if all(result.system.updates is not None for result in members):
                members.sort(key=lambda result: result.system.updates or 0)
        return series

    @cached_property
    def shown(self) -> list[Result]:
        hidden = set()
        for members in self.series.values():
            if len(members) >= LONG_SERIES:
                hidden |= set(members) - {self.baseline, members[0], members[len(members) // 2], members[-1]}
        return [result for result in self.results if result not in hidden]

    @cached_property
    def degenerate_labels(self) -> set[str]:
        return {
            result.system.label for result in self.results if result.output_check and result.output_check.is_degenerate
        }

    @cached_property
    def values(self) -> dict[str, dict[Address, Record]]:
        """Each shown system's records. Values by domain are computed only if a table shows them."""
        by_domain = {
            (row.condition, column.metric + suffix)
            for table in self.layout.tables
            if table.arrangement.startswith("domains")
            for row in table.rows
            for column in table.columns
            for suffix in ("", NORMALIZED)
        }
        values: dict[str, dict[Address, Record]] = {result.system.label: {} for result in self.shown}
        for record in records(self.shown, self.baseline.system.label, by_domain):
            values[record.system][record.condition, record.domain, record.metric] = record
        return values

    @cached_property
    def addresses(self) -> list[Address]:
        return list(dict.fromkeys(address for own in self.values.values() for address in own))

    @cached_property
    def plain_table(self) -> Table:
        """A table of every value, for a probe that declares none. Each metric gets about three significant digits."""
        largest: dict[str, float] = {}
        for record in (record for own in self.values.values() for record in own.values()):
            largest[record.metric] = max(largest.get(record.metric, 0), abs(record.value or 0))
        digits = {name: min(12, max(1, 2 - math.floor(math.log10(size or 1)))) for name, size in largest.items()}
        columns = [Column(name, shorten(name), digits[name]) for name in largest if not name.endswith(NORMALIZED)]
        conditions = list(dict.fromkeys(condition for condition, domain, _ in self.addresses if domain == ALL_DOMAINS))
        rows = [Row(name, shorten(name, 60)) for name in conditions]
        return Table(rows, columns, "list" if conditions == ["default"] else "grid")

    @cached_property
    def shared_options(self) -> dict[str, object]:
        """The options that all systems have, and that are not the defaults."""
        first, *others = (result.system.options for result in self.results)
        options = {name: value for name, value in first.items() if all(own.get(name) == value for own in others)}
        return options if self.first.seed == 1 else options | {"seed": self.first.seed}

    def notes(self, systems: Collection[str]) -> list[str]:
        """What a reader has to know before comparing these systems."""
        shown, holders = [own for own in self.shown if own.system.label in systems], dict[str, list[str]]()
        for result in shown:
            options = {name: value for name, value in result.system.options.items() if name not in self.shared_options}
            decoded = [f"Decoded with {describe_settings(options)}."] if options else []
            for note in (*decoded, *result.notes, *get_warnings(result)):
                holders.setdefault(printable(note), []).append(result.system.label)
        notes = [note if len(own) == len(shown) else f"For {', '.join(own)}: {note}" for note, own in holders.items()]
        if cut := [f"{result.cut:,} for {result.system.label}" for result in shown if result.cut]:
            notes.append(f"Sentences cut at the model's last position: {', '.join(cut)}.")
        if hidden := len(self.results) - len(self.shown):
            notes.append(f"A long series is shown in part ({hidden} systems left out). JSON, CSV and curves have all.")
        return self.warnings() + notes

    def warnings(self) -> list[str]:
        warnings = []
        if len({result.system.vocabulary for result in self.shown}) > 1:
            warnings.append("Warning: these systems have different vocabularies, so their token counts differ in unit.")
        if any((own.versions, own.probe_code) != (self.first.versions, self.first.probe_code) for own in self.results):
            warnings.append("Warning: these results were made by different versions, code or devices.")
        return warnings
