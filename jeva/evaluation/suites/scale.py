"""How do accuracy and latency hold as the same queries get more options?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field, PositiveInt

from jeva.decisions import Record
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import Design
from jeva.evaluation.scoring.metrics import MetricGroups, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.part import (
    Draw,
    Part,
    SampledQuestion,
    counts_that_fit,
    has_right_option,
    options_group,
)


class Scale(Part):
    """Every size has the same right options. Latency is with no option remembered."""

    options: list[PositiveInt] = Field(min_length=1)
    """Sizes of nested option sets."""

    needs: ClassVar[str] = "a choice whose gold is one of its options"

    def accepts(self, name: str, record: Record) -> bool:
        return has_right_option(name, record)

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        counts = counts_that_fit(self.options, rows)
        groups = [options_group(count) for count in counts]

        def cases(row: SampledQuestion) -> dict[str, Case]:
            draw = Draw(row, counts[-1])
            drawn = (draw.case(count, right_options=max(1, counts[0] // 2)) for count in counts)
            return {group: replace(case, known_options=()) for group, case in zip(groups, drawn, strict=True)}

        def measure(graded: SystemOutcomes) -> MetricGroups:
            by_size = {
                g: metrics.accuracy_metrics(graded.outcomes[g])
                | metrics.recall_metrics(graded.outcomes[g])
                | metrics.cost_metrics(graded, g)
                for g in groups
            }
            return {
                "": {"all_sizes_accuracy": metrics.right_in_all([graded.outcomes[g] for g in groups])},
                **by_size,
            }

        items = [row.item(cases(row)) for row in rows]
        return Design(items, measure, {group: group for group in groups}, main=groups[0], timed=groups)
