"""Fitting the decision temperature, the coverage temperature and the none threshold on held-out rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit, logit, logsumexp, softmax
from torch import Tensor

from jeva.data.sampling import Row
from jeva.metrics.none_threshold import none_margin, threshold_shift
from jeva.model.head import raw_temperature
from jeva.training.step import RowScores

Samples = Sequence[tuple[Row, RowScores]]
Bounds = tuple[float, float]

FEWEST_ROWS = 20
TEMPERATURES = (2e-3, 100.0)


def calibrated_weights(
    samples: Samples, floor: float, none_share: float | None = None, temperatures: Bounds = TEMPERATURES
) -> dict[str, Tensor]:
    """New values for the head's scalars. One that has too few rows to fit on is left out.

    `none_share` is how often none will be right in use, if not as often as in `samples`.
    """
    weights = {}
    answerable = [(row, result) for row, result in samples if row.mass.any() and len(row.slots) > 1]
    if len(answerable) >= FEWEST_ROWS:
        weights["head.temperature.raw"] = raw_temperature(
            fit_decision_temperature(answerable, temperatures), floor
        )
    gated = [(row, result) for row, result in samples if row.allow_none and result.coverage_logit is not None]
    covered = np.array([row.mass.sum() for row, _ in gated])
    if len(gated) >= FEWEST_ROWS and 1 <= covered.sum() <= len(covered) - 1:
        threshold, temperature = fit_gate(
            np.array([result.scores.max() for _, result in gated]), covered, temperatures
        )
        if none_share is not None:  # another prior adds a constant to the log odds
            threshold += temperature * float(logit(none_share) - logit(1 - covered.mean()))
        weights["head.coverage.threshold"] = torch.tensor([threshold])
        weights["head.coverage.temperature.raw"] = raw_temperature(temperature, floor)
    return weights


def gate_for_false_alarms(
    samples: Samples, fitted: Mapping[str, Tensor], floor: float, false_alarm: float
) -> dict[str, Tensor]:
    """The gate, fitted on `samples` alone, and moved until that share of their answers is lost to none."""
    covered = np.array([row.mass.sum() for row, _ in samples])
    threshold, temperature = fit_gate(np.array([result.scores.max() for _, result in samples]), covered)
    decision_temperature = floor + float(F.softplus(fitted["head.temperature.raw"]))
    margins = [
        none_margin(
            (result.scores.max() - threshold) / temperature,
            softmax(result.scores / decision_temperature).max(),
        )
        for row, result in samples
        if row.mass.any()
    ]
    threshold += temperature * threshold_shift(np.array(margins), false_alarm)
    return {
        "head.coverage.threshold": torch.tensor([threshold]),
        "head.coverage.temperature.raw": raw_temperature(temperature, floor),
    }


def fit_decision_temperature(samples: Samples, bounds: Bounds = TEMPERATURES) -> float:
    """The temperature with the least log loss."""
    scores = np.full((len(samples), max(len(row.slots) for row, _ in samples)), -np.inf)
    log_counts, mass = np.zeros_like(scores), np.zeros_like(scores)
    for index, (row, result) in enumerate(samples):
        used = index, slice(len(row.slots))
        scores[used], log_counts[used], mass[used] = (
            result.scores,
            np.log(row.option_set.counts[row.slots]),
            row.mass,
        )
    any_of = np.array([row.any_of for row, _ in samples])
    present = np.isfinite(scores)

    def loss(log_temperature: float) -> float:
        logits = scores / np.exp(log_temperature) + log_counts
        log_shares = np.where(present, logits - logsumexp(logits, axis=1, keepdims=True), 0)
        losses = np.where(any_of, -logsumexp(log_shares, b=mass > 0, axis=1), -(mass * log_shares).sum(1))
        # One imagined row with a random answer keeps the fit finite when every real row is right.
        return float(losses.sum() - (log_shares.sum(1) / present.sum(1)).mean())

    return float(np.exp(minimize_scalar(loss, bounds=np.log(bounds), method="bounded").x))


def fit_gate(
    best_scores: np.ndarray, covered: np.ndarray, bounds: Bounds = TEMPERATURES
) -> tuple[float, float]:
    """Threshold and temperature, by Platt scaling: his softened targets keep a perfect split finite."""
    best_scores, covered = best_scores.astype(float), covered.astype(float)
    positives, negatives = covered.sum(), (1 - covered).sum()
    targets = covered * (positives + 1) / (positives + 2) + (1 - covered) / (negatives + 2)

    def loss(parameters: np.ndarray) -> float:
        logits = (best_scores - parameters[0]) / np.exp(parameters[1])
        return float(-(targets * log_expit(logits) + (1 - targets) * log_expit(-logits)).mean())

    start = [np.median(best_scores), np.log(best_scores.std() + 1e-2)]
    threshold, log_temperature = minimize(loss, start, bounds=[(None, None), np.log(bounds)]).x
    return float(threshold), float(np.exp(log_temperature))
