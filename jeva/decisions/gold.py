"""The right answer to a question, and the training target that follows from it."""

import math
import sys
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from jeva.decisions.questions import Question, Score, Tags, allows_none
from jeva.errors import JevaError, excerpt, suggestion

SUM_TOLERANCE = 0.02 + 1e-9  # published probabilities are often rounded to two decimals


class Target(NamedTuple):
    """Probability mass by label; what is short of 1 is none. With `any_of`, any label is fully right."""

    mass: Mapping[str, float]
    any_of: bool = False


class TeacherAnswer(NamedTuple):
    """What `jeva label`'s teacher said."""

    label: str | None
    seconds: float
    is_gold: bool  # false where a person's label overrules it


@dataclass(frozen=True, slots=True)
class Gold:
    """At least one field is set. Any of `labels` is right, or for Tags all are. Empty means none."""

    labels: tuple[str, ...] | None = None
    probabilities: Mapping[str, float] | None = None
    score: float | None = None
    teacher: TeacherAnswer | None = None

    def target(self, question: Question) -> Target:
        if self.probabilities is not None:
            return Target({label: mass for label, mass in self.probabilities.items() if mass > 0})
        if self.score is not None:
            assert isinstance(question, Score)
            return Target(_neighbouring_levels(self.score, question.level_values))
        assert self.labels is not None
        if isinstance(question, Tags):
            return Target(dict.fromkeys(self.labels, 1.0))
        return Target({label: 1 / len(self.labels) for label in self.labels}, any_of=len(self.labels) > 1)

    def to_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if self.labels is not None and len(self.labels) > 1:
            values["labels"] = list(self.labels)
        elif self.labels is not None:
            values["label"] = self.labels[0] if self.labels else None
        if self.probabilities is not None:
            values["probabilities"] = dict(self.probabilities)
        if self.score is not None:
            values["score"] = self.score
        if self.teacher is not None:
            values["teacher"] = self.teacher._asdict()
        return values


def outcome_masses(gold: Gold, question: Question) -> dict[str | None, float]:
    """The target as a distribution, in which None is none."""
    masses: dict[str | None, float] = dict(gold.target(question).mass.items())
    if (shortfall := 1 - math.fsum(masses.values())) > 1e-9:
        masses[None] = shortfall
    return masses


def right_outcomes(gold: Gold, question: Question) -> list[str | None]:
    """What accuracy counts as right: the gold's labels or, without any, its likeliest outcomes."""
    if gold.labels is not None:
        return list(gold.labels) or [None]
    if isinstance(question, Tags):
        return [label for label, mass in gold.target(question).mass.items() if mass >= 0.5] or [None]
    masses = outcome_masses(gold, question)
    return [label for label, mass in masses.items() if mass == max(masses.values())]


def _neighbouring_levels(score: float, values: list[float]) -> dict[str, float]:
    low = bisect_right(values, score) - 1
    if values[low] == score:
        return {str(low): 1.0}
    upper_mass = (score - values[low]) / (values[low + 1] - values[low])
    return {str(low): 1 - upper_mass, str(low + 1): upper_mass}


def parse_gold(values: Any, question: Question) -> Gold:
    """Check a record's gold against its question. Keys that mean nothing here are ignored."""
    if not isinstance(values, Mapping):
        raise JevaError('expected an object such as {"label": "billing"}')
    probabilities, score = values.get("probabilities"), values.get("score")
    labels = None
    if values.get("labels") is not None:
        labels = _parse_labels(values["labels"], question, "labels")
    elif values.get("label") is not None:
        labels = _parse_labels([values["label"]], question, "label")
    elif "label" in values and (allows_none(question) or (probabilities is None and score is None)):
        labels = _parse_labels([], question, "label")
    if labels is None and probabilities is None and score is None:
        raise JevaError("expected one of label, labels, probabilities or score")
    return Gold(
        labels,
        None if probabilities is None else _parse_probabilities(probabilities, question),
        None if score is None else _parse_score(score, question),
        _parse_teacher(values.get("teacher")),
    )


def _parse_teacher(values: Any) -> TeacherAnswer | None:
    """Other files may use that key for something else."""
    is_ours = (
        isinstance(values, Mapping)
        and values.keys() == {*TeacherAnswer._fields}
        and _is_number(values["seconds"])
    )
    return TeacherAnswer(**values) if is_ours else None


def _parse_labels(labels: Any, question: Question, field: str) -> tuple[str, ...]:
    if not isinstance(labels, list | tuple):
        raise JevaError(f"{field}: expected an array")
    if not (labels or allows_none(question) or isinstance(question, Tags)):
        raise JevaError(f"{field}: none is an answer only to a choice with allow_null set to true")
    return tuple(dict.fromkeys(_parse_label(label, question, field) for label in labels))


def _parse_label(label: Any, question: Question, field: str) -> str:
    text = str(label).lower() if isinstance(label, bool) else str(label)
    if text not in question.options:
        raise JevaError(f"{field}: {excerpt(text)} is not an option. {suggestion(text, question.options)}")
    return text


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def _parse_probabilities(values: Any, question: Question) -> dict[str, float]:
    if not isinstance(values, Mapping) or not all(_is_number(p) and 0 <= p <= 2 for p in values.values()):
        raise JevaError("probabilities: expected an object that maps labels to numbers from 0 to 1")
    mass = {_parse_label(label, question, "probabilities"): float(p) for label, p in values.items()}
    if isinstance(question, Tags):
        return {label: min(p, 1.0) for label, p in mass.items()}
    total = math.fsum(mass.values())
    if abs(total - 1) <= SUM_TOLERANCE:
        return {label: p / total for label, p in mass.items()}
    if total < 1 and allows_none(question):
        return mass
    raise JevaError(f"probabilities: they sum to {total:.4g}, not 1; a shortfall needs allow_null")


def _parse_score(score: Any, question: Question) -> float:
    if not isinstance(question, Score):
        raise JevaError(f"score: a {question.type} question takes a label or probabilities")
    low, high = question.level_values[0], question.level_values[-1]
    if not _is_number(score) or not low <= score <= high:
        raise JevaError(f"score: expected a number from {low:g} to {high:g}, not {excerpt(str(score))}")
    return float(score)
