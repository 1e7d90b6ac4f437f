"""The order of a report: a section for each test set and seed, and in it the tables of each experiment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from levtprobe.files.hashing import digest
from levtprobe.report.comparison import Comparison
from levtprobe.report.names import describe_data, describe_settings, describe_size, slug, tell_apart
from levtprobe.report.tables.captions import tables_of
from levtprobe.report.tables.table import Part, PrintedTable
from levtprobe.results.records import check_baseline
from levtprobe.results.result import DataInfo, Result, side_by_side
from levtprobe.text.printable import printable


@dataclass(frozen=True)
class Experiment:
    """One probe with one set of settings."""

    name: str
    comparison: Comparison
    source: str  # The size of the data, and any options that are not the defaults.
    remarks: tuple[str, ...]  # How it differs from the other runs of its probe.
    tables: list[PrintedTable]


@dataclass(frozen=True)
class Section:
    title: str  # Blank if the report has no other section.
    data: DataInfo
    experiments: list[Experiment]
    findings_name: str  # The name of the findings' table and figure.
    findings_number: str


class Numbering:
    """Tables and figures are each numbered 1, 2, ... within a part of the report, after that part's letter."""

    def __init__(self) -> None:
        self._counts = Counter[Part]()

    def next(self, part: Part) -> str:
        self._counts[part] += 1
        return {"findings": "F", "main": "", "appendix": "A", "supplementary": "S"}[part] + str(self._counts[part])


def outline(results: Sequence[Result], baseline: str | None = None, differences: bool = False) -> list[Section]:
    """Tables are named after their probe. If a probe has several comparisons, each name takes a hash as well."""
    results = tell_apart(results)
    check_baseline(baseline, results)
    grouped: dict[tuple[str, int], list[Comparison]] = {}
    for own in side_by_side(results):
        grouped.setdefault((own[0].data.hash, own[0].seed), []).append(Comparison(own, baseline))
    runs = Counter(comparison.first.probe for group in grouped.values() for comparison in group)
    taken = {f"{result.probe}-{table.name}" for result in results for table in result.layout.tables} | {"findings"}
    test_sets, sections, numbering = list(dict.fromkeys(data for data, _ in grouped)), [], Numbering()
    for (data_hash, seed), group in grouped.items():
        group.sort(key=lambda own: (own.layout.place is None, own.layout.place or 0, own.first.probe))
        data, experiments, signed = group[0].first.data, [], set[str]()
        test_set = f"Test set {test_sets.index(data_hash) + 1}" if len(test_sets) > 1 else "Test set"
        for comparison in group:
            first, options = comparison.first, describe_settings(comparison.shared_options)
            name = slug(first.probe) + (f"-{first.table[:6]}" if runs[first.probe] > 1 or first.probe in taken else "")
            source = f"{test_set}: {describe_size(data)}." + (f" Options: {options}." if options else "")
            remarks = tuple(_differences(first, [own.first for own in group if own.first.probe == first.probe]))
            tables = [
                replace(own, number=numbering.next(own.part), notes=(*own.notes, *_signatures(own, first, signed)))
                for own in tables_of(comparison, name, source, remarks, differences)
            ]
            experiments.append(Experiment(name, comparison, source, remarks, tables))
        title = f"{test_set}: {describe_data(data)}" + (f", with seed {seed}" if seed != 1 else "")
        findings_name = f"findings-{digest([data_hash, seed])[:6]}" if len(grouped) > 1 else "findings"
        sections.append(
            Section(title if len(grouped) > 1 else "", data, experiments, findings_name, numbering.next("findings"))
        )
    return sections


def _signatures(table: PrintedTable, result: Result, signed: set[str]) -> Iterator[str]:
    """Each signature stands under the first table that shows its metric. `signed` holds those already given."""
    labels = {cell.column.label.lower() for cell in table.cells if cell.column}
    for metric, signature in result.signatures.items():
        note = printable(f"{metric} signature: {signature}.")
        if note not in signed and table.part != "supplementary" and any(metric.lower() in label for label in labels):
            signed.add(note)
            yield note


def experiments_in(sections: Sequence[Section]) -> list[Experiment]:
    return [experiment for section in sections for experiment in section.experiments]


def tables_in(sections: Sequence[Section]) -> list[PrintedTable]:
    return [table for experiment in experiments_in(sections) for table in experiment.tables]


def _differences(result: Result, peers: Sequence[Result]) -> list[str]:
    names = dict.fromkeys(name for peer in peers for name in peer.settings)
    differing = {
        name: result.settings.get(name, "not given")
        for name in names
        if any(peer.settings.get(name) != result.settings.get(name) for peer in peers)
    }
    return [f"This probe was run with several settings. Here: {describe_settings(differing)}."] if differing else []
