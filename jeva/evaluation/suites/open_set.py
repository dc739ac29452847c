"""Does the system notice when no option is right?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.feature_extraction.text import TfidfVectorizer

from jeva.decisions import Choice, Record
from jeva.decisions.questions import allows_none, option_text
from jeva.decisions.rules import ranked
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import Design
from jeva.evaluation.scoring.grading import right_labels
from jeva.evaluation.scoring.metrics import MetricGroups, Metrics, Outcomes, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.answers import GIVEN
from jeva.evaluation.suites.part import (
    Draw,
    Part,
    SampledQuestion,
    counts_that_fit,
    has_right_option,
    options_group,
)
from jeva.systems.base import once_per_question


class OpenSet(Part):
    """Without `options`, rows are asked as they are. With them, some rows lose their right options."""

    options: list[PositiveInt] = Field(default_factory=list)
    """Sizes of nested option sets."""
    wrong_options: Literal["random", "nearest"] = "random"
    """`nearest` takes those most like the right one, by character n-grams."""
    unanswerable: float = Field(0.2, gt=0, lt=1)
    """The fraction of rows that lose their right options."""

    needs: ClassVar[str] = "a choice with gold, and three or more options to draw from or else allow_null"
    headline: ClassVar = ("none_auroc",)

    def accepts(self, name: str, record: Record) -> bool:
        if self.options:
            return has_right_option(name, record) and len(record.questions[name].options) > 2
        return name in record.gold and allows_none(record.questions[name])

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        return self._drawn(rows) if self.options else _as_given(rows)

    def _drawn(self, rows: Sequence[SampledQuestion]) -> Design:
        counts = counts_that_fit(self.options, rows, spare=1)
        groups = [options_group(count) for count in counts]

        def cases(row: SampledQuestion) -> dict[str, Case]:
            nearest = (
                _nearest(row.choice)(right_labels(row.case)[0]) if self.wrong_options == "nearest" else None
            )
            draw = Draw(row, counts[-1], nearest)
            removed = draw.has_wrong_options and Random(f"{row.seed} none").random() < self.unanswerable
            drawn = (draw.case(count, right_options=0 if removed else 1, allow_null=True) for count in counts)
            return dict(zip(groups, drawn, strict=True))

        def measure(graded: SystemOutcomes) -> MetricGroups:
            result = {group: _measure(graded.outcomes[group]) for group in groups}
            for group in groups:
                if len(groups) > 1:
                    result[group] |= _carried(graded.outcomes[groups[0]], graded.outcomes[group])
                result[group] |= metrics.cost_metrics(graded, group)
            return result

        items = [row.item(cases(row)) for row in rows]
        return Design(items, measure, {group: group for group in groups}, main=groups[-1], timed=groups)


def _as_given(rows: Sequence[SampledQuestion]) -> Design:
    single = [len(row.choice.criteria) == 1 for row in rows]

    def measure(graded: SystemOutcomes) -> MetricGroups:
        outcomes = graded.outcomes[GIVEN]
        groups = {"": _measure(outcomes) | metrics.cost_metrics(graded, GIVEN)}
        if any(single) and not all(single):  # the number of options alone may give the answer away
            groups["rows with one option"] = _measure(metrics.select(outcomes, single))
        return groups

    items = [row.item({GIVEN: row.case}) for row in rows]
    return Design(items, measure, {"": GIVEN}, main=GIVEN, timed=[GIVEN])


def _measure(outcomes: Outcomes) -> Metrics:
    return metrics.accuracy_metrics(outcomes) | metrics.none_metrics(outcomes)


def _carried(fewest: Outcomes, outcomes: Outcomes) -> Metrics:
    """The none metrics with a threshold that was set on the smallest option sets."""
    answerable = metrics.among(
        metrics.column(fewest, "none_score"), metrics.column(fewest, "unanswerable") == 0
    )
    if np.isnan(answerable).all():
        return {}
    threshold = np.nanquantile(answerable, 1 - metrics.FALSE_ALARM_RATE, method="inverted_cdf")
    rethought = [
        replace(outcome, abstains=outcome.none_score > threshold) if outcome.status == "answered" else outcome
        for outcome in outcomes
    ]
    carried = metrics.none_metrics(rethought)
    obstacle = metrics.none_score_obstacle([*fewest, *outcomes])
    return {
        "carried_caught": carried["none_caught"].unless(obstacle),
        "carried_false_alarms": carried["false_alarms"].unless(obstacle),
    }


@once_per_question
def _nearest(question: Choice) -> Callable[[str], list[str]]:
    """Ranks the options by likeness to one of them. Shared letter sequences favour no system under test."""
    labels = ranked(question)
    texts = [f" {option_text(label, question.criteria[label])}  " for label in labels]
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True).fit_transform(texts)

    def by_likeness(label: str) -> list[str]:
        likeness = (vectors @ vectors[labels.index(label)].T).toarray()[:, 0]
        return [labels[index] for index in np.argsort(-likeness, kind="stable")]

    return by_likeness
