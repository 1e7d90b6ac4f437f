"""What `no-accuracy` and `no-fluency` share: decoding from a bad start, and seeing how far the model recovers."""

from dataclasses import dataclass, replace
from typing import ClassVar

from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Question, Row, Table, option
from levtprobe.probes.common import layouts, measures
from levtprobe.study.encoded_test_set import Origin

DELETED = replace(layouts.DELETED, explanation="“Deleted” is the share of the start's tokens that round 1 deletes.")
FIRST_DELETION = Row("round-1/delete", "Round 1")


@dataclass(frozen=True)
class BadStartProbe(base.Probe):
    custom: bool = option(False, None)  # Whether the start comes from --init.

    damage: ClassVar[Origin]
    description: ClassVar[str]
    row_label: ClassVar[str]
    needs = ("revision",)
    from_matches = False

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("init",) if self.custom else ()

    @property
    def origin(self) -> Origin:
        return "custom" if self.custom else self.damage

    def from_init(self) -> base.Probe:
        return replace(self, custom=True)

    def check(self, system: base.System) -> None:
        if self.custom:
            _ = system.data.init

    def notes(self, system: base.System) -> base.Notes:
        yield from measures.rewriting_notes(system)
        if self.custom:
            yield "Here the start is the file given with --init, not the one that the caption describes."

    def conditions(self, system: base.System) -> base.Conditions:
        return {"final": system.condition(system.start(self.origin)), "default": system.condition()}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        start, first = line.start(self.origin), traces["final"].round(1)
        yield "unedited", "length", len(start)
        yield from measures.bleu(line, "unedited", start)
        yield "round-1/delete", "deleted", (sum(first.deleted), len(first.before))
        for stage, tokens in measures.stages(traces["final"], placeholders=True):
            yield stage, "length", len(tokens)
        for condition, trace in traces.items():
            yield from measures.bleu(line, condition, trace.output)
            yield condition, "rounds", trace.rounds
        yield "default", "length", len(traces["default"].output)
        yield "reference", "length", len(line.reference)

    def tables(self) -> base.Tables:
        plain = replace(layouts.PLAIN, explanation="Plain decoding starts from nothing.")
        stages = layouts.stage_rows(against="unedited")
        yield Table([stages[0], stages[-1], plain], [BLEU], "stacked")
        yield Table([FIRST_DELETION], [DELETED], "stacked")
        yield layouts.details(Table([*stages, plain, layouts.REFERENCE], [layouts.LENGTH, layouts.ROUNDS]))

    def questions(self) -> base.Questions:
        start = "the start given with --init" if self.custom else self.description
        text = f"Does it recover from {start}?"
        if self.origin == "no-accuracy":
            yield Question(text, FIRST_DELETION.condition, replace(DELETED, label="Start deleted in round 1 (%)"))
        yield layouts.ask_bleu_change(text, "final", "Given" if self.custom else self.row_label)

    def trends(self) -> base.Trends:
        return [(FIRST_DELETION, DELETED), (layouts.OUTPUT, BLEU)]
