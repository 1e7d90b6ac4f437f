"""Looking at probes' results in a script or a notebook."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from levtprobe.errors import InputError
from levtprobe.report.figures.charts import one_chart
from levtprobe.report.findings.summary import write_findings
from levtprobe.report.formats import html, markdown
from levtprobe.report.outline import outline, tables_in
from levtprobe.results.measurements import ALL_DOMAINS, Measurements
from levtprobe.results.records import Record, all_records, check_baseline, record
from levtprobe.results.result import Numbers, Result
from levtprobe.results.seeds import SeedMeasurements
from levtprobe.results.store import Store

Named = str | tuple[str, object]  # A system's label and a condition. A label alone means its plain decoding.


@dataclass(frozen=True)
class Findings:
    """Results, each compared with the system `baseline`, or else with the first. A notebook shows their tables."""

    results: list[Result]
    baseline: str | None = None

    def __post_init__(self) -> None:
        check_baseline(self.baseline, self.results)

    @classmethod
    def load(cls, folder: Path | str = "reports") -> "Findings":
        """The results that `levtprobe probe` has stored in a folder."""
        return cls(Store(Path(folder)).load())

    @cached_property
    def records(self) -> list[Record]:
        """What `probe --format json` prints."""
        return list(all_records(self.results, self.baseline))

    def against(self, baseline: str) -> "Findings":
        return replace(self, baseline=baseline)

    def on_lines(self, lines: Collection[int]) -> "Findings":
        """The findings on some lines of the test set, counted from 0. Nothing is decoded again."""
        if not len(lines) or any(isinstance(line, bool | np.bool_) for line in lines):
            raise InputError("on_lines takes one or more line numbers. For a mask, give numpy.flatnonzero(mask).")
        chosen, results = set(lines), []
        for result in self.results:
            if not isinstance(numbers := result.numbers(), Measurements | SeedMeasurements):
                raise InputError(f"{result.probe} was stored without per-sentence statistics. Run the probe again.")
            count = max(result.data.lines, max(numbers.lines, default=0) + 1)
            if outside := chosen.difference(range(count)):
                raise InputError(f"The test set has no line {outside.pop()}. Its lines are 0 to {count - 1}.")
            part = numbers.on_lines(chosen)
            data = replace(
                result.data, name=f"a part of {result.data.name}", lines=len(part.lines), distinct_lines=None
            )
            results.append(in_memory(replace(result, data=data), part))
        return replace(self, results=results)

    def compare(self, probe: str, metric: str, ours: Named, theirs: Named) -> Record:
        """One value with its paired test against another."""
        found = []
        for named in (ours, theirs):
            system, condition = (named, "default") if isinstance(named, str) else map(str, named)
            results = [own for own in self.results if (own.probe, own.system.label) == (probe, system)]
            estimates = [(own, e) for own in results for e in own.estimates({(condition, metric)}, ()).values()]
            if len(estimates) != 1:
                raise InputError(
                    f"{probe} has {len(estimates)} values of {metric} for {system} under {condition}, and one is "
                    "needed. `to_pandas()` shows the names."
                )
            found.append((estimates[0][0], (condition, ALL_DOMAINS, metric), estimates[0][1]))
        if found[0][0].table != found[1][0].table:
            raise InputError("These two values come from different data or settings, so they do not compare.")
        return record(*found[0], found[1][2], f"{system}: {condition}")

    def to_pandas(self) -> Any:
        """The records as a pandas DataFrame, with one row for each."""
        import pandas

        frame = pandas.DataFrame(map(asdict, self.records), columns=[field.name for field in fields(Record)])
        return frame.astype({field.name: float for field in fields(Record) if field.type == float | None})

    def plot(self) -> Any:
        """A matplotlib figure with every probe's plots. A probe that declares none gets bar charts."""
        from levtprobe.report.figures.drawing import build_styled

        return build_styled(one_chart(outline(self.results, self.baseline)))

    def summary(self) -> str:
        """The findings in words, as Markdown: what a report opens with."""
        sections = outline(self.results, self.baseline)
        return markdown.render_findings([(own.title, write_findings(own)) for own in sections], linked=False)

    def markdown(self) -> str:
        return "\n".join(map(markdown.render_table, tables_in(outline(self.results, self.baseline))))

    def _repr_html_(self) -> str:
        return html.render_tables(tables_in(outline(self.results, self.baseline)))

    def __repr__(self) -> str:
        return self.markdown()


def in_memory(result: Result, numbers: Numbers) -> Result:
    return replace(result, numbers=lambda: numbers, details=None)
