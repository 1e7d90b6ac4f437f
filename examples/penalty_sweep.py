"""A probe as a plugin: how do BLEU and length change with the penalty on inserting nothing?

levtprobe probe penalty-sweep --plugin examples/penalty_sweep.py --penalties 0,1,2,3
"""

from dataclasses import dataclass

import levtprobe
from levtprobe import BLEU, BestLength, Claim, Column, Figure, Plot, Row, Table

LENGTH_RATIO = Column("length-ratio", "Length ratio", digits=3)


@dataclass(frozen=True)
class PenaltySweep(levtprobe.Probe):
    penalties: tuple[float, ...] = levtprobe.option((0.0, 1.0, 2.0, 3.0, 4.0), "The penalties to try, as in 0,1,2.")

    name = "penalty-sweep"
    title = "The penalty on inserting nothing"
    caption = "The penalty is subtracted from the log-probability of length 0 in every gap."

    def conditions(self, system):
        return {penalty: system.condition(insert=BestLength(penalty)) for penalty in self.penalties}

    def measure(self, line, traces):
        for penalty, trace in traces.items():
            yield penalty, "bleu", line.bleu(trace.output)
            yield penalty, "length-ratio", (len(trace.output), len(line.reference))

    def rows(self):
        lowest = min(self.penalties)
        return [Row(penalty, f"Penalty {penalty:g}", x=penalty, against=lowest) for penalty in self.penalties]

    def tables(self):
        yield Table(self.rows(), [BLEU, LENGTH_RATIO], compares="rows")

    def claims(self):
        lowest, *higher = sorted(self.rows(), key=lambda row: row.x)
        yield Claim("A higher penalty improves the output.", higher, BLEU, against=lowest.condition, margin=0.5)

    def figure(self):
        return Figure("Quality by penalty", [Plot(self.rows(), column, "Penalty") for column in (BLEU, LENGTH_RATIO)])
