"""The token head, on references with tokens removed."""

from dataclasses import replace

from levtprobe.decode.condition import BestOf, Condition
from levtprobe.decode.policy import KEEP_ALL, BestLength
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Figure, Table
from levtprobe.probes.common import layouts, measures
from levtprobe.probes.common.oracles import OracleLength, stretches
from levtprobe.probes.common.removals import RemovalProbe, one_insertion

_POOLED = "An inserted token is right if it was missing from its gap, in any order. All sentences' tokens are pooled."
_PER_GAP = "“Matched per gap” counts the right tokens, averaged over a sentence's gaps and then over sentences."
MATCHED = Column("matched", "Matched per gap", 3, best="highest", explanation=_PER_GAP)
RECALL, PRECISION = (replace(column, explanation=_POOLED) for column in (layouts.RECALL, layouts.PRECISION))


class TokenMatch(RemovalProbe):
    name = "token-match"
    title = "Matched tokens"
    caption = "Tokens of one kind are removed from the reference, and the model inserts once."
    needs = ("gap-filling",)

    def notes(self, system: base.System) -> base.Notes:
        if "mask" in system.stages:
            yield "A CMLM cannot predict a gap's length, so it is measured only with the true lengths."
        if "insert" in system.stages:
            yield "An Insertion Transformer puts at most one token into a gap in one round, which limits its recall."

    def conditions(self, system: base.System) -> base.Conditions:
        finds_gaps = "mask" not in system.stages
        conditions: dict[object, Condition | BestOf] = {"default": system.condition()} if finds_gaps else {}
        for origin in self.origins(system):
            start = system.start(origin)
            conditions[origin, "-true-gaps"] = one_insertion(start, OracleLength())
            if finds_gaps:
                conditions[origin, ""] = one_insertion(start, BestLength())
                conditions[origin, "refined"] = system.condition(start, at_round=1, delete=KEEP_ALL)
        return conditions

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for origin in self.origins(line.system):
            if (trace := traces[origin, "-true-gaps"]).history:  # A blank source is not decoded.
                missing = [tokens for _, tokens in stretches(trace.start, line.sentence.reference)]
                for suffix in (suffix for suffix in ("", "-true-gaps") if (origin, suffix) in traces):
                    played = traces[origin, suffix].history[0]
                    matched = sum(map(measures.count_shared, played.inserted(), missing))
                    yield origin, f"matched{suffix}", matched / len(missing)
                    yield origin, f"recall{suffix}", (matched, sum(map(len, missing)))
                    yield origin, f"precision{suffix}", (matched, sum(played.gaps))
            if "default" in traces:
                yield from measures.bleu(line, origin, line.start(origin), "bleu-unedited")
                yield from measures.bleu(line, origin, traces[origin, "refined"].output)
        if "default" in traces:
            yield from measures.bleu(line, "default", traces["default"].output)

    def tables(self) -> base.Tables:
        predicted = "with predicted gap lengths"
        yield Table(self.rows(), [MATCHED, RECALL], subtitle=predicted)
        yield layouts.details(Table(self.rows(), [PRECISION], subtitle=predicted))
        columns = [replace(column, metric=f"{column.metric}-true-gaps") for column in (MATCHED, RECALL, PRECISION)]
        yield Table(self.rows(), columns, name="true-gaps", subtitle="with true gap lengths", supplementary=True)
        refined = replace(BLEU, explanation="BLEU is measured after the usual refinement.")
        columns = [refined, Column("bleu-unedited", "Unedited BLEU", of_data=True)]
        yield Table([layouts.PLAIN, *self.rows()], columns, name="bleu", subtitle="final quality", appendix=True)

    def questions(self) -> base.Questions:
        text = "With equally many tokens removed, are subwords harder to restore?"
        yield self.compare_removals(text, RECALL.metric, "Recall")

    def figure(self) -> Figure:
        return Figure("Recall of the missing tokens by removal rate", self.plots(RECALL), appendix=True)

    def trends(self) -> base.Trends:
        return self.middle_trends(RECALL, PRECISION)
