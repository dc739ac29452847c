import numpy as np
import pytest

from jeva.metrics.intervals import bootstrap, percentile_interval, proportion_interval
from jeva.metrics.statistics import mean

VALUES = np.random.default_rng(1).normal(size=400)


def test_wilson_interval():
    assert proportion_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert proportion_interval(0, 100) == pytest.approx((0, 0.0370), abs=1e-4)
    assert proportion_interval(0, 0) == (0, 1)


def test_the_interval_of_a_mean_is_the_textbook_one():
    (resampled,) = bootstrap([mean(VALUES)], range(400))
    half_width = 1.96 * VALUES.std() / 20
    expected = VALUES.mean() - half_width, VALUES.mean() + half_width
    assert percentile_interval(resampled) == pytest.approx(expected, abs=0.01)


def test_copies_of_a_row_in_one_cluster_do_not_narrow_the_interval():
    (plain,) = bootstrap([mean(VALUES)], range(400))
    (copied,) = bootstrap([mean(np.repeat(VALUES, 4))], np.repeat(np.arange(400), 4).tolist())
    assert percentile_interval(copied) == pytest.approx(percentile_interval(plain), abs=0.01)


def test_differences_are_paired():
    first, second = bootstrap([mean(VALUES), mean(VALUES + 0.01)], range(400))
    assert percentile_interval(second - first) == pytest.approx((0.01, 0.01))
