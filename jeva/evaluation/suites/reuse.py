"""What does remembering options save, and does it change any answer?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from jeva.decisions import Record
from jeva.decisions.questions import option_text
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import PRIMING, Design
from jeva.evaluation.scoring.metrics import Metric, MetricGroups, Metrics, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.part import Draw, Part, SampledQuestion, drawn_options_limit, has_right_option

COLD = "0% known"


class Reuse(Part):
    """Before each request the memory is emptied, then shown some of the options with another state."""

    options: PositiveInt
    """How many options to draw."""
    known: list[Annotated[int, Field(gt=0, le=100)]] = Field(default_factory=lambda: [50, 100])
    """The percentages of them to have in memory."""
    max_characters: PositiveInt | None = None
    """Cut each option to this length."""

    needs: ClassVar[str] = "a choice whose gold is one of its options"
    headline: ClassVar = ("speedup",)

    def accepts(self, name: str, record: Record) -> bool:
        return has_right_option(name, record)

    def timed_items(self, settings: EvalSettings, items: int) -> int:
        return items  # the memory is only arranged for a timed request

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        percents = {f"{percent}% known": percent for percent in sorted({0, *self.known})}

        def cases(row: SampledQuestion) -> dict[str, Case]:
            case = self._shortened(Draw(row, self.options).case(self.options, right_options=1))
            labels = Random(f"{row.seed} known").sample(
                list(case.question.options), len(case.question.options)
            )
            return {
                name: replace(case, known_options=tuple(labels[: math.ceil(len(labels) * percent / 100)]))
                for name, percent in percents.items()
            }

        def measure(graded: SystemOutcomes) -> MetricGroups:
            return {name: _measure(graded, name) for name in percents}

        items = [row.item(cases(row)) for row in rows]
        return Design(items, measure, {COLD: COLD}, main=COLD, timed=list(percents))

    def limits(self, rows: Sequence[SampledQuestion]) -> list[str]:
        cut = [f"Options are cut to {self.max_characters:,} characters."] if self.max_characters else []
        return [*drawn_options_limit(self.options, rows), *cut]

    def _shortened(self, case: Case) -> Case:
        if self.max_characters is None:
            return case
        criteria = {
            label: option_text(label, value)[: self.max_characters]
            for label, value in case.question.options.items()
        }
        return replace(case, question=case.question.model_copy(update={"criteria": criteria}))


def _measure(graded: SystemOutcomes, name: str) -> Metrics:
    latency = metrics.milliseconds(graded, name)
    result = metrics.accuracy_metrics(graded.outcomes[name]) | {"latency_ms": latency}
    if name == COLD:
        return result
    pair = [graded.outcomes[COLD], graded.outcomes[name]]
    gaps = metrics.compare(pair, lambda cold, warm: max(metrics.probability_gaps(cold, warm)))
    gaps = gaps[np.isfinite(gaps)]
    cold_encodings, encodings = (metrics.note(outcomes, "encodings") for outcomes in pair)
    speedup = metrics.median_seconds(graded, COLD) / metrics.median_seconds(graded, name)
    obstacle = "it has no option memory that jeva can empty" if np.isnan(cold_encodings).all() else None
    return result | {
        "speedup": Metric(speedup, latency.rows, obstacle),
        "priming_ms": metrics.milliseconds(graded, PRIMING.format(variant=name)),
        "encodings_saved": metrics.average(1 - encodings / metrics.among(cold_encodings, cold_encodings > 0)),
        "changed": metrics.average(metrics.compare(pair, metrics.changed)),
        "largest_difference": Metric(float(gaps.max()) if len(gaps) else math.nan, len(gaps)),
    }
