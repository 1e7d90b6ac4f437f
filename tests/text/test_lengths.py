import numpy as np
import pytest
from scipy import stats

from levtprobe.text.lengths import LengthFit


def test_the_regression_equals_scipys():
    rng = np.random.default_rng(0)
    source_lengths = rng.integers(1, 60, 200)
    target_lengths = source_lengths + rng.integers(0, 20, 200)
    expected = stats.linregress(source_lengths, target_lengths)
    fit = LengthFit.fit(source_lengths, target_lengths)
    assert (fit.slope, fit.intercept) == pytest.approx((expected.slope, expected.intercept))
    assert f"R² {expected.rvalue**2:.3f}" in fit.describe()


@pytest.mark.parametrize("lengths", [([3, 3], [2, 5]), ([2, 5], [3, 3])])
def test_constant_lengths_have_no_r_squared(lengths):
    assert "R²" not in LengthFit.fit(*lengths).describe()
