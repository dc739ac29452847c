"""From the head's output to a decision: the tie-break, the none rule and the Tags formula."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jeva.decisions.questions import Question, option_text


def ranked(question: Question, weights: Mapping[str, float] | None = None) -> list[str]:
    """The labels of `weights`, heaviest first. Ties go by content and then by label, never by position.

    Without `weights`, all of the question's labels tie.
    """
    options = question.options
    given = dict.fromkeys(options, 0.0) if weights is None else weights
    return sorted(given, key=lambda label: (-given[label], option_text(label, options[label]), label))


def likeliest(question: Question, shares: Mapping[str, float], count: int) -> list[str]:
    """The first of `ranked`, without rendering every option's text."""
    edge = min(heapq.nlargest(count, shares.values()), default=0)
    return ranked(question, {label: share for label, share in shares.items() if share >= edge})[:count]


def none_margin(coverage_logit: ArrayLike, top_share: ArrayLike) -> Any:
    """None wins when 1 - c >= c * max(q), which is when this is not above zero."""
    return np.add(coverage_logit, np.log(top_share))


def coverage_logit_of(null_probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(np.divide(1 - null_probability, null_probability)))


def sigmoid(logits: ArrayLike) -> Any:
    with np.errstate(invalid="ignore"):  # a broken model's NaN is reported where it is checked
        return np.exp(-np.logaddexp(0, np.negative(logits)))


def tag_logits(coverage_logit: Any, log_shares: Any, top_log_share: Any) -> Any:
    """The gate gives the best label's log odds, and the shares each other's distance from it.

    For arrays or tensors.
    """
    return coverage_logit + (log_shares - top_log_share)


def tag_probabilities(shares: Mapping[str, float], null_probability: float) -> dict[str, float]:
    """The chance that each label applies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        log_shares = np.log(list(shares.values()))
        chances = sigmoid(tag_logits(coverage_logit_of(null_probability), log_shares, log_shares.max()))
    return dict(zip(shares, np.nan_to_num(chances).tolist(), strict=True))


def from_tag_probabilities(chances: Sequence[float] | np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse: weights in proportion to the shares, and the null probability. No chance may be 1."""
    chances = np.asarray(chances, dtype=float)
    return chances / (1 - chances), 1 - float(chances.max())
