"""Answers in the System One wire format, and the rule that turns probabilities into one."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from jeva.decisions.questions import Choice, Noul, Question, Score, Tags
from jeva.decisions.rules import coverage_logit_of, none_margin, ranked, tag_probabilities


class ChoiceAnswer(BaseModel):
    """With `allow_null`, `probabilities` and `null_probability` sum to 1 and `choice` may be None."""

    type: Literal["choice"] = "choice"
    choice: str | None
    confidence: float
    probabilities: dict[str, float]
    null_probability: float | None = Field(default=None, exclude_if=lambda value: value is None)


class NoulAnswer(BaseModel):
    type: Literal["noul"] = "noul"
    noul: float


class ScoreAnswer(BaseModel):
    type: Literal["score"] = "score"
    score: float
    confidence: float
    legend: dict[str, Any]
    probabilities: dict[str, float]


class TagsAnswer(BaseModel):
    """`tags` are the labels that apply, the likeliest first. Each probability stands alone."""

    type: Literal["tags"] = "tags"
    tags: list[str]
    probabilities: dict[str, float]


Answer = Annotated[ChoiceAnswer | NoulAnswer | ScoreAnswer | TagsAnswer, Field(discriminator="type")]


class Usage(BaseModel):
    """Tokens of the states and questions. Options are not counted."""

    input_tokens: int = 0
    output_tokens: int = 0


class Response(BaseModel):
    """The answers to one request, by question name."""

    model: str
    answers: dict[str, Answer]
    usage: Usage = Field(default_factory=Usage)


def make_answer(question: Question, shares: Sequence[float], null_probability: float = 0.0) -> Answer:
    """Answer from `shares`: a distribution over `question.options`, in their order, that ignores none."""
    if isinstance(question, Noul):
        return NoulAnswer(noul=shares[1])
    if isinstance(question, Score):
        return _score_answer(question, shares)
    if isinstance(question, Tags):
        chances = tag_probabilities(dict(zip(question.criteria, shares, strict=True)), null_probability)
        return TagsAnswer(tags=tags_among(chances, question), probabilities=chances)
    return choice_answer(question, dict(zip(question.criteria, shares, strict=True)), null_probability)


def tags_among(chances: Mapping[str, float], question: Tags) -> list[str]:
    return ranked(question, {label: own for label, own in chances.items() if own >= question.threshold})


def choice_answer(
    question: Choice, shares: Mapping[str, float], null_probability: float, top_k: int | None = None
) -> ChoiceAnswer:
    """With `top_k`, `shares` need hold only the likeliest options, and all that tie with the last of them."""
    coverage = 1 - null_probability if question.allow_null else 1.0
    top, chance = max(shares.values()), 1 / len(question.criteria)
    leaders = {label: top for label, share in shares.items() if share == top}
    abstains = question.allow_null and none_margin(coverage_logit_of(null_probability), top) <= 0
    shown = ranked(question, shares)[:top_k] if top_k else shares
    return ChoiceAnswer(
        choice=None if abstains else ranked(question, leaders)[0],
        confidence=max(0.0, (top - chance) / (1 - chance)) if chance < 1 else 1.0,
        probabilities={label: coverage * shares[label] for label in shown},
        null_probability=null_probability if question.allow_null else None,
    )


def _score_answer(question: Score, shares: Sequence[float]) -> ScoreAnswer:
    levels = range(len(shares))
    likeliest = max(levels, key=lambda level: shares[level])
    spread = sum(shares[level] * abs(level - likeliest) for level in levels)
    uniform_spread = sum(abs(level - (len(shares) - 1) / 2) for level in levels) / len(shares)
    return ScoreAnswer(
        score=math.fsum(share * value for share, value in zip(shares, question.level_values, strict=True)),
        confidence=max(0.0, 1 - spread / uniform_spread) if len(shares) > 1 else 1.0,
        legend=dict(question.options),
        probabilities=dict(zip(question.options, shares, strict=True)),
    )


def top_label(answer: Answer) -> str | None:
    """The likeliest option's label, or None for none."""
    if isinstance(answer, NoulAnswer):
        return str(answer.noul > 0.5).lower()
    if isinstance(answer, ChoiceAnswer):
        return answer.choice
    return max(answer.probabilities, key=answer.probabilities.__getitem__)
