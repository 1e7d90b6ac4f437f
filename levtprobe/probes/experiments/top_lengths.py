"""The first round's best few lengths."""

from dataclasses import dataclass

from levtprobe.decode.policy import RankedLength
from levtprobe.errors import InputError
from levtprobe.metrics.catalog import sentence_bleu
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Row, option
from levtprobe.probes.common import layouts, measures
from levtprobe.text.ids import MAX_GAP


@dataclass(frozen=True)
class TopLengths(base.Probe):
    k: int = option(5, "How many of the likeliest lengths to try.")

    name = "top-lengths"
    title = "The likeliest first lengths"
    caption = "Round 1 takes its n-th likeliest length, and refinement goes on as usual."
    needs = ("first-length",)
    from_matches = False
    reads = ("lexicon", "metrics")

    def __post_init__(self) -> None:
        if not 1 <= self.k <= MAX_GAP + 1:
            raise InputError(f"--k must be from 1 to {MAX_GAP + 1}, not {self.k}.")

    def notes(self, system: base.System) -> base.Notes:
        return measures.lexicon_notes(system)

    def conditions(self, system: base.System) -> base.Conditions:
        rules = [RankedLength(rank, system.decoding.eos_penalty) for rank in range(1, self.k + 1)]
        return {"default": system.condition()} | {
            f"top-{r.rank}": system.condition(at_round=1, insert=r) for r in rules
        }

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for condition, trace in traces.items():
            yield from measures.outcome(line, condition, trace)
        ranked = (traces[f"top-{rank}"] for rank in range(1, self.k + 1))
        best = max(ranked, key=lambda trace: sentence_bleu(line.bleu(trace.output)))
        yield from measures.outcome(line, f"best-of-{self.k}", best)
        yield from measures.reference_outcome(line)

    def _ranks(self) -> list[Row]:
        return [Row(f"top-{rank}", f"Rank {rank}", against="default") for rank in range(1, self.k + 1)]

    def _best(self) -> Row:
        text = "The best of them is chosen by sentence BLEU against the reference, so it is an upper bound."
        return Row(f"best-of-{self.k}", f"Best of {self.k}", against="default", explanation=text, oracle=True)

    def tables(self) -> base.Tables:
        return layouts.outcome_tables([layouts.PLAIN, *self._ranks(), self._best(), layouts.REFERENCE])

    def trends(self) -> base.Trends:
        return [(Row(f"best-of-{self.k}", "Best of the lengths"), BLEU)]
