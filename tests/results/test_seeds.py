"""Intervals and tests over seeds and sentences, on planted numbers."""

import numpy as np
import pytest
from scipy import stats

from levtprobe.results.measurements import Measurements
from levtprobe.results.seeds import SeedMeasurements
from levtprobe.results.significance import compare


def estimate(table, models="0", condition="c"):
    """The estimate for (seeds, sentences) scores."""
    lines = np.arange(table.shape[1])
    members = [
        Measurements({(condition, "m"): np.column_stack([lines, own, lines * 0 + 1])}, {"m": "ratio"}) for own in table
    ]
    numbers = SeedMeasurements(members, models) if len(members) > 1 else members[0]
    return numbers.estimates(1)[condition, "all", "m"]


@pytest.mark.parametrize("values", [[40.0, 41.0], [10.0, 11, 13, 14, 12.5]])
def test_without_noise_between_sentences_the_interval_and_the_test_are_students(values):
    actual = estimate(np.array(values)[:, None].repeat(100, 1))
    expected = stats.ttest_1samp(values, 10.5)
    assert (actual.low, actual.high) == pytest.approx(expected.confidence_interval())
    baseline = estimate(np.full((1, 100), 10.5))
    assert compare(actual, baseline, 1).p_value == pytest.approx(expected.pvalue, abs=0.002)


def test_an_interval_stays_in_the_metrics_range():
    """Two seeds score 100 and 50 BLEU on every sentence, so their t interval would be 75 plus and minus 318."""
    tables = [[[line, 16, 16, *[matches] * 4, *[16] * 4] for line in range(100)] for matches in (16, 8)]
    members = [Measurements({("c", "bleu"): np.array(table, float)}, {"bleu": "bleu"}) for table in tables]
    mean, single = (numbers.estimates(1)["c", "all", "bleu"] for numbers in (SeedMeasurements(members, ""), members[0]))
    assert (mean.value, mean.low, mean.high) == pytest.approx((75, 0, 100))
    assert compare(mean, single, 1)[:3] == pytest.approx((-25, -100, 100))
    share = estimate(np.array([[0.9], [0.5]]).repeat(100, 1))
    assert (share.low, share.high) == (0, 1)


def test_identical_seeds_give_one_seeds_interval():
    scores = np.random.default_rng(0).normal(size=(1, 200))
    one, three = estimate(scores), estimate(scores.repeat(3, 0))
    assert (three.value, three.low, three.high) == pytest.approx((one.value, one.low, one.high))


@pytest.mark.parametrize("sentences", [40, 400])
def test_luck_of_the_seed_is_not_marked_and_a_real_gain_is(sentences):
    rng = np.random.default_rng(1)

    def system(gain):
        return shared + gain + rng.normal(0, 0.3, (4, 1)) + rng.normal(0, 0.3, (4, sentences))

    first_seeds, all_seeds, gains = [], [], []
    for trial in range(40):
        shared = rng.normal(5, 2, sentences)
        ours, theirs, better = system(0), system(0), system(1.5)
        first_seeds.append(compare(estimate(ours[:1]), estimate(theirs[:1]), 1).p_value < 0.05)
        baseline = estimate(theirs, f"a{trial}")
        all_seeds.append(compare(estimate(ours, f"b{trial}"), baseline, 1).p_value < 0.05)
        gains.append(compare(estimate(better, f"c{trial}"), baseline, 1).p_value < 0.05)
    assert sum(first_seeds) > 20 and sum(all_seeds) <= 3 and sum(gains) >= 38


def test_the_same_models_decoded_twice_are_tested_in_pairs():
    rng = np.random.default_rng(2)
    plain = rng.normal(0, 3, (3, 1)) + rng.normal(0, 1, (3, 200))
    tuned = plain + 0.2 + rng.normal(0, 0.1, plain.shape)
    assert compare(estimate(tuned, "a"), estimate(plain, "a"), 1).p_value < 0.05
    assert compare(estimate(tuned, "b"), estimate(plain, "a"), 1).p_value > 0.5
