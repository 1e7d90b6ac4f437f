"""Length after each stage."""

from levtprobe.probes import base
from levtprobe.probes.base import Column, Figure, Plot, Row, Table
from levtprobe.probes.common import layouts, measures

WITHOUT_STOP_WORDS = Column("length-no-stop", "Length without stop words", explanation="Placeholders are counted.")
COLUMNS = [layouts.LENGTH, WITHOUT_STOP_WORDS]


class Length(base.Probe):
    name = "length"
    title = "Length after each stage"
    caption = "Mean length in tokens."
    needs = ()
    reports_bleu = False
    reads = ("stop_words",)

    def notes(self, system: base.System) -> base.Notes:
        return measures.stop_word_notes(system)

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for stage, tokens in measures.every_hypothesis(line, traces["default"], placeholders=True):
            yield stage, "length", len(tokens)
            if line.data.stop_words is not None:
                yield stage, "length-no-stop", line.stop_flags(tokens).count(False)

    def tables(self) -> base.Tables:
        rows = [*layouts.stage_rows(), layouts.REFERENCE]
        yield Table(rows, [layouts.LENGTH])
        yield layouts.details(Table(rows, [WITHOUT_STOP_WORDS]))

    def figure(self) -> Figure:
        names = {"delete": "delete", "placeholder": "insert", "token": "fill", "insert": "add"}
        rows = [Row(f"round-{n}/{stage}", f"{n}\n{name}") for n in (1, 2) for stage, name in names.items()]
        plots = [Plot([*rows, Row("final", "\nfinal")], own, "Round and stage", level="reference") for own in COLUMNS]
        return Figure("Length by step", plots, "The dotted line is the reference's length.")

    def trends(self) -> base.Trends:
        return [(layouts.FIRST_DRAFT, layouts.LENGTH), (layouts.OUTPUT, layouts.LENGTH)]
