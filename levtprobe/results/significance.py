"""Estimates with their bootstrap intervals, and paired tests between two estimates. NaN stands for undefined."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levtprobe.metrics.formulas import Values
from levtprobe.results.statistics import UNBOUNDED, Interval, OfTotals, Statistic, compute_bounds, sentence_totals

RESAMPLES = 1000
SIGNIFICANCE = 0.05
FEWEST_FOR_INTERVAL = 100  # With fewer sentences, bootstrap intervals are too narrow. See benchmarks/sample_size.py.
FEWEST_FOR_TEST = 10  # With fewer, hardly any difference could be significant.

_WEIGHTS_AT_ONCE = 2**22


def assign_units(sources: Sequence[Hashable]) -> list[int] | None:
    """Return the first line with each line's source, or None if no source is repeated.

    A decoder gives such lines the same output, so they are one sampling unit and not independent evidence.
    """
    first_lines: dict[Hashable, int] = {}
    units = [first_lines.setdefault(source, line) for line, source in enumerate(sources)]
    return units if len(first_lines) < len(sources) else None


class Sample:
    """The sentences behind one value. Each of `rows` holds a line number and then numbers.

    `units` is from `assign_units`. Resampling and swapping keep the rows of a unit together.
    """

    def __init__(self, statistic: Statistic, rows: Values, units: ArrayLike | None = None) -> None:
        self.statistic = statistic
        self.lines = rows[np.diff(rows[:, 0], prepend=-1) != 0, 0]
        row_units = rows[:, 0]
        if units is not None:
            row_units = np.asarray(units)[row_units.astype(np.int64)]
            rows = rows[row_units.argsort(kind="stable")]
            row_units = np.sort(row_units)
        self.unit_indices = (np.diff(row_units, prepend=-1) != 0).cumsum() - 1
        self.numbers = rows[:, 1:]
        # A unit whose rows are all zero, such as 0 out of 0, does not contribute to the value.
        self.contributes = np.bincount(self.unit_indices, self.numbers.any(1)) > 0

    @property
    def unit_count(self) -> int:
        return len(self.contributes)


class Estimate(NamedTuple):
    value: float | None
    low: float | None
    high: float | None
    n: int  # The number of sentences.
    lines: str  # A hash of their line numbers. Two estimates can be compared only if it is the same.
    resamples: NDArray[np.float32] | None = None  # They are there whenever the interval is.
    samples: tuple[Sample, ...] = ()  # One for each seed. Results of format 1 have none.
    seeds: int = 1  # With several, the value is their mean, and the resamples are their mean's.
    by_seed: Values | None = None  # Each seed's value.
    models: str = ""  # A hash of the seeds' fingerprints. Two estimates with the same one are paired by seed too.
    bounds: Interval = UNBOUNDED  # The range of the metric.

    @property
    def unit_count(self) -> int:
        """The number of units that were resampled. Results before format 3 take each line for a unit."""
        return self.samples[0].unit_count if self.samples else self.n


class Difference(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def has_interval(sentences: int) -> bool:
    return sentences >= FEWEST_FOR_INTERVAL


def estimate(samples: Sequence[Sample], seed: int) -> list[Estimate]:
    """The resamples depend only on the seed and the number of units, so those of two systems are paired."""
    by_size = defaultdict(list)
    for place, sample in enumerate(samples):
        if has_interval(int(sample.contributes.sum())):
            by_size[sample.unit_count].append(place)
    resampled: dict[int, tuple[float, float, NDArray[np.float32]]] = {}
    for size, places in by_size.items():
        values = _evaluate([samples[place] for place in places], _bootstrap_weights(size, seed))
        resampled |= zip(places, zip(*intervals(values), values.astype(np.float32), strict=True), strict=True)
    estimates = []
    for place, sample in enumerate(samples):
        value = sample.statistic(sample.unit_indices, sample.numbers)(np.ones((1, sample.unit_count)))[0]
        low, high, resamples = resampled.get(place, (math.nan, math.nan, None))
        estimates.append(
            Estimate(
                _defined(value),
                _defined(low),
                _defined(high),
                n=len(sample.lines),
                lines=hashlib.sha256(sample.lines.data).hexdigest()[:8],
                resamples=resamples,
                samples=(sample,),
                bounds=compute_bounds(sample.statistic, sample.numbers),
            )
        )
    return estimates


def _evaluate(samples: Sequence[Sample], blocks: Iterator[Values]) -> Values:
    """(samples, resamples) values. All the totals come from one matrix product, which is much faster than many."""
    totals = [
        sentence_totals(s.unit_indices, s.numbers) if isinstance(s.statistic, OfTotals) else None for s in samples
    ]
    joined = np.hstack([np.empty((samples[0].unit_count, 0)), *(own for own in totals if own is not None)])
    ends = np.cumsum([0 if own is None else own.shape[1] for own in totals])
    columns = []
    for weights in blocks:
        block = []
        for sample, summed in zip(samples, np.split(weights @ joined, ends[:-1], axis=1), strict=True):
            if isinstance(sample.statistic, OfTotals):
                block.append(sample.statistic.formula(summed))
            else:
                block.append(sample.statistic(sample.unit_indices, sample.numbers)(weights))
        columns.append(block)
    return np.hstack(columns)


def _block_sizes(sentences: int) -> Iterator[int]:
    step = max(1, _WEIGHTS_AT_ONCE // sentences)
    return (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))


def _bootstrap_weights(sentences: int, seed: int) -> Iterator[Values]:
    """How often each resample draws each sentence, a block of resamples at a time."""
    rng = np.random.default_rng([seed, sentences])
    for rows in _block_sizes(sentences):
        draws = rng.integers(sentences, size=(rows, sentences)) + np.arange(rows)[:, None] * sentences
        yield np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)


def intervals(resamples: Values) -> tuple[Values, Values]:
    """The 2.5th and 97.5th percentiles of each row's defined values. This is `np.nanpercentile` without its loop."""
    ordered = np.sort(resamples, axis=1)  # NaN sorts last.
    last = np.maximum(np.isfinite(ordered).sum(1) - 1, 0)
    rows = np.arange(len(ordered))

    def percentile(share: float) -> Values:
        place = share * last
        below, above = ordered[rows, np.floor(place).astype(int)], ordered[rows, np.ceil(place).astype(int)]
        return below + (above - below) * (place % 1)

    return percentile(0.025), percentile(0.975)


def seed_groups(*estimates: Estimate) -> list[Values]:
    """The seeds' values behind one estimate, or behind the difference of two. The same models are paired by seed."""
    groups = [own.by_seed for own in estimates if own.by_seed is not None]
    return [groups[0] - groups[1]] if len(groups) == 2 and estimates[0].models == estimates[1].models else groups


def compute_seed_margin(groups: Sequence[Values], alpha: float) -> float:
    """Return the half-width, at level 1 - `alpha`, of the error in a sum of the means of `groups`.

    Each group keeps its own degrees of freedom (Banerjee, 1961). Welch's pooled ones undercover with few seeds.
    """
    return float(_compute_seed_margins(groups, (alpha,))[0])


def _compute_seed_margins(groups: Sequence[Values], alphas: tuple[float, ...]) -> Values:
    squares = [values.var(ddof=1) / len(values) * _get_t_quantiles(len(values) - 1, alphas) ** 2 for values in groups]
    return np.sqrt(np.sum([np.zeros(len(alphas)), *squares], axis=0))


@lru_cache(256)
def _get_t_quantiles(degrees_of_freedom: int, alphas: tuple[float, ...]) -> Values:
    from scipy.special import stdtrit

    quantiles: Values = -stdtrit(degrees_of_freedom, np.array(alphas) / 2)
    return quantiles


def widen_interval(value: float, interval: Interval, margin: float, bounds: Interval) -> Interval:
    """Add an independent error with the half-width `margin` to each side of `interval`, and clip it to `bounds`."""
    low, high = interval
    if margin:
        low = value - math.hypot(value - low, margin)
        high = value + math.hypot(high - value, margin)
    return max(low, bounds[0]), min(high, bounds[1])


def subtract_bounds(first: Interval, second: Interval) -> Interval:
    return first[0] - second[1], first[1] - second[0]


def compare(candidate: Estimate, baseline: Estimate, seed: int) -> Difference | None:
    """The paired bootstrap if both estimates have intervals, and otherwise approximate randomisation.

    Returns None if a value is undefined, or if the two rest on different sentences.
    """
    if candidate.value is None or baseline.value is None or candidate.lines != baseline.lines:
        return None
    observed = candidate.value - baseline.value
    groups = seed_groups(candidate, baseline)
    if candidate.unit_count != baseline.unit_count:
        return Difference(observed)
    if candidate.resamples is not None and baseline.resamples is not None:
        bounds = subtract_bounds(candidate.bounds, baseline.bounds)
        return paired_bootstrap(observed, candidate.resamples, baseline.resamples, groups, bounds)
    samples = (*candidate.samples, *baseline.samples)
    if not candidate.samples or not baseline.samples or len({sample.numbers.shape[1] for sample in samples}) > 1:
        return Difference(observed)
    if np.any([sample.contributes for sample in samples], axis=0).sum() < FEWEST_FOR_TEST:
        return Difference(observed)
    return Difference(observed, p_value=randomization_test(candidate.samples, baseline.samples, seed, groups))


def paired_bootstrap(
    observed: float,
    candidate: NDArray[np.float32],
    baseline: NDArray[np.float32],
    groups: Sequence[Values] = (),
    bounds: Interval = UNBOUNDED,
) -> Difference:
    """The two-sided p-value is how often a resampled difference is as far from the observed one as that is from 0."""
    differences = candidate.astype(np.float64) - baseline
    # Counts often tie exactly, and rounding the resamples to float32 must not break such a tie.
    rounding = np.finfo(np.float32).eps * (np.abs(candidate) + np.abs(baseline)).astype(np.float64)
    [low], [high] = intervals(differences[None])
    low, high = widen_interval(observed, (low, high), compute_seed_margin(groups, SIGNIFICANCE), bounds)
    p_value = _compute_p_value(np.abs(differences - observed) + rounding, abs(observed), groups)
    return Difference(observed, _defined(low), _defined(high), p_value)


def randomization_test(
    candidate: Sequence[Sample], baseline: Sequence[Sample], seed: int, groups: Sequence[Values] = ()
) -> float:
    """How often swapping the two sides of random units gives a difference as large as the observed one.

    Each side has a sample for each of its seeds, and the difference is the mean over all pairs.
    """
    size = candidate[0].unit_count
    rng = np.random.default_rng([seed, size])
    pools = [
        a.statistic(np.concatenate([a.unit_indices, b.unit_indices + size]), np.vstack([a.numbers, b.numbers]))
        for a, b in product(candidate, baseline)
    ]

    def compute_differences(swaps: Values) -> Values:
        first = np.hstack([1 - swaps, swaps])
        second = np.hstack([swaps, 1 - swaps])
        return np.mean([pooled(first) - pooled(second) for pooled in pools], axis=0)

    blocks = [compute_differences(rng.integers(2, size=(rows, size)).astype(np.float64)) for rows in _block_sizes(size)]
    observed = abs(compute_differences(np.zeros((1, size)))[0])
    return _compute_p_value(np.abs(np.concatenate(blocks)), observed - 1e-9, groups)


def _compute_p_value(distances: Values, observed: float, groups: Sequence[Values]) -> float:
    """With seeds, each quantile of `distances` gains the seeds' margin at the same level, as an interval does."""
    distances = distances[np.isfinite(distances)]
    if groups:
        alphas = tuple((np.arange(len(distances), 0, -1) / (len(distances) + 1)).tolist())
        distances = np.hypot(np.sort(distances), _compute_seed_margins(groups, alphas))
    return float(((distances >= observed).sum() + 1) / (len(distances) + 1))


def _defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
