"""What does each round buy?"""

from levtprobe.decode.trace import Round
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Figure, Plot, Row, Table
from levtprobe.probes.common import layouts, measures

SHOWN_ROUNDS = 20
ROUNDS = [
    Row(f"round-{n}", f"Round {n}", x=n, against=f"round-{n - 1}" if n > 1 else "") for n in range(1, SHOWN_ROUNDS + 1)
]
_ENDINGS = (
    "A sentence has settled if a round leaves it unchanged, and has cycled if it returns to an earlier state. "
    "Otherwise it hits the limit on rounds."
)
_PUT_BACK = "“Put back” is the share of deleted tokens that the same round inserts again in the same gap."
CHANGED, SETTLED = (
    Column.percent("changed", "Sentences changed"),
    Column.percent("settled", "Settled", explanation=_ENDINGS),
)


def put_back(played: Round) -> int:
    """How many of the tokens that a round deleted it then inserted into the very gap that they left."""
    if not any(played.deleted):
        return 0
    gone: list[list[int]] = [[]]
    for token, deleted in zip(played.before, played.deleted, strict=True):
        if deleted:
            gone[-1].append(token)
        else:
            gone.append([])
    return sum(map(measures.count_shared, played.inserted(), gone))


class Convergence(base.Probe):
    name = "convergence"
    title = "Convergence"
    caption = "Each round is measured by the state after it."
    needs = ("rounds",)
    reads = ()

    def notes(self, system: base.System) -> base.Notes:
        if "mask" in system.stages:
            yield (
                "A CMLM follows a schedule, so it does not settle, and its state after round n is not the output of "
                "n rounds. A masked token counts as deleted."
            )

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        trace = traces["default"]
        for number, row in enumerate(ROUNDS[: line.system.decoding.rounds], 1):
            hypothesis = trace.at(number, trace.stages[-1])
            yield from measures.bleu(line, row.condition, hypothesis)
            yield row.condition, "length", len(hypothesis)
            yield row.condition, "changed", trace.round(number).changed
        if "mask" not in trace.stages:
            settled = not trace.last.changed
            cycled = not settled and any(played.before == trace.last.after for played in trace.history)
            yield "final", "settled", settled
            yield "final", "cycled", cycled
            yield "final", "hit-limit", not (settled or cycled)
        if "removal" in line.system.offers:
            deleted = sum(sum(played.deleted) for played in trace.history)
            yield "final", "deleted-tokens", deleted
            yield "final", "put-back", (sum(map(put_back, trace.history)), deleted)

    def tables(self) -> base.Tables:
        endings = [SETTLED, Column.percent("cycled", "Cycled"), Column.percent("hit-limit", "Hit the limit")]
        put_back = Column.percent("put-back", "Put back", explanation=_PUT_BACK)
        deletions = [Column("deleted-tokens", "Tokens deleted per sentence", 2), put_back]
        yield Table(ROUNDS, [BLEU, layouts.LENGTH, CHANGED], appendix=True, baseline_name="the round before")
        yield Table([Row("final")], endings + deletions, "list")

    def figure(self) -> Figure:
        plots = [Plot(ROUNDS, column, "Round") for column in (BLEU, CHANGED)]
        return Figure("BLEU and changes by round", plots, appendix=True)

    def trends(self) -> base.Trends:
        return [(Row("final", "Sentences"), SETTLED)]
