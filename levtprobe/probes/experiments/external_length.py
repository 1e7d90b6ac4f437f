"""A first length that comes from outside the model."""

from dataclasses import replace

from levtprobe.decode.decoding import external_length
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Row
from levtprobe.probes.common import layouts, measures
from levtprobe.probes.common.oracles import OracleLength
from levtprobe.text.lengths import PAPER_FIT, LengthFit

_LABELS = {"source": "Source's length", "ratio": "Ratio", "regression": "Regression"}
RULES = [Row(rule, label, against="default") for rule, label in _LABELS.items()]
ORACLE = Row("reference", "Reference's length", against="default", oracle=True)


class ExternalLength(base.Probe):
    name = "external-length"
    title = "External first lengths"
    caption = (
        "Round 1's length is the source's, the source's times a ratio, a linear regression on the source's, or the "
        "reference's."
    )
    needs = ("first-length",)
    from_matches = False
    reads = ("lexicon", "fit", "metrics")

    @staticmethod
    def _fit(system: base.System) -> tuple[LengthFit, str]:
        if system.fit is not None:
            return system.fit, "fitted on the model's training set"
        if system.data.fit is not None:
            return system.data.fit, "fitted on --fit-src and --fit-ref"
        return PAPER_FIT, "the paper's, from its own corpus"

    def notes(self, system: base.System) -> base.Notes:
        fit, origin = self._fit(system)
        yield f"The length rules ({fit.describe()}) are {origin}."
        yield from measures.lexicon_notes(system)

    def conditions(self, system: base.System) -> base.Conditions:
        rules = {name: external_length(name, self._fit(system)[0]) for name in _LABELS}
        return {"default": system.condition()} | {
            name: system.condition(at_round=1, insert=rule, capped=False)
            for name, rule in (*rules.items(), ("reference", OracleLength()))
        }

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for condition, trace in traces.items():
            yield from measures.outcome(line, condition, trace)
            error = len(trace.at(1, "length" if "length" in trace.stages else "placeholder")) - len(line.reference)
            yield condition, "length-error", abs(error)
            yield condition, "signed-length-error", error
        yield from measures.reference_outcome(line, "reference-text")

    def tables(self) -> base.Tables:
        rows = [layouts.PLAIN, *RULES, ORACLE, Row("reference-text", "Reference", of_data=True)]
        text = "The length errors are those of round 1's length against the reference's, in tokens."
        return layouts.outcome_tables(rows, *(replace(own, explanation=text) for own in layouts.LENGTH_ERRORS))

    def questions(self) -> base.Questions:
        for row in (RULES[-1], ORACLE):
            yield layouts.ask_bleu_change("Does an external first length help?", row.condition, row.label)

    def trends(self) -> base.Trends:
        return [(row, BLEU) for row in (RULES[-1], ORACLE)]
