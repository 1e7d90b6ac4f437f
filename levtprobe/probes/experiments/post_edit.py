"""Does the model improve another system's output?"""

from collections.abc import Iterable

from levtprobe.errors import InputError
from levtprobe.metrics.catalog import sentence_bleu
from levtprobe.probes import base
from levtprobe.probes.base import SCORES, Column, Combination, Row, Table
from levtprobe.probes.common import layouts, measures

GAIN = Column("gain", "BLEU gained", 2)
OUTCOMES = {"improved": "Improved", "unchanged": "Unchanged", "worse": "Made worse", "edited": "Edited at all"}


class PostEdit(base.Probe):
    name = "post-edit"
    title = "Post-editing another system's output"
    caption = "Decoding starts from another system's output, and is tested against leaving that output as it is."
    needs = ("revision",)
    from_matches = False
    checks_output = False
    baseline = "unedited"
    reads = ("init", "metrics")

    def lacks(self, system: base.System) -> str | None:
        return "it needs another system's output; give --init" if system.data.test.init is None else None

    def check(self, system: base.System) -> None:
        data = system.data
        for number, tokens in enumerate(data.init_outputs, 1):
            if len(tokens) > data.longest_target:
                raise InputError(
                    f"--init, line {number}: {len(tokens):,} tokens, and the model takes at most "
                    f"{data.longest_target:,}. Split or shorten the line."
                )

    def conditions(self, system: base.System) -> base.Conditions:
        return {"default": system.condition(system.start("other-system"))}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        start, trace = line.start("other-system"), traces["default"]
        for condition, hypothesis in (("unedited", start), ("default", trace.output)):
            yield from measures.scores(line, condition, hypothesis)
            if "bleu" not in line.system.scoring.reported:
                yield from measures.bleu(line, condition, hypothesis)
        change = sentence_bleu(line.bleu(trace.output)) - sentence_bleu(line.bleu(start))
        yield "default", "improved", change > 0
        yield "default", "unchanged", change == 0
        yield "default", "worse", change < 0
        yield "default", "edited", trace.output != trace.start
        yield "default", "rounds", trace.rounds

    def combinations(self, system: base.System) -> Iterable[Combination]:
        yield Combination("default", "gain", "bleu", {"default": 1.0, "unedited": -1.0})

    def tables(self) -> base.Tables:
        rows = [Row("unedited", "Unedited", of_data=True), Row("default", "Post-edited")]
        yield Table(rows, [SCORES, layouts.LENGTH_RATIO], "stacked", appendix=True)
        text = "A line is improved, unchanged or made worse by its sentence BLEU, which an edit can leave as it was."
        shares = [Column.percent(name, f"Lines {label.lower()}", explanation=text) for name, label in OUTCOMES.items()]
        yield Table([Row("default", heading="What the edits did")], [GAIN, *shares, layouts.ROUNDS], "list")

    def trends(self) -> base.Trends:
        return [(Row("default", "Post-edited"), GAIN)]
