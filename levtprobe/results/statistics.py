"""Statistics: how the numbers of many sentences become one value.

Each takes a weight for every sentence, so the same code gives the value itself, its resamples and its permutations.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from levtprobe.metrics import formulas
from levtprobe.metrics.formulas import Values

Index = NDArray[np.int64]
Interval = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
UNIT_INTERVAL = (0.0, 1.0)
# From each row's sentence (counted from 0) and the rows of numbers to a function of (resamples, sentences) weights.
Statistic = Callable[[Index, Values], Callable[[Values], Values]]


@dataclass(frozen=True)
class OfTotals:
    """A statistic that depends only on the column totals. `formula` maps (resamples, columns) to (resamples,)."""

    formula: Callable[[Values], Values]
    bounds: Interval | None = None  # The range of its values. None: it depends on what was measured.

    def __call__(self, sentences: Index, numbers: Values) -> Callable[[Values], Values]:
        return lambda weights: self.formula(weights @ sentence_totals(sentences, numbers))


def sentence_totals(sentences: Index, numbers: Values) -> Values:
    """One row for each sentence, which is the sum of its rows."""
    if len(sentences) == sentences[-1] + 1:
        return numbers
    return np.add.reduceat(numbers, np.flatnonzero(np.diff(sentences, prepend=-1)))


def divide(numerator: Values, denominator: Values) -> Values:
    return np.divide(numerator, denominator, out=np.full_like(numerator, np.nan), where=denominator != 0)


def auroc(sentences: Index, numbers: Values) -> Callable[[Values], Values]:
    """Rows are (score, is positive, is negative). The chance that a positive outscores a negative; ties count half."""
    order = numbers[:, 0].argsort()
    scores, positive, negative = numbers[order].T
    positives, negatives = sentences[order][positive > 0], sentences[order][negative > 0]
    below, up_to = (scores[negative > 0].searchsorted(scores[positive > 0], side) for side in ("left", "right"))  # type: ignore[call-overload]

    def one(weights: Values) -> float:
        passed = np.concatenate([[0.0], weights[negatives].cumsum()])
        pairs = weights[positives].sum() * passed[-1]
        return float(weights[positives] @ (passed[below] + passed[up_to]) / 2 / pairs) if pairs else np.nan

    return lambda weights: np.array([one(row) for row in weights])


# Results store these names, so none of them may change its meaning.
STATISTICS: dict[str, Statistic] = {
    "ratio": OfTotals(lambda totals: divide(totals[:, 0], totals[:, 1])),
    "count": OfTotals(lambda totals: totals[:, 0]),
    "auroc": auroc,
    "bleu": OfTotals(formulas.bleu, (0, 100)),
    "unsmoothed-bleu": OfTotals(formulas.unsmoothed_bleu, (0, 100)),
    "chrf": OfTotals(formulas.chrf, (0, 100)),
    "ter": OfTotals(formulas.ter, (0, math.inf)),
}


def compute_bounds(statistic: Statistic, numbers: Values) -> Interval:
    """Return the range of the statistic's values. A ratio whose numerators never exceed its denominators is a share."""
    if not isinstance(statistic, OfTotals):
        return UNIT_INTERVAL
    if statistic.bounds is not None:
        return statistic.bounds
    if (numbers < 0).any():
        return UNBOUNDED
    is_share = statistic is STATISTICS["ratio"] and (numbers[:, 0] <= numbers[:, 1]).all()
    return UNIT_INTERVAL if is_share else (0, math.inf)
