"""Does the system decide by the definitions and the state, or by the labels?

The conditions follow Azizi, Baghaei Potraghloo and Pedram, arXiv 2610.02586.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal, get_args

from pydantic import Field

from jeva.decisions import Choice, Content, Gold, Noul, Record
from jeva.decisions.questions import examples_of
from jeva.evaluation.cases import Case, Item
from jeva.evaluation.scoring import metrics
from jeva.evaluation.scoring.experiment import Design
from jeva.evaluation.scoring.grading import right_labels
from jeva.evaluation.scoring.metrics import MetricGroups, SystemOutcomes
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.part import Part, SampledQuestion
from jeva.metrics.statistics import auroc
from jeva.systems.base import once_per_question
from jeva.systems.wrappers import arbitrary_labels

ALIGNED, EMPTY, OTHER = "aligned", "empty state", "another state"
RENAMINGS = ("arbitrary", "exchanged", "misleading")
WITHOUT_DEFINITIONS = ("labels only", "neither")
Condition = Literal[
    "arbitrary", "exchanged", "misleading", "labels only", "neither", "empty state", "another state"
]


class Labels(Part):
    """Asks each question again with its labels, definitions or state changed."""

    conditions: list[Condition] = Field(default_factory=lambda: list(get_args(Condition)))
    """The changes to make. Each costs a request a row."""

    needs: ClassVar[str] = "a choice or a noul with two or more options, each with a definition"
    headline: ClassVar = ("aligned/accuracy", "misleading/changed")
    needs_gold: ClassVar[bool] = False

    def accepts(self, name: str, record: Record) -> bool:
        question = record.questions[name]
        return (
            isinstance(question, Choice | Noul)
            and len(question.options) > 1
            and all(question.options.values())
        )

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        items, asked = [], [ALIGNED, *self.conditions]
        for number, row in enumerate(rows):
            cases = {
                name: _relabelled(row.case, name) for name in (ALIGNED, *RENAMINGS, *WITHOUT_DEFINITIONS)
            }
            cases[EMPTY] = replace(cases[ALIGNED], state="")
            if (other := _another_state(rows, number)) is not None:
                cases[OTHER] = replace(cases[ALIGNED], state=other)
            items.append(row.item({name: cases[name] for name in asked if name in cases}))
        return Design(items, partial(_measure_labels, conditions=asked), {ALIGNED: ALIGNED}, main=ALIGNED)


def _another_state(rows: Sequence[SampledQuestion], number: int) -> Content | None:
    """From the rows before where possible, so that a larger sample asks the same."""
    for position in (
        *range(number - 1, max(number - 50, -1), -1),
        *range(number + 1, min(number + 50, len(rows))),
    ):
        if rows[position].case.state != rows[number].case.state:
            return rows[position].case.state
    return None


@once_per_question
def _renamed(question: Choice | Noul, condition: str) -> tuple[Choice, dict[str, str], dict[str, str]]:
    """The question under a condition, with maps from its old labels to its new ones and back."""
    labels = list(question.options)
    letters = arbitrary_labels(len(labels))
    names = {
        "arbitrary": letters,
        "exchanged": letters[1:] + letters[:1],
        "misleading": labels[1:] + labels[:1],
        "neither": letters,
    }.get(condition, labels)
    definitions = [None] * len(labels) if condition in WITHOUT_DEFINITIONS else question.options.values()
    new = dict(zip(labels, names, strict=True))
    examples = {} if condition in WITHOUT_DEFINITIONS else examples_of(question)
    renamed = Choice(
        instructions=question.instructions,
        criteria=dict(zip(names, definitions, strict=True)),
        allow_null=getattr(question, "allow_null", False),
        examples={new[label]: texts for label, texts in examples.items()} or None,
    )
    return renamed, new, dict(zip(names, labels, strict=True))


def _relabelled(case: Case, condition: str) -> Case:
    question, new, old = _renamed(case.question, condition)
    gold = case.gold and Gold(tuple(new[label] for label in right_labels(case)))
    return Case(case.state, question, gold, original_labels=old)


def _measure_labels(graded: SystemOutcomes, conditions: Sequence[str]) -> MetricGroups:
    aligned, groups = graded.outcomes[ALIGNED], {}
    for condition in conditions:
        outcomes = graded.outcomes[condition]
        groups[condition] = group = metrics.accuracy_metrics(outcomes)
        del group["top1_accuracy"]
        if condition != ALIGNED:
            group["changed"] = metrics.average(metrics.compare([aligned, outcomes], metrics.changed))
        if condition in RENAMINGS:
            group["two_call_distance"] = metrics.average(
                metrics.compare([aligned, outcomes], metrics.total_variation)
            )
    if EMPTY in conditions:
        groups[ALIGNED]["state_blindness"] = metrics.average(
            1 - metrics.compare([aligned, graded.outcomes[EMPTY]], metrics.changed)
        )
        del groups[EMPTY]["changed"]  # it is state_blindness over again
    groups[ALIGNED]["confidence_auroc"] = metrics.measure(
        auroc, metrics.column(aligned, "confidence"), metrics.column(aligned, "right")
    )
    return groups


class Negation(Part):
    """Asks a Noul and its negation."""

    needs: ClassVar[str] = 'two nouls named "plain" and "negated"'
    headline: ClassVar = ("both_right",)
    needs_gold: ClassVar[bool] = False

    def accepts(self, name: str, record: Record) -> bool:
        pair = ("plain", "negated")
        return name in pair and all(isinstance(record.questions.get(side), Noul) for side in pair)

    def design(self, rows: Sequence[SampledQuestion], settings: EvalSettings) -> Design:
        items = [
            Item(first.place, "negated", {first.name: first.case, second.name: second.case})
            for first, second in zip(rows[::2], rows[1::2], strict=True)
        ]
        return Design(items, _measure_negation, {"plain": "plain", "negated": "negated"}, main="negated")


def _measure_negation(graded: SystemOutcomes) -> MetricGroups:
    pair = [graded.outcomes["plain"], graded.outcomes["negated"]]
    ignored = 1 - metrics.compare(pair, metrics.changed)
    return {
        "": {"both_right": metrics.right_in_all(pair), "negation_ignored": metrics.average(ignored)},
        "plain": metrics.accuracy_metrics(pair[0]),
        "negated": metrics.accuracy_metrics(pair[1]),
    }
