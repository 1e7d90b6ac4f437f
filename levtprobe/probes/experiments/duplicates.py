"""Repeated tokens after each stage."""

from collections.abc import Iterator, Sequence

from levtprobe.probes import base
from levtprobe.probes.base import Column, Question, Table
from levtprobe.probes.common import layouts, measures

KINDS = [  # Each way of counting, with its label and its explanation.
    ("duplicates", "All", ""),
    ("duplicates-no-stop", "No stop", "“No stop” does not count duplicates that are stop words."),
    ("duplicates-stop-removed", "Stop removed", "“Stop removed” takes all stop words out before counting."),
]
# No value is bold: a shorter or empty hypothesis has fewer duplicates without being better.
COUNTS, SHARES = (
    [Column(name + suffix, f"{label} ({unit})", 2, scale, explanation=text) for name, label, text in KINDS]
    for suffix, unit, scale in (("", "per sentence", 1), ("-share", "% of tokens", 100))
)


def counts(tokens: Sequence[object], stops: Sequence[bool] | None) -> Iterator[tuple[str, int]]:
    yield "duplicates", measures.count_duplicates(tokens)
    if stops is not None:
        repeats = (place for place in range(1, len(tokens)) if tokens[place] == tokens[place - 1])
        yield "duplicates-no-stop", sum(not stops[place] for place in repeats)
        content = [token for token, stop in zip(tokens, stops, strict=True) if not stop]
        yield "duplicates-stop-removed", measures.count_duplicates(content)


class Duplicates(base.Probe):
    name = "duplicates"
    title = "Duplicated tokens"
    caption = "A duplicate is a token that equals the one before it."
    needs = ()
    reports_bleu = False
    reads = ("stop_words",)

    def notes(self, system: base.System) -> base.Notes:
        return measures.stop_word_notes(system)

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for stage, tokens in measures.every_hypothesis(line, traces["default"], placeholders=False):
            stops = None if line.data.stop_words is None else line.stop_flags(tokens)
            for metric, count in counts(tokens, stops):
                yield stage, metric, count
                yield stage, f"{metric}-share", (count, len(tokens))

    def tables(self) -> base.Tables:
        rows = [*layouts.stage_rows(), layouts.REFERENCE]
        yield Table(rows, COUNTS[:1], subtitle="per sentence")
        yield layouts.details(Table(rows, COUNTS[1:], subtitle="per sentence"))
        yield Table(rows, SHARES, name="share", subtitle="as a share", appendix=True)

    def questions(self) -> base.Questions:
        column = Column("duplicates-share", "Duplicates (% of tokens), minus reference's", 2, 100)
        yield Question("Does it repeat tokens?", "final", column, "reference", table="share")

    def trends(self) -> base.Trends:
        return [(layouts.FIRST_DRAFT, layouts.DUPLICATES), (layouts.OUTPUT, layouts.DUPLICATES)]
