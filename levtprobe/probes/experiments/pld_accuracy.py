"""The placeholder head, on references with tokens removed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from levtprobe.decode.policy import BestLength, NoInsertion
from levtprobe.probes import base
from levtprobe.probes.base import Column, Figure, Table
from levtprobe.probes.common import layouts
from levtprobe.probes.common.oracles import gap_labels
from levtprobe.probes.common.removals import RemovalProbe, one_insertion

_ALL_GAPS = "Accuracy is the share of gaps that get the true length."
_OPEN_GAPS = "Non-zero accuracy is the share of the gaps that lack a token and get the true length."
ACCURACY = replace(layouts.ACCURACY, explanation=_ALL_GAPS)
NON_ZERO = Column.percent("accuracy-nonzero", "Non-zero accuracy", best="highest", explanation=_OPEN_GAPS)


def gap_counts(predicted: Sequence[int], labels: Sequence[int]) -> Iterator[tuple[str, tuple[int, int]]]:
    right = [label for length, label in zip(predicted, labels, strict=True) if length == label]
    yield "accuracy", (len(right), len(labels))
    yield "accuracy-nonzero", (len(right) - right.count(0), len(labels) - labels.count(0))
    yield "accuracy-always-zero", (labels.count(0), len(labels))
    yield "signed-error", (sum(predicted) - sum(labels), len(labels))


class PldAccuracy(RemovalProbe):
    name = "pld-accuracy"
    title = "Placeholder accuracy"
    caption = "Tokens of one kind are removed from the reference, and the model predicts each gap's length."
    uses_decoding = reports_bleu = False

    def conditions(self, system: base.System) -> base.Conditions:
        return {origin: one_insertion(system.start(origin), NoInsertion()) for origin in self.origins(system)}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for condition, trace in traces.items():
            if (scores := trace.round(1).gap_scores) is not None:  # A blank source is not decoded.
                predicted = BestLength()(line.sentence, trace.start, scores)
                for metric, pair in gap_counts(predicted, gap_labels(trace.start, line.sentence.reference)):
                    yield condition, metric, pair
                yield condition, "removed", (len(line.reference) - len(trace.start), len(line.reference))

    def tables(self) -> base.Tables:
        damage = [
            Column.percent(metric, label, of_data=True, explanation=f"“{label}” is {text}.")
            for metric, label, text in (
                ("removed", "Removed", "the share of tokens that were really removed"),
                ("accuracy-always-zero", "Always zero", "the accuracy of never inserting"),
            )
        ]
        yield Table(self.rows(), [*damage, ACCURACY, NON_ZERO])
        error = Column("signed-error", "Signed error", 3, best="nearest-0", explanation="The error is per gap.")
        yield Table(self.rows(), [error], name="error", subtitle="signed error", supplementary=True)

    def questions(self) -> base.Questions:
        text = "With equally many tokens removed, is a non-empty gap's length harder to predict for subwords?"
        yield self.compare_removals(text, NON_ZERO.metric, "Accuracy")

    def figure(self) -> Figure:
        plots = self.plots(ACCURACY) + self.plots(NON_ZERO)
        return Figure("Placeholder accuracy by removal rate", plots, appendix=True)

    def trends(self) -> base.Trends:
        return self.middle_trends(ACCURACY, NON_ZERO)
