"""The claims of plugins' probes, each with a verdict for every system."""

from collections.abc import Iterator

from levtprobe.report.findings.evidence import EffectTest, Evidence, TestFamily
from levtprobe.report.findings.prose import Paragraph, Span, cite_table, marked_up
from levtprobe.report.names import lower_first, shorten
from levtprobe.results.effects import Verdict, decide_verdict
from levtprobe.results.layout import Claim, Row

_VERDICTS: tuple[Verdict, ...] = ("holds", "inconclusive", "does not hold")  # Of several rows, the first decides.


class TestedClaim:
    __test__ = False  # Not a pytest class.

    def __init__(self, claim: Claim, evidence: Evidence, family: TestFamily) -> None:
        self.claim = claim
        self.table = evidence.find_table(claim.table, claim.column)
        self.tests: dict[str, list[tuple[Row, EffectTest]]] = {}
        for label in evidence.estimates:
            for row in claim.rows:
                if test := evidence.test_condition(family, label, (row.condition, claim.column.metric), claim.against):
                    self.tests.setdefault(label, []).append((row, test))

    def write_paragraphs(self) -> Iterator[Paragraph]:
        claim = self.claim
        entries: dict[Verdict, list[str]] = {verdict: [] for verdict in _VERDICTS}
        for label, tests in self.tests.items():
            row, test = min(tests, key=lambda entry: self._rank_test(entry[1]))
            figures = test.format_effect(claim.column, shift=None if isinstance(claim.against, str) else claim.against)
            setting = f" ({lower_first(shorten(row.label or row.condition, 60))})" if len(claim.rows) > 1 else ""
            entries[decide_verdict(test.interval, claim.direction, claim.margin)].append(f"{label} {figures}{setting}")
        if claim.topic == "advice":
            entries = {"holds": entries["holds"]}
        if not any(entries.values()):
            return
        effect = claim.effect or (
            f"the difference in {claim.column.label}"
            if isinstance(claim.against, str)
            else f"the values of “{claim.column.label}”"
        )
        setting = ", at the most favourable setting" if len(claim.rows) > 1 else ""
        margin = f" It holds only if the effect exceeds {claim.column.show(claim.margin)}." if claim.margin else ""
        figures = f" The figures are {effect}{setting}"
        yield Paragraph.of(
            "text", *marked_up(claim.statement, "strong"), figures, *cite_table(self.table), f".{margin}"
        )
        for verdict, texts in entries.items():
            if texts:
                yield Paragraph.of("item", Span(f"{verdict.capitalize()}:", "strong"), f" {'; '.join(texts)}.")

    def _rank_test(self, test: EffectTest) -> tuple[int, float]:
        verdict = decide_verdict(test.interval, self.claim.direction, self.claim.margin)
        return _VERDICTS.index(verdict), -test.effect.value if self.claim.direction == "above" else test.effect.value
