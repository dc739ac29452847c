"""Reading the state again with each of the leading options, since one vector cannot carry a rule."""

from typing import NamedTuple

import numpy as np

from jeva.artifacts.metadata import LookWeights


class Shares(NamedTuple):
    """One question's answer, by the slots of its option set."""

    each: np.ndarray  # the share of one label with each text
    coverage_logit: float


def leaders(shares: np.ndarray, count: int, margin: float) -> np.ndarray:
    """The slots of up to `count` options whose log share is within `margin` of the best's, ascending.

    There are none if the best stands alone. Slots are sorted by text, so ties do not depend on order.
    """
    close = np.flatnonzero(shares > shares.max() * np.exp(-margin))
    best = close[np.argsort(-shares[close], kind="stable")[:count]]
    return np.sort(best) if len(best) > 1 else best[:0]


def revised(
    first: Shares, counts: np.ndarray, slots: np.ndarray, log_odds: np.ndarray, look: LookWeights
) -> Shares:
    """The leaders share out anew what they held together. Whether none wins does not change."""
    each, held = first.each.copy(), first.each[slots] @ counts[slots]
    logits = look.logits(len(each), np.log(each[slots]), log_odds)
    weights = np.exp(logits - logits.max())
    each[slots] = held * weights / (weights @ counts[slots])
    return Shares(each, first.coverage_logit + float(np.log(first.each.max() / each.max())))
