"""Effects, with intervals at the small error rates that many tests need, and the verdicts that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from levtprobe.metrics.formulas import Values
from levtprobe.results.significance import (
    RESAMPLES,
    Estimate,
    compute_seed_margin,
    seed_groups,
    subtract_bounds,
    widen_interval,
)
from levtprobe.results.statistics import UNBOUNDED, UNIT_INTERVAL, Interval, OfTotals, sentence_totals

Verdict = Literal["holds", "does not hold", "inconclusive"]


@dataclass(frozen=True)
class Effect:
    """A value minus another value or a number. With too few sentences for an interval, it has no standard error."""

    value: float
    standard_error: float | None = None  # From the choice of sentences.
    skewness: float = 0.0  # Of the value's sampling distribution.
    unit_count: int = 0
    seed_values: Sequence[Values] = ()
    bounds: Interval = UNBOUNDED
    is_share: bool = False  # A share minus a number, so `bounds` spans 1.

    @classmethod
    def between(cls, candidate: Estimate, baseline: Estimate | float) -> "Effect | None":
        """None if a value is undefined, or if the two rest on different sentences."""
        is_paired = isinstance(baseline, Estimate)
        if not isinstance(baseline, Estimate):
            baseline = candidate._replace(
                value=baseline, resamples=np.zeros(1, np.float32), samples=(), by_seed=None, bounds=(baseline, baseline)
            )
        if candidate.value is None or baseline.value is None or candidate.lines != baseline.lines:
            return None
        value = candidate.value - baseline.value
        if candidate.resamples is None or baseline.resamples is None or candidate.unit_count != baseline.unit_count:
            return cls(value)
        influences = _compute_influences(candidate) - _compute_influences(baseline)
        square_sum = float(np.sum(influences**2))
        return cls(
            value,
            standard_error=float(np.nanstd(candidate.resamples.astype(np.float64) - baseline.resamples)),
            skewness=float(np.sum(influences**3)) / square_sum**1.5 if square_sum else 0.0,
            unit_count=int(candidate.samples[0].contributes.sum()) if candidate.samples else candidate.n,
            seed_values=seed_groups(candidate, baseline),
            bounds=subtract_bounds(candidate.bounds, baseline.bounds),
            is_share=not is_paired and candidate.bounds == UNIT_INTERVAL,
        )

    @property
    def is_exactly_zero(self) -> bool:
        """Whether the two values are equal in every resample and for every seed."""
        return self.value == self.standard_error == 0 and not self.is_share and not any(map(np.ptp, self.seed_values))

    def compute_interval(self, alpha: float) -> Interval | None:
        """Return the interval at level 1 - `alpha`. It uses moments, as 1,000 resamples do not reach such tails."""
        if self.standard_error is None:
            return None
        if self.is_share:
            share = self.value - self.bounds[0]
            low = self.bounds[1] - _compute_share_limit(1 - share, self.standard_error, self.unit_count, alpha / 2)
            high = self.bounds[0] + _compute_share_limit(share, self.standard_error, self.unit_count, alpha / 2)
        else:
            # A rare event may not have occurred at all, so allow for one unseen unit at the end of a finite range.
            span = (self.bounds[1] - self.bounds[0]) / 2
            error = max(self.standard_error, span / (self.unit_count + 1) if math.isfinite(span) else 0)
            low = self.value - error * _compute_multiplier(-self.skewness, self.unit_count, alpha / 2)
            high = self.value + error * _compute_multiplier(self.skewness, self.unit_count, alpha / 2)
        return widen_interval(self.value, (low, high), compute_seed_margin(self.seed_values, alpha), self.bounds)


def _compute_influences(estimate: Estimate) -> Values:
    """Return how much each unit raises the value (the jackknife), or zeros if it is not a function of totals.

    The skewness of 1,000 resamples would be mostly noise.
    """
    influences = np.zeros(1)
    for sample in estimate.samples:
        if isinstance(sample.statistic, OfTotals):
            totals = sentence_totals(sample.unit_indices, sample.numbers)
            values = sample.statistic.formula(totals.sum(0) - totals)
            influences = influences + np.nan_to_num(np.nanmean(values) - values) / len(estimate.samples)
    return influences


def _compute_multiplier(skewness: float, unit_count: int, tail: float) -> float:
    """Return how many standard errors the upper limit lies above the value.

    That is Student's t, plus the Cornish-Fisher term for a studentised mean if the long tail is on that side.
    The term is doubled, because the samples that miss a long tail are also those that understate its skewness.
    """
    from scipy.special import stdtrit

    degrees_of_freedom = max(1, unit_count - 1)
    # The standard error is itself an estimate, from so many units and so many resamples.
    quantile = -float(stdtrit(1 / (1 / degrees_of_freedom + 1 / RESAMPLES), tail))
    return math.sqrt(unit_count / degrees_of_freedom) * (quantile + max(0, skewness) * (2 * quantile**2 + 1) / 3)


def _compute_share_limit(share: float, standard_error: float, unit_count: int, tail: float) -> float:
    """Return the upper limit of a share, allowing for one unseen unit in which the event always occurs.

    It is a quantile of the beta distribution with the resulting mean and variance. If each unit is 0 or 1, that is
    Clopper and Pearson's limit. It is never closer to `share` than the limit for an event that was not observed.
    """
    from scipy.special import betaincinv

    if share >= 1:
        return 1.0
    mean = (unit_count * share + 1) / (unit_count + 1)
    unit_variance = unit_count * standard_error**2 + (1 - share) ** 2 / (unit_count + 1)
    variance = unit_count * unit_variance / (unit_count + 1) / (unit_count + 2)
    concentration = max(1.0, mean * (1 - mean) / variance - 1)
    limit = float(betaincinv(mean * concentration, (1 - mean) * concentration, 1 - tail))
    return max(limit, share + (1 - share) * (1 - tail ** (1 / unit_count)))


def decide_verdict(interval: Interval | None, direction: Literal["above", "below"], margin: float = 0.0) -> Verdict:
    """Whether an effect exceeds `margin` in `direction`. A wider interval can only make that inconclusive."""
    if interval is None:
        return "inconclusive"
    low, high = interval if direction == "above" else (-interval[1], -interval[0])
    if low > margin:
        return "holds"
    return "does not hold" if high <= margin else "inconclusive"
