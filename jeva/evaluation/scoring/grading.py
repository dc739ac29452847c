"""One saved prediction against its gold."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Literal

from jeva.decisions import Choice, Noul, Question, Score, Tags
from jeva.decisions.answers import tags_among
from jeva.decisions.gold import outcome_masses, right_outcomes
from jeva.decisions.questions import allows_none, option_text
from jeva.decisions.rules import likeliest, tag_probabilities
from jeva.evaluation.cache import SAVED_OPTIONS, SavedPrediction, Status
from jeva.evaluation.cases import Case
from jeva.evaluation.scoring.glossary import RECALL_DEPTHS

NLL_FLOOR = 1e-12


@dataclass
class Outcome:
    """A number is NaN where it does not apply. In `choice` and `probabilities`, None is none."""

    status: Status | None = None
    """None when the item has no such variant."""
    reason: str | None = None
    choice: str | None = None
    probabilities: Mapping[str | None, float] = field(default_factory=dict)
    notes: Mapping[str, float] = field(default_factory=dict)
    answered: float = nan
    right: float = nan
    top_right: float = nan
    recall: Mapping[int, float] = field(default_factory=dict)
    """For each k below its number of options, the fraction of the right ones among the likeliest k."""
    confidence: float = nan
    unanswerable: float = nan
    abstains: float = nan
    none_score: float = nan
    none_source: Literal["none", "doubt", "top share", "only option", "not saved"] | None = None
    """What `none_score` was taken from."""
    brier: float = nan
    nll: float = nan
    error: float = nan
    is_true: float = nan  # a Noul's gold
    tags: frozenset[str] = frozenset()
    right_tags: frozenset[str] | None = None


def right_answers(case: Case) -> list[str | None]:
    return right_outcomes(case.gold, case.question) if case.gold else []


def right_labels(case: Case) -> list[str]:
    return [label for label in right_answers(case) if label is not None]


def grade(case: Case, saved: SavedPrediction, *, is_pointwise: bool = False) -> Outcome:
    """`is_pointwise` says that the system judges each option alone, so its shares hide how well any fits."""
    question, right = case.question, right_answers(case)
    outcome = Outcome(saved.status, saved.reason, notes=saved.notes, answered=saved.status == "answered")
    if right:  # a request without an answer is wrong, not left out
        outcome.right = 0.0
    if right and allows_none(question):
        outcome.unanswerable = right == [None]
        outcome.top_right = nan if outcome.unanswerable else 0.0
    if isinstance(question, Tags):
        return _with_tags(outcome, case, question, saved)
    if isinstance(question, Choice):
        outcome.recall = _recall(question, right_labels(case), saved)
    if saved.top is None:
        return outcome

    none = (saved.none or 0.0) if allows_none(question) else 0.0
    probabilities: dict[str | None, float] = {
        label: (1 - none) * share for label, share in saved.shares.items()
    }
    # Of a large Choice only the likeliest options are saved, and gold may since have moved outside them.
    for label in set(right) - {None, *saved.shares}:
        probabilities[label] = (1 - none) * _unsaved_share(question, saved)
    probabilities[None] = none
    choice = None if saved.abstains else saved.top
    outcome.confidence = probabilities[choice]
    outcome.choice = _original(case, choice)
    outcome.probabilities = {_original(case, label): p for label, p in probabilities.items()}
    if allows_none(question):
        outcome.abstains = saved.abstains
        if saved.none is not None:
            outcome.none_score, outcome.none_source = saved.none, "none"
        elif saved.doubt is not None:
            outcome.none_score, outcome.none_source = saved.doubt, "doubt"
        else:
            outcome.none_score = 1 - saved.shares[saved.top]
            is_alone = len(question.options) == 1
            outcome.none_source = "not saved" if is_pointwise else "only option" if is_alone else "top share"
    if right:
        meanings = {_meaning(question, label) for label in right}
        outcome.right = _meaning(question, choice) in meanings
        if outcome.unanswerable == 0:
            outcome.top_right = _meaning(question, saved.top) in meanings
        outcome.brier, outcome.nll = _proper_scores(case, probabilities)
        outcome.error = _error(case, saved.shares)
        if isinstance(question, Noul) and len(right) == 1:
            outcome.is_true = right == ["true"]
    return outcome


def _unsaved_share(question: Question, saved: SavedPrediction) -> float:
    """The mean over the options that were left out."""
    return max(0.0, 1 - math.fsum(saved.shares.values())) / (len(question.options) - len(saved.shares))


def _recall(question: Choice, right: list[str], saved: SavedPrediction) -> dict[int, float]:
    depths = [depth for depth in RECALL_DEPTHS if depth < len(question.criteria)]
    if not (right and depths):
        return {}
    shares = saved.shares
    if 0 < len(shares) < min(SAVED_OPTIONS, len(question.criteria)):
        # Earlier releases left out options that tie, and saved a right one however low it was.
        left_out = _unsaved_share(question, saved) + 1e-12
        shares = {label: share for label, share in shares.items() if share > left_out or label == saved.top}
    leading = [_meaning(question, label) for label in likeliest(question, shares, depths[-1])]
    wanted = {_meaning(question, label) for label in right}
    return {depth: len(wanted.intersection(leading[:depth])) / len(wanted) for depth in depths}


def _with_tags(outcome: Outcome, case: Case, question: Tags, saved: SavedPrediction) -> Outcome:
    """A row is right if all its labels are. Without an answer, it has no labels."""
    chances = tag_probabilities(saved.shares, saved.none or 0.0) if saved.top is not None else {}
    outcome.tags = frozenset(tags_among(chances, question))
    outcome.right_tags = frozenset(right_labels(case)) if case.gold else None
    if chances:
        outcome.choice = "; ".join(sorted(outcome.tags)) or None
        outcome.confidence = math.prod(p if label in outcome.tags else 1 - p for label, p in chances.items())
        outcome.right = outcome.tags == outcome.right_tags if case.gold else nan
    return outcome


def _original(case: Case, label: str | None) -> str | None:
    return None if label is None else case.original_labels.get(label, label)


def _meaning(question: Question, label: str | None) -> str | None:
    """Options of a Choice that have the same text are one answer."""
    if label is not None and isinstance(question, Choice):
        return option_text(label, question.criteria[label])
    return label


def _proper_scores(case: Case, probabilities: Mapping[str | None, float]) -> tuple[float, float]:
    """Brier score and negative log-likelihood. Several right answers count as one outcome."""
    assert case.gold is not None
    question, target = case.question, outcome_masses(case.gold, case.question)
    merged: dict[str | None, str | None] = {}
    if case.gold.target(question).any_of:
        meanings = [_meaning(question, label) for label in target]
        merged = dict.fromkeys(meanings, meanings[0])
    predicted: dict[str | None, float] = defaultdict(float)
    wanted: dict[str | None, float] = defaultdict(float)
    for totals, masses in ((predicted, probabilities), (wanted, target)):
        for label, mass in masses.items():
            meaning = _meaning(question, label)
            totals[merged.get(meaning, meaning)] += mass
    nll = -math.fsum(mass * math.log(max(predicted[meaning], NLL_FLOOR)) for meaning, mass in wanted.items())
    brier = math.fsum((mass - wanted[meaning]) ** 2 for meaning, mass in predicted.items())
    # By custom, the Brier score of a yes/no question counts one side.
    return brier / 2 if isinstance(question, Noul) else brier, nll


def _error(case: Case, shares: Mapping[str, float]) -> float:
    """The distance of a Noul's probability, or of a Score's expected value, from the gold's."""
    assert case.gold is not None
    question = case.question
    if isinstance(question, Choice):
        return nan
    levels = question.level_values if isinstance(question, Score) else [0.0, 1.0]
    values = dict(zip(question.options, levels, strict=True))
    target = case.gold.target(question)
    expected = math.fsum(values[label] * share for label, share in shares.items())
    if case.gold.score is not None:
        return abs(expected - case.gold.score)
    if target.any_of:
        return min(abs(expected - values[label]) for label in target.mass)
    return abs(expected - math.fsum(values[label] * mass for label, mass in target.mass.items()))
