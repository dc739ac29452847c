"""Between the System One format and the evaluation's requests and predictions."""

from collections.abc import Mapping
from typing import Any

from jeva.decisions import Noul, Question
from jeva.decisions.questions import allows_none
from jeva.evaluation.systems import Failed, Prediction, Request, normalised

QUESTION_NAME = "question"


def to_wire(request: Request, *, with_none: bool = False) -> dict[str, Any]:
    """`allow_null`, `examples` and a Score's `values` are extensions, which other models may refuse."""
    state, question = request
    fields = question.model_dump(include={"type", "instructions", "criteria", "examples"}, exclude_none=True)
    if with_none and allows_none(question):
        fields["allow_null"] = True
    return {"state": state, "questions": {QUESTION_NAME: fields}}


def from_wire(question: Question, answer: Mapping[str, Any]) -> Prediction:
    try:
        if isinstance(question, Noul):
            weights = [1 - answer["noul"], answer["noul"]]
        else:
            weights = [answer["probabilities"][label] for label in question.options]
        none = answer.get("null_probability")
        in_range = all(0 <= probability <= 1 + 1e-6 for probability in [*weights, none or 0])
    except (LookupError, TypeError):
        raise Failed("the answer lacks a probability for some option") from None
    if not in_range:
        raise Failed("the answer holds a probability that is not from 0 to 1")
    return Prediction(normalised(weights), none)
