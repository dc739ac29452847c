"""Rows that are also graded apart: by whether a model was trained on their answer, or by a column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jeva.decisions import Choice
from jeva.decisions.questions import with_options
from jeva.decisions.templates import OptionSet
from jeva.evaluation.cache import LearntOptions
from jeva.evaluation.cases import Case, Item
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.grading import right_labels
from jeva.evaluation.scoring.metrics import Metric, Metrics, SystemOutcomes

SEEN, UNSEEN = "seen options", "unseen options"

Columns = Mapping[str, Mapping[str, str]]
"""By column, the value of each row, which is known by its place."""


class Slice(NamedTuple):
    """Some items, in one variant. They are the same for every system, so that differences stay paired."""

    name: str
    variant: str
    rows: list[int]

    def measure(self, graded: SystemOutcomes) -> Metrics:
        outcomes = [graded.outcomes[self.variant][row] for row in self.rows]
        found = metrics.accuracy_metrics(outcomes) | metrics.recall_metrics(outcomes)
        found |= metrics.none_metrics(outcomes)
        return {name: _on_rows(metric, np.array(self.rows)) for name, metric in found.items()}


def _on_rows(metric: Metric, rows: np.ndarray) -> Metric:
    """It reads only their weights, so many slices cost no more than one of all the rows."""
    statistic = metric.statistic
    assert callable(statistic)
    return metric._replace(statistic=lambda weights: statistic(weights[:, rows]))


def slices_by_training(
    items: Sequence[Item], variants: Mapping[str, str], learnt: LearntOptions
) -> Iterator[Slice]:
    """There are none unless rows of both kinds occur."""
    for condition, variant in variants.items():
        rows = _rows_by(_novelty(item.cases[variant], learnt) for item in items)
        if rows.keys() >= {SEEN, UNSEEN}:
            yield from (Slice(_within(condition, kind), variant, rows[kind]) for kind in (SEEN, UNSEEN))


def slices_by_columns(
    items: Sequence[Item], variants: Mapping[str, str], columns: Columns
) -> Iterator[Slice]:
    for condition, variant in variants.items():
        for column, values in columns.items():
            rows = _rows_by(values[item.place] for item in items)
            for value in sorted(rows):
                yield Slice(_within(condition, f"{column}: {value}"), variant, rows[value])


def _novelty(case: Case, learnt: LearntOptions) -> str:
    """One right option without training rows makes a row unseen. A row with no right option is neither."""
    if not (isinstance(case.question, Choice) and (right := right_labels(case))):
        return ""
    checksums = OptionSet(with_options(case.question, right), learnt.templates).checksums()
    return SEEN if learnt.checksums.issuperset(checksums) else UNSEEN


def _rows_by(values: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(values):
        rows[value].append(row)
    return rows


def _within(condition: str, name: str) -> str:
    return f"{condition}, {name}" if condition else name
