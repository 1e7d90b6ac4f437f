"""Can the scores be trusted?"""

from dataclasses import replace

import numpy as np

from levtprobe.decode.condition import members
from levtprobe.decode.policy import BestLength
from levtprobe.decode.trace import Round
from levtprobe.probes import base
from levtprobe.probes.base import Column, Figure, Plot, Row, Table
from levtprobe.probes.common import layouts
from levtprobe.probes.common.oracles import gap_labels, oracle_delete
from levtprobe.text.alignment import align

BINS = 10
LONG_GAP = 5  # Gaps of this length and over are one class.

BIN_NAMES = [f"{index / BINS:.1f}-to-{(index + 1) / BINS:.1f}" for index in range(BINS)]
GAP_NAMES = [*map(str, range(LONG_GAP)), f"{LONG_GAP}-and-over"]
BIN_ROWS = [Row(f"deletion/bin-{name}", name.replace("-", " "), "By probability of deletion") for name in BIN_NAMES]
GAP_ROWS = [Row(f"gap/true-{name}", name.replace("-", " "), "By true length") for name in GAP_NAMES]
AUROC, OBSERVED = Column("auroc", "AUROC", 3, best="highest"), Column.percent("observed", "Oracle deletes")
_AFTER_ORACLE = "Gap lengths are predicted on the draft after the oracle's deletions."
PREDICTED = Column("predicted-length", "Predicted length", 2, explanation=_AFTER_ORACLE)


def _deletion(line: base.Line, played: Round) -> base.Observations:
    scores = played.delete_scores
    odds, p = (np.empty(0), np.empty(0)) if scores is None else (scores.log_odds, scores.probabilities)
    wrong, chosen = np.array(align(played.before, line.sentence.reference).delete, bool), odds > 0
    yield "deletion", "precision", (int((wrong & chosen).sum()), int(chosen.sum()))
    yield "deletion", "recall", ((wrong & chosen).sum(), wrong.sum())
    yield "deletion", "auroc", (0, 0, 0)  # A line without tokens still takes part in the resampling.
    for score, label in zip(odds.tolist(), wrong.tolist(), strict=True):
        yield "deletion", "auroc", (score, label, not label)
    yield "deletion", "brier", (np.square(p - wrong).sum(), len(p))
    yield "deletion", "deleted", (int(chosen.sum()), len(p))
    yield "deletion", "should-delete", (wrong.sum(), len(p))
    bins = np.linspace(0, 1, BINS + 1)[1:-1].searchsorted(p)
    columns = (np.bincount(bins, weights, BINS).tolist() for weights in (None, p, wrong))
    for row, count, confidence, observed in zip(BIN_ROWS, *columns, strict=True):
        condition = row.condition
        yield condition, "confidence", (confidence, count)
        yield condition, "observed", (observed, count)
        yield condition, "share", (count, len(p))


def _gaps(line: base.Line, played: Round) -> base.Observations:
    pairs = []
    if played.gap_scores is not None:
        predicted = BestLength()(line.sentence, played.kept, played.gap_scores)
        pairs = list(zip(gap_labels(played.kept, line.sentence.reference), predicted, strict=True))
    for size, condition in enumerate(row.condition for row in GAP_ROWS):
        own = [(true, length) for true, length in pairs if min(true, LONG_GAP) == size]
        yield condition, "true-length", (sum(true for true, _ in own), len(own))
        yield condition, "predicted-length", (sum(length for _, length in own), len(own))
        yield condition, "accuracy", (sum(true == length for true, length in own), len(own))
        yield condition, "share", (len(own), len(pairs))


class Calibration(base.Probe):
    name = "calibration"
    title = "Calibration"
    caption = (
        "The heads' scores on the model's own first draft are compared with an oracle, which deletes the tokens that "
        "do not align with the reference. The model deletes a token if its probability of deletion is above 0.5."
    )
    needs = ("removal",)
    reports_bleu = False
    reads = ()
    statistics = {"auroc": "auroc"}

    def notes(self, system: base.System) -> base.Notes:
        if "mask" in system.stages:
            yield "A CMLM has no deletion head. Its probability of deletion is 1 minus its confidence in the token."

    def conditions(self, system: base.System) -> base.Conditions:
        two_rounds = replace(system, decoding=replace(system.decoding, max_rounds=2, length_beam=1, stop_early=False))
        return {"draft": members(two_rounds.condition(at_round=2, delete=oracle_delete, capped=False))[0]}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        # This is round 2, or round 1 if round 2 only repeated it.
        played = traces["draft"].last
        yield from _deletion(line, played)
        if "placeholder" in played.steps:
            yield from _gaps(line, played)

    def tables(self) -> base.Tables:
        shares = [Column.percent("deleted", "Model deletes"), Column.percent("should-delete", "Oracle deletes")]
        columns = [layouts.PRECISION, layouts.RECALL, AUROC, Column("brier", "Brier score", 3, best="lowest"), *shares]
        yield Table([Row("deletion")], columns, "list", subtitle="deletion", appendix=True)
        yield Table(BIN_ROWS, [OBSERVED, Column.percent("share", "Tokens")], subtitle="deletion", appendix=True)
        columns = [PREDICTED, layouts.ACCURACY, Column.percent("share", "Gaps")]
        yield Table(GAP_ROWS, columns, name="gaps", subtitle="gap lengths", supplementary=True)

    def figure(self) -> Figure:
        confidence, true = Column.percent("confidence", "Mean probability"), Column("true-length", "True length")
        deletion = Plot(BIN_ROWS, OBSERVED, "Probability of deletion (%)", "Deletion", x_column=confidence)
        plots = [deletion, Plot(GAP_ROWS, PREDICTED, "True length", "Gaps", x_column=true)]
        return Figure(
            "Reliability of deletion, and gap lengths", plots, "A perfect model follows the diagonal.", appendix=True
        )

    def trends(self) -> base.Trends:
        return [(Row("deletion", "Deletion"), column) for column in (AUROC, layouts.PRECISION, layouts.RECALL)]
