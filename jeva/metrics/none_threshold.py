"""Fitting the none threshold, and moving it to meet a goal."""

import math

import numpy as np


def none_margin(coverage_logit: float, top_share: float) -> float:
    """None wins when 1 - c >= c * max(q), which is when this is not above zero."""
    return coverage_logit + math.log(top_share)


def threshold_shift(margins: np.ndarray, false_alarm: float) -> float:
    """A cut that a new margin falls under with probability `false_alarm`, as nearly as the rows allow."""
    return float(np.quantile(margins, false_alarm, method="weibull"))
