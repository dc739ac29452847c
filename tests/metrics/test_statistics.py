import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from jeva.evaluation.scoring.experiment import reliability_points, roc_points
from jeva.metrics import statistics
from jeva.metrics.statistics import value_of


@st.composite
def weighted_rows(draw):
    """Scores with many ties, both classes, and the counts of a resample."""
    generator = np.random.default_rng(draw(st.integers(0, 10_000)))
    size = draw(st.integers(2, 80))
    positive = np.r_[0.0, 1.0, generator.integers(2, size=size - 2)]
    weights = np.r_[1.0, 1.0, generator.integers(4, size=size - 2)]
    return generator.random(size).round(draw(st.integers(1, 3))), positive, weights


@given(weighted_rows())
def test_auroc_agrees_with_scikit_learn(rows):
    scores, positive, weights = rows
    expected = metrics.roc_auc_score(positive, scores, sample_weight=weights)
    assert statistics.auroc(scores, positive)(weights[None]) == pytest.approx([expected])


@given(weighted_rows())
def test_recall_agrees_with_scikit_learn(rows):
    scores, positive, _ = rows
    false_alarms, caught, _ = metrics.roc_curve(positive, scores, drop_intermediate=False)
    recall = value_of(statistics.recall_at(scores, positive, 0.25), len(scores))
    assert recall == pytest.approx(caught[false_alarms <= 0.25].max())


@given(weighted_rows())
def test_errors_agree_with_scikit_learn(rows):
    scores, truth, weights = rows
    assert statistics.mean(abs(scores - truth))(weights[None]) == pytest.approx(
        [metrics.mean_absolute_error(truth, scores, sample_weight=weights)]
    )
    assert statistics.root_mean_square(scores - truth)(weights[None]) == pytest.approx(
        [metrics.root_mean_squared_error(truth, scores, sample_weight=weights)]
    )


def test_the_curves_leave_out_rows_that_do_not_count():
    scores, right = np.array([0.95, 0.25, np.nan, 0.5]), np.array([1, 0, 1, np.nan])
    assert roc_points(scores, right) == [(0, 0), (0, 1), (1, 1)]
    assert reliability_points(scores, right) == [(0.25, 0), (0.95, 1)]
    assert roc_points(scores[:1], right[:1]) == reliability_points(scores[2:], right[2:]) == []


def test_calibration_error_weighs_each_bin_by_its_rows():
    confidence, right = np.array([0.95, 0.95, 0.95, 0.25, np.nan]), np.array([1, 1, 0, 1, 0.0])
    expected = 3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.75
    assert value_of(statistics.calibration_error(confidence, right), 5) == pytest.approx(expected)


def test_nan_rows_do_not_count_and_one_class_has_no_auroc():
    assert value_of(statistics.mean(np.array([1, np.nan, 0])), 3) == 0.5
    assert value_of(statistics.auroc(np.array([0.9, 0.1, np.nan]), np.array([1, 0, 1.0])), 3) == 1
    assert np.isnan(value_of(statistics.auroc(np.array([0.9, 0.1]), np.ones(2)), 2))
    assert np.isnan(value_of(statistics.recall_at(np.array([0.9, 0.1]), np.ones(2), 0.05), 2))
    assert np.isnan(value_of(statistics.mean(np.full(2, np.nan)), 2))
