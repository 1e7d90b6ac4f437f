"""The plugin whose result is in study/. It uses only what the documentation of that release shows."""

import levtprobe
from levtprobe import BLEU, Claim, Row, Table


class OneRound(levtprobe.Probe):
    name = "one-round"

    def conditions(self, system):
        return {"default": system.condition(), "one": levtprobe.Condition(max_rounds=1)}

    def measure(self, line, traces):
        for condition, trace in traces.items():
            yield condition, "bleu", line.bleu(trace.output)

    def tables(self):
        yield Table([Row("default", "Plain"), Row("one", "One round", against="default")], [BLEU])

    def claims(self):
        yield Claim("One round scores lower.", [Row("one")], BLEU, against="default", direction="below", margin=0.5)
