"""A Jeva model in the place of Runoff's first round: it shortlists, and it says none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from jeva.decisions import Choice, ChoiceAnswer, Content, make_answer
from jeva.decisions.questions import option_text
from jeva.errors import JevaError
from jeva.evaluation.baselines.wire import QUESTION_NAME, from_wire
from jeva.evaluation.runoff import DEFAULT_FLOOR, second_round
from jeva.evaluation.systems import Prediction, Request, System, Unanswered, digest
from jeva.evaluation.wrappers import Wrapper

if TYPE_CHECKING:
    from jeva.inference.model import Jeva

MAX_CANDIDATES = 4
NOT_DECOUPLED = "A joint model depends on the order of its options, so it cannot be the shortlister."

Listwise = Callable[[list[list[str]]], Sequence[Any]]


def shortlist(
    model: "Jeva",
    state: Content,
    question: Choice,
    listwise: Listwise,
    *,
    max_candidates: int = MAX_CANDIDATES,
    floor: float = DEFAULT_FLOOR,
) -> ChoiceAnswer:
    """Let `model` pick the best few options, and `listwise` compare them in every rotation.

    Args:
        listwise: for each of the lists of labels it is given, a probability for each member, judged in that
            order. It is not called when `model` answers none.
        floor: probabilities are clipped to this before a logarithm. Use 0.005 for two decimals.
    """
    if not isinstance(question, Choice):
        raise JevaError("shortlist needs a Choice.")
    if model.architecture == "joint":
        raise JevaError(NOT_DECOUPLED)
    first = from_wire(
        question, vars(model.system_one(state, {QUESTION_NAME: question}).answers[QUESTION_NAME])
    )
    return _answer(question, _compare_best(question, first, listwise, max_candidates, floor))


class Shortlist(Wrapper):
    """`shortlist` around any system. Its cost in option slots is the second round's."""

    def __init__(self, inner: System, shortlister: System, max_candidates: int | None = None) -> None:
        super().__init__(inner)
        self.shortlister, self.max_candidates = shortlister, max_candidates or MAX_CANDIDATES
        self.fingerprint = digest([self.fingerprint, shortlister.fingerprint, self.max_candidates])
        self.decoupled, self.trained_on = True, shortlister.trained_on

    def choose(self, state: Content, question: Choice) -> Prediction:
        (first,) = self.shortlister.answer([Request(state, question)])
        if isinstance(first, Unanswered):
            raise first
        return _compare_best(
            question,
            first,
            lambda orders: self.compare(state, question, orders),
            self.max_candidates,
            self.floor,
        )

    def forget_options(self) -> None:
        self.shortlister.forget_options()

    def counters(self) -> dict[str, int]:
        own = self.shortlister.counters()
        return own | {"truncated": own.get("truncated", 0) + self.inner.counters().get("truncated", 0)}


def _compare_best(
    question: Choice, first: Prediction, listwise: Listwise, max_candidates: int, floor: float
) -> Prediction:
    if _answer(question, first).choice is None:
        return first
    options = [(option_text(label, definition), label) for label, definition in question.criteria.items()]
    result = second_round(
        dict(zip(options, first.shares, strict=True)),
        lambda orders: listwise([[label for _, label in order] for order in orders]),
        max_candidates,
        floor,
    )
    notes = {"candidates": float(len(result.candidates)), "cap_binds": float(result.capped)}
    return replace(first, shares=np.array(list(result.probabilities.values())), notes=notes)


def _answer(question: Choice, prediction: Prediction) -> ChoiceAnswer:
    answer = make_answer(question, prediction.shares.tolist(), prediction.none or 0.0)
    assert isinstance(answer, ChoiceAnswer)
    return answer
