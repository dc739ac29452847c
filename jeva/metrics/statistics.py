"""Metrics as functions of row weights, so that one call scores thousands of bootstrap resamples.

Each function takes one value a row, with NaN where a row does not count, and returns a statistic:
a map from weights [resamples, rows] to values [resamples]. A value is NaN where it is undefined.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from scipy.sparse import csr_array

Statistic = Callable[[np.ndarray], np.ndarray]

CALIBRATION_BINS = 10


def value_of(statistic: Statistic, rows: int) -> float:
    """The statistic on the data as it is."""
    return float(statistic(np.ones((1, rows)))[0])


def mean(values: np.ndarray) -> Statistic:
    counted = np.isfinite(values).astype(float)
    filled = np.where(counted, values, 0.0)
    return lambda weights: _ratio(weights @ filled, weights @ counted)


def root_mean_square(errors: np.ndarray) -> Statistic:
    mean_square = mean(errors**2)
    return lambda weights: np.sqrt(mean_square(weights))


def auroc(scores: np.ndarray, positive: np.ndarray) -> Statistic:
    """The chance that a positive row outscores a negative one, with ties counting half."""
    positives_at, negatives_at = _rows_by_score(scores, positive)

    def statistic(weights: np.ndarray) -> np.ndarray:
        positives, negatives = weights @ positives_at, weights @ negatives_at
        higher = positives.cumsum(axis=1) - positives / 2
        return _ratio((negatives * higher).sum(axis=1), positives.sum(axis=1) * negatives.sum(axis=1))

    return statistic


def recall_at(scores: np.ndarray, positive: np.ndarray, false_alarm_rate: float) -> Statistic:
    """The most positives that a threshold catches while it passes at most that fraction of the negatives."""
    positives_at, negatives_at = _rows_by_score(scores, positive)

    def statistic(weights: np.ndarray) -> np.ndarray:
        positives, negatives = weights @ positives_at, weights @ negatives_at
        all_negatives = negatives.sum(axis=1, keepdims=True)
        allowed = negatives.cumsum(axis=1) <= false_alarm_rate * all_negatives
        return _ratio((positives * allowed).sum(axis=1), positives.sum(axis=1) * (all_negatives[:, 0] > 0))

    return statistic


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> Statistic:
    """Expected calibration error, over bins of equal width."""
    gaps = confidence - right
    counted = np.isfinite(gaps)
    (rows,) = counted.nonzero()
    gap_in_bin = csr_array((gaps[rows], (rows, _bins(confidence[rows]))), shape=(len(gaps), CALIBRATION_BINS))
    return lambda weights: _ratio(np.abs(weights @ gap_in_bin).sum(axis=1), weights @ counted.astype(float))


def _bins(confidence: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], confidence)


def _rows_by_score(scores: np.ndarray, positive: np.ndarray) -> tuple[csr_array, csr_array]:
    """Which positive rows, and which negative ones, have each distinct score: [rows, scores], falling."""
    (rows,) = np.isfinite(scores + positive).nonzero()
    distinct, ranks = np.unique(-scores[rows], return_inverse=True)
    shape = len(scores), max(len(distinct), 1)
    return csr_array((positive[rows], (rows, ranks)), shape), csr_array(
        (1 - positive[rows], (rows, ranks)), shape
    )


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)


def majority_is_right(questions: Sequence[Hashable], right: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """For each row, whether its question's commonest right answer is right there. NaN without any."""
    counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for question, answers in zip(questions, right, strict=True):
        counts[question].update(answers)
    commonest = {question: count.most_common(1)[0][0] for question, count in counts.items() if count}
    rows = zip(questions, right, strict=True)
    return np.array(
        [commonest[question] in answers if answers else np.nan for question, answers in rows], float
    )


def mean_f1(hits: csr_array, errors: csr_array) -> Statistic:
    """[rows, labels] each. The mean over the labels that are ever right or answered."""

    def statistic(weights: np.ndarray) -> np.ndarray:
        doubled = 2 * (weights @ hits)
        totals = doubled + weights @ errors
        return _ratio((doubled / np.maximum(totals, 1e-12)).sum(axis=1), (totals > 0).sum(axis=1))

    return statistic


def ratio_of_sums(part: np.ndarray, whole: np.ndarray) -> Statistic:
    return lambda weights: _ratio(weights @ part, weights @ whole)
