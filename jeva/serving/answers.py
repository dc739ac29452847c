"""Shortening an answer that has already been made."""

from jeva.decisions import Answer, NoulAnswer, Question
from jeva.decisions.rules import likeliest


def with_likeliest(answer: Answer, question: Question, count: int) -> Answer:
    """With only its `count` highest probabilities, best first."""
    if isinstance(answer, NoulAnswer):
        return answer
    best = likeliest(question, answer.probabilities, count)
    return answer.model_copy(update={"probabilities": {label: answer.probabilities[label] for label in best}})
