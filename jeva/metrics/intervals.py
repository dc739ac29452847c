"""95% intervals: Wilson's for a proportion, and a clustered percentile bootstrap for anything else."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.stats import binomtest

from jeva.metrics.statistics import Statistic

RESAMPLES = 4000
_WEIGHTS_AT_ONCE = 1_000_000


def proportion_interval(successes: int, total: int) -> tuple[float, float]:
    if total == 0:
        return 0.0, 1.0
    low, high = binomtest(int(successes), int(total)).proportion_ci(method="wilson")
    return float(low), float(high)


def bootstrap(
    statistics: Sequence[Statistic], clusters: Sequence[Hashable], resamples: int = RESAMPLES
) -> np.ndarray:
    """Every statistic on the same resamples, so that their differences are paired: [statistics, resamples].

    `clusters` has one entry a row. Rows with equal entries are drawn together.
    """
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    cluster_of_row, count = np.array([numbers[cluster] for cluster in clusters]), len(numbers)
    generator = np.random.default_rng(0)
    values = np.empty((len(statistics), resamples))
    step = max(1, _WEIGHTS_AT_ONCE // len(clusters))
    for start in range(0, resamples, step):
        draws = generator.integers(count, size=(min(step, resamples - start), count))
        weights = np.array([np.bincount(draw, minlength=count) for draw in draws], float)[:, cluster_of_row]
        for row, statistic in zip(values, statistics, strict=True):
            row[start : start + step] = statistic(weights)
    return values


def percentile_interval(resampled: np.ndarray) -> tuple[float, float] | None:
    defined = resampled[np.isfinite(resampled)]
    if not len(defined):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
