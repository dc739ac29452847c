"""The metrics that experiments are made of. `glossary.py` says what each one means."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.preprocessing import MultiLabelBinarizer

from jeva.evaluation.scoring.grading import Outcome
from jeva.metrics import statistics

FALSE_ALARM_RATE = 0.05

Outcomes = Sequence[Outcome]


@dataclass(frozen=True)
class SystemOutcomes:
    """One system's work on one experiment. Each variant has an outcome for every item."""

    outcomes: Mapping[str, Outcomes]
    seconds: Mapping[str, Sequence[float]]


class Metric(NamedTuple):
    """A metric before it is computed, with the number of rows that count in it."""

    statistic: statistics.Statistic | float
    """A plain number gets no interval."""
    rows: int


Metrics = dict[str, Metric]
MetricGroups = dict[str, Metrics]
"""Metrics by condition. The condition "" is the experiment as a whole."""


def column(outcomes: Outcomes, name: str) -> np.ndarray:
    return np.array([getattr(outcome, name) for outcome in outcomes], dtype=float)


def note(outcomes: Outcomes, name: str) -> np.ndarray:
    return np.array([outcome.notes.get(name, np.nan) for outcome in outcomes], dtype=float)


def among(values: np.ndarray, condition: ArrayLike) -> np.ndarray:
    return np.where(condition, values, np.nan)


def select(outcomes: Outcomes, wanted: Sequence[bool]) -> list[Outcome]:
    blank = Outcome()
    return [outcome if keep else blank for outcome, keep in zip(outcomes, wanted, strict=True)]


def measure(metric: Callable[..., statistics.Statistic], *columns: np.ndarray) -> Metric:
    return Metric(metric(*columns), int(np.isfinite(np.sum(columns, axis=0)).sum()))


def average(values: np.ndarray) -> Metric:
    return measure(statistics.mean, values)


def accuracy_metrics(outcomes: Outcomes) -> Metrics:
    right, answered, kept = column(outcomes, "right"), column(outcomes, "answered"), note(outcomes, "kept")
    tried = (answered == 1).any()  # a system that answered nothing has no accuracy
    return {
        "accuracy": average(among(right, tried)),
        "top1_accuracy": average(among(column(outcomes, "top_right"), tried)),
        "kept": average(kept),
        "accuracy_kept": average(among(right, kept == 1)),
        "answered": average(answered),
    }


def none_metrics(outcomes: Outcomes) -> Metrics:
    unanswerable, abstains = column(outcomes, "unanswerable"), column(outcomes, "abstains")
    scores = column(outcomes, "none_score")
    return {
        "none_auroc": measure(statistics.auroc, scores, unanswerable),
        "caught_at_5": measure(
            partial(statistics.recall_at, false_alarm_rate=FALSE_ALARM_RATE), scores, unanswerable
        ),
        "none_caught": average(among(abstains, unanswerable == 1)),
        "false_alarms": average(among(abstains, unanswerable == 0)),
    }


def probability_metrics(outcomes: Outcomes) -> Metrics:
    confidence, right = column(outcomes, "confidence"), column(outcomes, "right")
    return {
        "brier": average(column(outcomes, "brier")),
        "nll": average(column(outcomes, "nll")),
        "calibration_error": measure(statistics.calibration_error, confidence, right),
        "mae": average(column(outcomes, "error")),
        "rmse": measure(statistics.root_mean_square, column(outcomes, "error")),
    }


def noul_auroc(outcomes: Outcomes) -> Metric:
    true = np.array([outcome.probabilities.get("true", np.nan) for outcome in outcomes])
    return measure(statistics.auroc, true, column(outcomes, "is_true"))


def cost_metrics(graded: SystemOutcomes, variant: str) -> Metrics:
    notes = {
        name: average(note(graded.outcomes[variant], name))
        for name in ("option_slots", "candidates", "cap_binds", "sent_on")
    }
    return {**notes, "latency_ms": milliseconds(graded, variant)}


def milliseconds(graded: SystemOutcomes, variant: str) -> Metric:
    return Metric(1000 * median_seconds(graded, variant), len(graded.seconds.get(variant, ())))


def median_seconds(graded: SystemOutcomes, variant: str) -> float:
    return median(graded.seconds.get(variant) or [math.nan])


def compare(variants: Sequence[Outcomes], difference: Callable[[Outcome, Outcome], float]) -> np.ndarray:
    """Each item's largest difference from its first variant, where all of two or more were answered."""
    return np.array(
        [
            max(difference(first, other) for other in others)
            if others and all(outcome.status == "answered" for outcome in (first, *others))
            else np.nan
            for first, *others in zip(*variants, strict=True)
        ],
        dtype=float,
    )


def changed(first: Outcome, second: Outcome) -> float:
    return first.choice != second.choice


def probability_gaps(first: Outcome, second: Outcome) -> list[float]:
    labels = first.probabilities.keys() | second.probabilities.keys()
    return [abs(first.probabilities.get(label, 0) - second.probabilities.get(label, 0)) for label in labels]


def total_variation(first: Outcome, second: Outcome) -> float:
    # Rounded, so that the noise of float64 is not reported as a difference between systems.
    return round(math.fsum(probability_gaps(first, second)) / 2, 14)


def right_in_all(variants: Sequence[Outcomes]) -> Metric:
    right = np.min([column(outcomes, "right") for outcomes in variants], axis=0)
    return average(among(right, all((column(outcomes, "answered") == 1).any() for outcomes in variants)))


def tag_metrics(outcomes: Outcomes, names: Sequence[str]) -> tuple[Metrics, MetricGroups]:
    """Over all labels, and for each. `names` are the items' questions."""
    given = [{(name, tag) for tag in one.tags} for name, one in zip(names, outcomes, strict=True)]
    right = [{(name, tag) for tag in one.right_tags or ()} for name, one in zip(names, outcomes, strict=True)]
    if not (column(outcomes, "answered") == 1).any() or not any(given + right):
        return {}, {}
    binarizer = MultiLabelBinarizer(sparse_output=True).fit(given + right)
    answered, wanted = (csr_array(binarizer.transform(sets)) for sets in (given, right))
    hits, rows = answered * wanted, sum(outcome.right_tags is not None for outcome in outcomes)
    hit, both = hits.sum(axis=1), answered.sum(axis=1) + wanted.sum(axis=1)
    overall = {
        "micro_f1": Metric(statistics.ratio_of_sums(2 * hit, both), rows),
        "macro_f1": Metric(statistics.mean_f1(hits, answered + wanted - 2 * hits), rows),
        "precision": Metric(statistics.ratio_of_sums(hit, answered.sum(axis=1)), rows),
        "recall": Metric(statistics.ratio_of_sums(hit, wanted.sum(axis=1)), rows),
    }
    counts = zip(binarizer.classes_, hits.sum(axis=0), answered.sum(axis=0), wanted.sum(axis=0), strict=True)
    has_several = len({name for name, _ in binarizer.classes_}) > 1
    return overall, {
        f"{name if has_several else 'label'} {tag}": {
            "f1": Metric(2 * own / (said + due), int(due)),
            "precision": Metric(own / said if said else math.nan, int(said)),
            "recall": Metric(own / due if due else math.nan, int(due)),
        }
        for (name, tag), own, said, due in counts
    }
