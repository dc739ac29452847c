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

from jeva.evaluation.scoring.glossary import RECALL_DEPTHS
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
    obstacle: str | None = None
    """Why the statistic would not measure this system. It is then shown in place of a number."""

    def unless(self, obstacle: str | None) -> "Metric":
        return self._replace(obstacle=obstacle)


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


def recall_metrics(outcomes: Outcomes) -> Metrics:
    tried = (column(outcomes, "answered") == 1).any()
    recalls = {k: np.array([outcome.recall.get(k, np.nan) for outcome in outcomes]) for k in RECALL_DEPTHS}
    return {f"recall_at_{k}": average(among(values, tried)) for k, values in recalls.items()}


def none_score_obstacle(outcomes: Outcomes) -> str | None:
    """Why these rows cannot be ranked by their none scores."""
    sources = {outcome.none_source for outcome in outcomes} - {None}
    if "not saved" in sources:
        return "an earlier release saved these answers without their pointwise scores. Use a new --out"
    if "only option" in sources:
        return "it gives a lone option a probability of 1, whatever the state. Ask it under none-noul:"
    if len(sources) > 1:
        return "only some of its answers have a probability of none. Ask its teacher under none-noul:"
    return None


def lacks_a_needed_none(outcomes: Outcomes) -> bool:
    """Whether none is right on some row where the system has no such answer to give."""
    return any(
        outcome.unanswerable == 1 and outcome.none_source not in (None, "none") for outcome in outcomes
    )


def none_metrics(outcomes: Outcomes) -> Metrics:
    unanswerable, abstains = column(outcomes, "unanswerable"), column(outcomes, "abstains")
    scores, obstacle = column(outcomes, "none_score"), none_score_obstacle(outcomes)
    recall = partial(statistics.recall_at, false_alarm_rate=FALSE_ALARM_RATE)
    return {
        "none_auroc": measure(statistics.auroc, scores, unanswerable).unless(obstacle),
        "caught_at_5": measure(recall, scores, unanswerable).unless(obstacle),
        "none_caught": average(among(abstains, unanswerable == 1)),
        "false_alarms": average(among(abstains, unanswerable == 0)),
    }


def probability_metrics(outcomes: Outcomes) -> Metrics:
    confidence, right = column(outcomes, "confidence"), column(outcomes, "right")
    infinite = "it has no probability for none, which is right on some rows"
    return {
        "brier": average(column(outcomes, "brier")),
        "nll": average(column(outcomes, "nll")).unless(infinite if lacks_a_needed_none(outcomes) else None),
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
    tried = any(one.status == "answered" and one.right_tags is not None for one in outcomes)
    if not any(given + right):
        return {}, {}
    if not tried:
        unasked = Metric(0, 0, "it answered no question that takes several labels")
        return {"micro_f1": unasked, "macro_f1": unasked}, {}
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
