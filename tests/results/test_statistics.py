from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from levtprobe.results import significance
from levtprobe.results.measurements import Measurements
from levtprobe.results.significance import (
    FEWEST_FOR_INTERVAL,
    FEWEST_FOR_TEST,
    Sample,
    assign_units,
    compare,
    estimate,
    intervals,
)
from levtprobe.results.statistics import STATISTICS, auroc


def rows(values, lines=None):
    return np.column_stack([np.arange(len(values)) if lines is None else lines, values, np.ones(len(values))])


def estimates(tables, seed=1, statistic="ratio"):
    return estimate([Sample(STATISTICS[statistic], table) for table in tables], seed)


def p_values(ours, theirs):
    return np.array([compare(a, b, seed).p_value for seed, (a, b) in enumerate(zip(ours, theirs, strict=True))], float)


def test_intervals_cover_a_known_mean_about_95_times_in_100():
    rng = np.random.default_rng(0)
    found = [e for seed in range(10) for e in estimates([rows(rng.poisson(3, 200)) for _ in range(200)], seed)]
    assert np.mean([e.low <= 3 <= e.high for e in found]) == pytest.approx(0.95, abs=0.015)


def test_the_paired_test_rejects_about_5_true_nulls_in_100_and_finds_a_small_shift():
    rng = np.random.default_rng(1)
    common = rng.normal(0, 10, (1000, 200))

    def test(shift):
        ours, theirs = (estimates(map(rows, common + rng.normal(s, 1, common.shape))) for s in (shift, 0))
        return np.mean(p_values(ours, theirs) < 0.05)

    assert test(0.0) == pytest.approx(0.05, abs=0.02)
    assert test(0.7) > 0.99


def test_rounding_never_breaks_a_tie_in_the_paired_test():
    rng = np.random.default_rng(6)
    for _ in range(20):
        lengths, change = rng.poisson(25, 2200).astype(float), (np.arange(2200) < 4).astype(float)
        ours, theirs, small, zero = estimates(map(rows, (lengths + change, lengths, change, 0 * change)))
        assert compare(ours, theirs, 1).p_value == compare(small, zero, 1).p_value


def test_approximate_randomisation_is_near_the_exact_test():
    rng = np.random.default_rng(7)
    for shift in (0.0, 0.4, 0.8):
        ours, theirs = rng.normal(shift, 1, 12), rng.normal(0, 1, 12)
        swapped = np.array(list(product((-1, 1), repeat=12))) @ (ours - theirs)
        exact = np.mean(np.abs(swapped) >= abs((ours - theirs).sum()) - 1e-9)
        assert compare(*estimates([rows(ours), rows(theirs)]), 1).p_value == pytest.approx(exact, abs=0.04)


def test_a_sentences_rows_stay_together(any_size_is_enough):
    values = np.random.default_rng(2).normal(size=50)
    once, five_times = estimates([rows(values), rows(values.repeat(5), np.arange(50).repeat(5))])
    assert five_times[:4] == pytest.approx(once[:4])


def test_each_domain_is_estimated_on_its_own_lines(any_size_is_enough):
    measured = Measurements({("c", "m"): rows([1.0, 10.0, 3.0, 20.0])}, {"m": "ratio"}, (), ["a", "b", "a", "b"])
    found = {domain: own for (_, domain, _), own in measured.estimates(1).items()}
    assert [(domain, e.value, e.n) for domain, e in found.items()] == [("all", 8.5, 4), ("a", 2.0, 2), ("b", 15.0, 2)]
    assert (found["a"].low, found["a"].high) == (1.0, 3.0)


def test_measurements_are_stored_exactly(tmp_path):
    tables = {("c", "count"): rows([1, 2, 3]), ("c", "share"): rows([0.1, 1 / 3], [5, 70_000_001])}
    Measurements(tables, {"count": "count", "share": "ratio"}).save(tmp_path / "m.npz")
    np.testing.assert_equal(Measurements.load(tmp_path / "m.npz").rows, tables)


def test_an_undefined_ratio_is_none_and_a_count_is_a_sum():
    table = np.array([[0, 2, 0], [1, 3, 0]], float)
    [ratio], [count] = estimates([table]), estimates([table], statistic="count")
    assert (ratio.value, ratio.low, ratio.high, count.value) == (None, None, None, 5)


def test_blocks_of_resamples_give_the_same_numbers(monkeypatch):
    table = rows(np.random.default_rng(3).normal(size=128))
    expected = estimates([table])[0].resamples
    monkeypatch.setattr(significance, "_WEIGHTS_AT_ONCE", 128 * 300)
    np.testing.assert_allclose(estimates([table])[0].resamples, expected, rtol=1e-6)


def test_percentiles_equal_numpys():
    values = np.random.default_rng(4).normal(size=(20, 1000))
    values[values > 1] = np.nan
    np.testing.assert_allclose(intervals(values), np.nanpercentile(values, [2.5, 97.5], axis=1))


def test_weighted_auroc_with_ties_equals_scikit_learns():
    rng = np.random.default_rng(5)
    sentences, labels = np.sort(rng.integers(20, size=300)), rng.random(300) < 0.3
    scores, weights = (rng.normal(size=300) + labels).round(1), rng.integers(0, 4, (5, 20)).astype(float)
    found = auroc(sentences, np.column_stack([scores, labels, ~labels]))(weights)
    assert found == pytest.approx([roc_auc_score(labels, scores, sample_weight=row[sentences]) for row in weights])


def test_only_the_sentences_that_contribute_count_towards_an_interval():
    enough, one_short = rows(np.arange(FEWEST_FOR_INTERVAL)), rows(np.arange(FEWEST_FOR_INTERVAL))
    one_short[0, 1:] = 0  # As in a bucket that holds none of this sentence's words.
    wide, without = estimates([enough, one_short])
    assert wide.low < wide.value < wide.high
    assert (without.value, without.low, without.high) == (FEWEST_FOR_INTERVAL / 2, None, None)


@pytest.mark.parametrize("size", [2, 5, 20, 200])
def test_two_equal_systems_are_marked_about_5_times_in_100_at_most(size):
    """Each sentence has two outputs of different quality, and a coin gives one to each system."""
    rng, trials = np.random.default_rng(size), 1000
    totals = np.maximum(rng.poisson(20, (trials, size, 1)) - np.arange(4), 1)
    outputs = [
        np.dstack([totals[..., :1], totals[..., :1], rng.binomial(totals, rng.random((trials, size, 1))), totals])
        for _ in range(2)
    ]
    tables = ([np.column_stack([np.arange(size), own]).astype(float) for own in output] for output in outputs)
    marked = np.mean(p_values(*(estimates(own, statistic="bleu") for own in tables)) < 0.05)
    assert marked == (pytest.approx(0.05, abs=0.015) if size >= FEWEST_FOR_TEST else 0)


def test_repeated_lines_give_the_interval_and_the_test_of_the_distinct_ones():
    values = np.random.default_rng(8).normal(size=(2, 150))
    units = assign_units([*range(150)] * 5)
    once = estimates(map(rows, values))
    repeated = estimate([Sample(STATISTICS["ratio"], rows(np.tile(row, 5)), units) for row in values], 1)
    assert repeated[0][:3] == pytest.approx(once[0][:3])
    assert compare(*repeated, 1) == pytest.approx(compare(*once, 1))
    assert repeated[0].n == 750
