"""The share of subword tokens."""

from levtprobe.probes import base
from levtprobe.probes.base import Column, Question, Table
from levtprobe.probes.common import layouts, measures

SHARE = Column.percent("share", "Subword tokens")


class Subwords(base.Probe):
    name = "subwords"
    title = "Subword tokens"
    caption = "The share of tokens that belong to a word of two or more pieces, the last piece included."
    needs = ()
    reports_bleu = False
    reads = ()

    def lacks(self, system: base.System) -> str | None:
        return None if system.data.side.has_subwords else "it needs a model's subwords; add a model with -m"

    def notes(self, system: base.System) -> base.Notes:
        return measures.word_notes(system)

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for stage, tokens in measures.every_hypothesis(line, traces["default"], placeholders=False):
            yield stage, "share", (sum(line.side.is_subword(line.tokens(tokens))), len(tokens))

    def tables(self) -> base.Tables:
        yield Table([*layouts.stage_rows(), layouts.REFERENCE], [SHARE])

    def questions(self) -> base.Questions:
        column = Column("share", "Output minus reference share (points)", scale=100)
        yield Question("Does it write as many subwords as the reference?", "final", column, "reference")

    def trends(self) -> base.Trends:
        return [(layouts.OUTPUT, SHARE)]
