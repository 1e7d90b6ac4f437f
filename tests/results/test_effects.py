import numpy as np
import pytest
from scipy import stats

from levtprobe.results.effects import Effect, decide_verdict
from levtprobe.results.seeds import mean_of_seeds
from levtprobe.results.significance import Sample, estimate
from levtprobe.results.statistics import STATISTICS


def estimate_ratio(numerators, denominators=1, first_line=0):
    lines = first_line + np.arange(len(numerators))
    rows = np.column_stack(np.broadcast_arrays(lines, numerators, denominators)).astype(float)
    return estimate([Sample(STATISTICS["ratio"], rows)], 1)[0]


@pytest.mark.parametrize("alpha", [0.05, 0.05 / 300])
def test_symmetric_differences_give_the_paired_t_interval(alpha):
    candidate, baseline = np.random.default_rng(0).normal(size=(2, 2000)).cumsum(0)
    expected = stats.ttest_rel(candidate, baseline).confidence_interval(1 - alpha)
    actual = Effect.between(estimate_ratio(candidate), estimate_ratio(baseline)).compute_interval(alpha)
    assert actual == pytest.approx(expected, abs=0.05 * (expected.high - expected.low))


@pytest.mark.parametrize("alpha", [0.05, 0.0005])
def test_seeds_that_disagree_give_the_exact_t_interval(alpha):
    values = [-1.0, -2.0, -4.0]
    mean = mean_of_seeds([estimate_ratio(np.full(100, value)) for value in values], "")
    expected = stats.ttest_1samp(values, 0).confidence_interval(1 - alpha)
    assert Effect.between(mean, 0.0).compute_interval(alpha) == pytest.approx(expected)


@pytest.mark.parametrize(("seed_count", "deviations"), [(2, (1, 1)), (3, (1, 1)), (3, (1, 0.05))])
def test_with_seeds_at_most_5_reports_in_100_have_a_false_finding(seed_count, deviations):
    rng = np.random.default_rng(0)
    failure_count = 0
    for _ in range(200):
        groups = [[rng.normal(0, deviation, seed_count) for deviation in deviations] for _ in range(20)]
        effects = [Effect(a.mean() - b.mean(), 0.0, unit_count=100, seed_values=(a, b)) for a, b in groups]
        failure_count += any(low > 0 or high < 0 for low, high in (e.compute_interval(0.05 / 20) for e in effects))
    assert failure_count <= 14  # The 90th percentile of a binomial count with a mean of 10.


@pytest.mark.parametrize("count", [0, 1, 10, 60, 119, 120])
def test_a_share_of_sentences_gets_clopper_and_pearsons_interval(count):
    expected = stats.binomtest(count, 120).proportion_ci(1 - 0.005)
    actual = Effect.between(estimate_ratio(np.arange(120) < count), 0.0).compute_interval(0.005)
    assert actual == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("alpha", [0.025, 0.0001])
def test_fewer_events_never_give_a_higher_upper_limit(alpha):
    shares = [estimate_ratio(np.arange(400) < count, 20) for count in (0, 1, 2, 5, 10, 40)]
    limits = [Effect.between(share, 0.01).compute_interval(alpha)[1] for share in shares]
    assert limits == sorted(limits)


@pytest.mark.parametrize(
    ("draw_values", "truth"),
    [(lambda rng: rng.lognormal(0, 1, 100), np.exp(0.5)), (lambda rng: 3.0 * (rng.random(100) < 0.03), 0.09)],
    ids=["skewed", "rare"],
)
def test_intervals_cover_a_skewed_or_rare_statistic(draw_values, truth):
    rng = np.random.default_rng(1)
    rows = [np.column_stack([np.arange(100), draw_values(rng), np.full(100, 3)]) for _ in range(1000)]
    estimates = estimate([Sample(STATISTICS["ratio"], table) for table in rows], 1)
    intervals = [Effect.between(value, truth / 3).compute_interval(0.025) for value in estimates]
    assert np.mean([low <= 0 <= high for low, high in intervals]) >= 0.965  # 0.975, less two standard errors.


def test_few_or_different_sentences_give_no_interval():
    assert Effect.between(estimate_ratio(np.ones(99)), 0.5).compute_interval(0.05) is None
    assert Effect.between(estimate_ratio(np.ones(100)), estimate_ratio(np.ones(100), first_line=1)) is None


@pytest.mark.parametrize(
    ("interval", "margin", "expected"),
    [
        ((0.6, 2), 0.5, "holds"),
        ((0.1, 2), 0.5, "inconclusive"),
        ((0.1, 0.4), 0.5, "does not hold"),
        ((-2, -1), 0, "does not hold"),
        ((0, 0), 0, "does not hold"),
        ((-0.1, 2), 0, "inconclusive"),
    ],
)
def test_verdicts(interval, margin, expected):
    assert decide_verdict(interval, "above", margin) == expected
    assert decide_verdict((-interval[1], -interval[0]), "below", margin) == expected


def test_a_wider_interval_gives_the_same_verdict_or_none():
    rng = np.random.default_rng(2)
    for wide_low, low, high, wide_high in np.sort(rng.normal(size=(500, 4))):
        narrow = decide_verdict((low, high), "above", 0.5)
        assert decide_verdict((wide_low, wide_high), "above", 0.5) in (narrow, "inconclusive")
