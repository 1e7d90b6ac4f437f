"""Everything in a report, in the order in which each format prints it."""

from collections.abc import Sequence
from dataclasses import dataclass

from levtprobe.report.figures.charts import Chart, charts_of
from levtprobe.report.findings.summary import Element, write_findings
from levtprobe.report.outline import Section
from levtprobe.report.provenance import provenance
from levtprobe.report.tables.table import Part, PrintedTable

Exhibit = PrintedTable | Chart
# For each section that has any: its title, which is blank if the report has only one, and its entries.
type BySection[T] = list[tuple[str, list[T]]]


_CHAPTERS: dict[Part, str] = {
    "main": "Tables and figures",
    "appendix": "Appendix",
    "supplementary": "Supplementary tables",
}


@dataclass(frozen=True)
class Contents:
    findings: BySection[Element]
    exhibits: BySection[Exhibit]  # Those of the probes.
    provenance: BySection[tuple[str, str]]

    @classmethod
    def of(cls, sections: Sequence[Section]) -> "Contents":
        charts = charts_of(sections)
        exhibits: BySection[Exhibit] = []
        for section in sections:
            entries: list[Exhibit] = []
            for experiment in section.experiments:
                entries += [*experiment.tables, *charts[experiment.name]]
            exhibits.append((section.title, entries))
        return cls(
            findings=[(section.title, write_findings(section)) for section in sections],
            exhibits=exhibits,
            provenance=[(section.title, list(provenance(section))) for section in sections],
        )

    def get_chapters(self, with_supplementary: bool = False) -> dict[str, BySection[Exhibit]]:
        """Return the exhibits by chapter title. Empty chapters and sections are left out."""
        chapters: dict[str, BySection[Exhibit]] = {}
        for part, chapter in _CHAPTERS.items():
            for title, exhibits in self.exhibits if with_supplementary or part != "supplementary" else ():
                if selected := [exhibit for exhibit in exhibits if exhibit.part == part]:
                    chapters.setdefault(chapter, []).append((title, selected))
        return chapters

    def get_exhibits[T](self, exhibit_type: type[T]) -> list[T]:
        """Return all the tables, or all the charts, including those of the findings."""
        sections: list[tuple[str, Sequence[Element]]] = [*self.findings, *self.exhibits]
        return [entry for _, entries in sections for entry in entries if isinstance(entry, exhibit_type)]

    @property
    def supplementary_tables(self) -> list[PrintedTable]:
        return [table for table in self.get_exhibits(PrintedTable) if table.part == "supplementary"]
