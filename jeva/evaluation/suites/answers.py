"""How good are the answers, for each type of question? This is also what a file or a source gets."""

from collections.abc import Hashable, Sequence
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from jeva.decisions import Choice, Record, Tags
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import Design
from jeva.evaluation.scoring.grading import right_answers
from jeva.evaluation.scoring.metrics import MetricGroups, Metrics, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.order import flip_metrics, in_orders, order_name
from jeva.evaluation.suites.part import Draw, Part, SampledQuestion, drawn_options_limit, has_right_option
from jeva.metrics.statistics import majority_is_right

MOST_QUESTIONS_APART = 16
GIVEN = order_name("", 0)


class Answers(Part):
    """Asks each question as it is, and grades it by its type."""

    options: PositiveInt | None = None
    """Draw this many options for each Choice. By default it keeps them all."""
    flip_rows: NonNegativeInt = 0
    """How many Choices to ask in other orders too."""
    by_question: bool = False
    """Report each named question apart, if there are at most 16."""

    needs: ClassVar[str] = "gold, and a right option where options are drawn"
    headline: ClassVar = ("accuracy", "recall_at_5", "micro_f1", "macro_f1", "none_auroc", "latency_ms")

    def accepts(self, name: str, record: Record) -> bool:
        draws = self.options and isinstance(record.questions[name], Choice)
        return has_right_option(name, record) if draws else name in record.gold

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        items, reorderings_left = [], self.flip_rows
        for row in rows:
            case = self._case(row)
            reorder = (
                reorderings_left > 0 and isinstance(case.question, Choice) and len(case.question.criteria) > 1
            )
            reorderings_left -= reorder
            items.append(row.item(in_orders(case, settings.orders if reorder else 1)))
        types = [item.first.question.type for item in items]
        majority = majority_is_right(
            [item.name for item in items], [_whole_answers(item.first) for item in items]
        )

        def of_rows(graded: SystemOutcomes, wanted: list[bool]) -> Metrics:
            outcomes = metrics.select(graded.outcomes[GIVEN], wanted)
            always_commonest = metrics.average(metrics.among(majority, wanted))
            return metrics.accuracy_metrics(outcomes) | {"majority_class": always_commonest}

        def of_type(graded: SystemOutcomes, kind: str) -> Metrics:
            wanted = [other == kind for other in types]
            outcomes = metrics.select(graded.outcomes[GIVEN], wanted)
            result = (
                of_rows(graded, wanted) | metrics.recall_metrics(outcomes) | metrics.none_metrics(outcomes)
            )
            if kind == "choice" and self.flip_rows:
                result["flip_rate"] = flip_metrics(graded, settings.orders)["flip_rate"]
            if kind == "noul":
                result["noul_auroc"] = metrics.noul_auroc(outcomes)
            return result | metrics.probability_metrics(outcomes)

        def of_question(graded: SystemOutcomes, name: str) -> Metrics:
            wanted = [item.name == name for item in items]
            outcomes = metrics.select(graded.outcomes[GIVEN], wanted)
            return (
                of_rows(graded, wanted)
                | metrics.recall_metrics(outcomes)
                | metrics.none_metrics(outcomes)
                | metrics.probability_metrics(outcomes)
            )

        names = list(dict.fromkeys(item.name for item in items))
        apart = names if self.by_question and 1 < len(names) <= MOST_QUESTIONS_APART else []

        def measure(graded: SystemOutcomes) -> MetricGroups:
            groups = by_type(graded) | {f"question {name}": of_question(graded, name) for name in apart}
            overall, by_label = metrics.tag_metrics(graded.outcomes[GIVEN], [item.name for item in items])
            return groups | {"": overall | groups[""]} | by_label

        def by_type(graded: SystemOutcomes) -> MetricGroups:
            cost = metrics.cost_metrics(graded, GIVEN)
            if len(set(types)) == 1:
                return {"": of_type(graded, types[0]) | cost}
            overall = of_rows(graded, [True] * len(items))
            del overall["top1_accuracy"]  # only choices have it
            return {"": overall | cost, **{kind: of_type(graded, kind) for kind in sorted(set(types))}}

        return Design(items, measure, {"": GIVEN}, main=GIVEN, timed=[GIVEN])

    def limits(self, rows: Sequence[SampledQuestion]) -> list[str]:
        return drawn_options_limit(self.options, rows) if self.options else []

    def _case(self, row: SampledQuestion) -> Case:
        question = row.case.question
        if self.options and isinstance(question, Choice) and len(question.criteria) > self.options:
            return Draw(row, self.options).case(self.options, right_options=1)
        return row.case


def _whole_answers(case: Case) -> Sequence[Hashable]:
    right = right_answers(case)
    return [frozenset(right)] if right and isinstance(case.question, Tags) else right
