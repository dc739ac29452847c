"""Does the decision depend on the order of the options?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field, PositiveInt

from jeva.decisions import Choice, Gold, Record
from jeva.decisions.questions import with_options
from jeva.errors import JevaError
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import Design
from jeva.evaluation.scoring.metrics import MetricGroups, Metrics, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.part import (
    Draw,
    EvalData,
    Part,
    SampledQuestion,
    counts_that_fit,
    has_right_option,
    options_group,
    reordered,
)
from jeva.systems.base import once_per_question


def order_name(group: str, number: int) -> str:
    return f"{group} order {number}".strip()


def in_orders(case: Case, orders: int, group: str = "") -> dict[str, Case]:
    others = [replace(case, question=reordered(case.question, number)) for number in range(1, orders)]
    return {order_name(group, number): variant for number, variant in enumerate([case, *others])}


def flip_metrics(graded: SystemOutcomes, orders: int, group: str = "") -> Metrics:
    variants = [graded.outcomes[order_name(group, number)] for number in range(orders)]
    return {
        "flip_rate": metrics.average(metrics.compare(variants, metrics.changed)),
        "all_orders_accuracy": metrics.right_in_all(variants),
        "total_variation": metrics.average(metrics.compare(variants, metrics.total_variation)),
    }


class Order(Part):
    """Asks each Choice with its options in several orders."""

    commonest_classes: PositiveInt | None = None
    """Keep only this many classes, the commonest in the training split."""
    options: list[PositiveInt] = Field(default_factory=list)
    """Sizes of nested option sets."""

    needs: ClassVar[str] = "a choice of two or more options, one of them right"
    needs_gold: ClassVar[bool] = False
    headline: ClassVar = ("accuracy", "flip_rate", "latency_ms")

    def prepare(self, data: EvalData) -> EvalData:
        if self.commonest_classes is None:
            return data
        golds = (gold for record in data.training_records() for gold in record.gold.values())
        counts = Counter(label for gold in golds for label in gold.labels or ())
        kept = frozenset(sorted(counts, key=lambda label: (-counts[label], label))[: self.commonest_classes])
        records = [_with_classes(record, kept) for record in data.records]
        places = [place for place, record in zip(data.places, records, strict=True) if record.questions]
        return replace(data, records=[record for record in records if record.questions], places=places)

    def limits(self, rows: Sequence[SampledQuestion]) -> list[str]:
        kept = self.commonest_classes
        return [f"Only the {kept:,} commonest classes are asked about."] if kept else []

    def accepts(self, name: str, record: Record) -> bool:
        question = record.questions[name]
        several = isinstance(question, Choice) and len(question.criteria) > 1
        return several and (has_right_option(name, record) or (name not in record.gold and not self.options))

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        if settings.orders < 2:
            raise JevaError("The order suite compares orders, so it needs --orders 2 or more.")
        counts = counts_that_fit(self.options, rows) if self.options else []
        groups = [options_group(count) for count in counts] or [""]

        def cases(row: SampledQuestion) -> dict[str, Case]:
            if not counts:
                return in_orders(replace(row.case, question=_without_none(row.choice)), settings.orders)
            draw = Draw(row, counts[-1])
            variants: dict[str, Case] = {}
            for count, group in zip(counts, groups, strict=True):
                variants |= in_orders(draw.case(count, right_options=1), settings.orders, group)
            return variants

        def measure(graded: SystemOutcomes) -> MetricGroups:
            return {
                group: metrics.accuracy_metrics(graded.outcomes[order_name(group, 0)])
                | flip_metrics(graded, settings.orders, group)
                | metrics.cost_metrics(graded, order_name(group, 0))
                for group in groups
            }

        given = [order_name(group, 0) for group in groups]
        items = [row.item(cases(row)) for row in rows]
        return Design(items, measure, dict(zip(groups, given, strict=True)), main=given[-1], timed=given)


@once_per_question
def _without_none(question: Choice) -> Choice:
    """A system that always said none would never flip."""
    return question.model_copy(update={"allow_null": False})


@once_per_question
def _only_classes(question: Choice, kept: frozenset[str]) -> Choice:
    return with_options(question, [label for label in question.criteria if label in kept])


def _with_classes(record: Record, kept: frozenset[str]) -> Record:
    names = [name for name, gold in record.gold.items() if gold.labels and kept.issuperset(gold.labels)]
    questions = {name: _only_classes(record.questions[name], kept) for name in names}
    return replace(record, questions=questions, gold={name: Gold(record.gold[name].labels) for name in names})
