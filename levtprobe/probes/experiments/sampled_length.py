"""Gap lengths drawn at random in round 2."""

from dataclasses import dataclass

from levtprobe.decode.policy import SampledLength
from levtprobe.errors import InputError
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Row, option
from levtprobe.probes.common import layouts, measures

SAMPLED = Row("sampled", "Sampled", against="default")


@dataclass(frozen=True)
class SampledLengths(base.Probe):
    seeds: int = option(5, "How many seeds to draw lengths with.")

    name = "sampled-length"
    title = "Sampled lengths in round 2"
    caption = (
        "Round 2 draws each gap's length from the softmax, and refinement goes on as usual. The draws of all seeds "
        "are pooled."
    )
    reads = ("lexicon", "metrics")

    def __post_init__(self) -> None:
        if not 1 <= self.seeds <= 100:
            raise InputError(f"--seeds is how many seeds to draw with, from 1 to 100, not {self.seeds}.")

    def lacks(self, system: base.System) -> str | None:
        return measures.check_round(system, 2)

    def notes(self, system: base.System) -> base.Notes:
        return measures.lexicon_notes(system)

    def conditions(self, system: base.System) -> base.Conditions:
        rules = [SampledLength(system.seed + draw, system.decoding.eos_penalty) for draw in range(self.seeds)]
        return {"default": system.condition()} | {
            f"seed-{r.seed}": system.condition(at_round=2, insert=r) for r in rules
        }

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for condition, trace in traces.items():
            yield from measures.outcome(line, "default" if condition == "default" else "sampled", trace)
        yield from measures.reference_outcome(line)

    def tables(self) -> base.Tables:
        return layouts.outcome_tables([layouts.PLAIN, SAMPLED, layouts.REFERENCE])

    def questions(self) -> base.Questions:
        yield layouts.ask_bleu_change("Does sampling the lengths in round 2 help?", SAMPLED.condition, SAMPLED.label)

    def trends(self) -> base.Trends:
        return [(SAMPLED, BLEU)]
