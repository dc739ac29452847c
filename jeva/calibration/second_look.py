"""Fitting how much a second look counts beside the first pass, and where it can be skipped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from jeva.artifacts.metadata import LookWeights
from jeva.calibration.temperatures import FEWEST_ROWS

LEAST_FIRST_WEIGHT = 0.05  # so that a margin stays finite
REACHES = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 12)
KEPT_GAIN = 0.95  # of what looking at every leader gains


class Looked(NamedTuple):
    """The leaders of a row, of which one at least is right."""

    option_count: int
    log_shares: np.ndarray
    log_odds: np.ndarray
    is_right: np.ndarray

    def logits(self, weights: LookWeights) -> np.ndarray:
        return weights.logits(self.option_count, self.log_shares, self.log_odds)

    def is_won(self, weights: LookWeights) -> bool:
        is_close = self.log_shares >= self.log_shares.max() - weights.margin(self.option_count)
        return bool(self.is_right[np.where(is_close, self.logits(weights), -np.inf).argmax()])


def fit_look_weights(rows: Sequence[Looked]) -> LookWeights | None:
    """The weights with the least log loss, and the shortest reach that keeps nearly all of their gain."""
    if len(rows) < FEWEST_ROWS:
        return None

    def weights_of(values: np.ndarray, reach: float = REACHES[-1]) -> LookWeights:
        first, second = map(tuple, values.reshape(2, 2).tolist())
        return LookWeights(first=first, second=second, reach=reach)

    def loss(values: np.ndarray) -> float:
        weights = weights_of(values)
        logits = ((row.logits(weights), row.is_right) for row in rows)
        # The prior keeps the fit finite where every row is right.
        return (
            sum(logsumexp(own) - logsumexp(own[right]) for own, right in logits) + ((values - 1) ** 2).sum()
        )

    values = minimize(loss, np.ones(4), bounds=[(LEAST_FIRST_WEIGHT, None)] * 2 + [(0, None)] * 2).x
    wins = {reach: sum(row.is_won(weights_of(values, reach)) for row in rows) for reach in (0, *REACHES)}
    enough = wins[0] + KEPT_GAIN * (max(wins.values()) - wins[0])
    return weights_of(values, min(reach for reach, won in wins.items() if won >= enough))
