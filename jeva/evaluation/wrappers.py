"""Systems made of other systems, and the decision rules that deal with the order of options."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jeva.decisions import Choice, Content, Noul, Question
from jeva.decisions.prompts import pointwise_question
from jeva.decisions.questions import option_text, with_options
from jeva.evaluation.runoff import cyclic_shares, pointwise_shares, rotations, runoff
from jeva.evaluation.systems import (
    Failed,
    Prediction,
    Reply,
    Request,
    System,
    Unanswered,
    digest,
    sorted_labels,
)

REMEMBERED_ANSWERS = 20_000


def option_slots(question: Question, prediction: Prediction) -> float:
    """How many options were read to reach the prediction. A yes/no question judges one thing."""
    return prediction.notes.get("option_slots", 1 if isinstance(question, Noul) else len(question.options))


class Wrapper(System):
    """Changes how a Choice is asked, in `choose`. Other questions pass through."""

    def __init__(self, inner: System) -> None:
        self.inner = inner
        self.fingerprint = digest([type(self).__name__, inner.fingerprint])
        self.hardware, self.decoupled, self.floor = inner.hardware, inner.decoupled, inner.floor
        self.trained_on = inner.trained_on
        self._slots = 0.0

    def decide(self, request: Request) -> Prediction:
        self._slots = 0.0
        prediction = self.decide_any(*request)
        return replace(prediction, notes={**prediction.notes, "option_slots": self._slots})

    def decide_any(self, state: Content, question: Question) -> Prediction:
        return self.choose(state, question) if isinstance(question, Choice) else self.ask(state, question)

    def choose(self, state: Content, question: Choice) -> Prediction:
        return self.ask(state, question)

    def ask(self, state: Content, question: Question) -> Prediction:
        return self.ask_all(state, [question])[0]

    def ask_all(self, state: Content, questions: Sequence[Question]) -> list[Prediction]:
        predictions = []
        replies = self.inner.answer([Request(state, question) for question in questions])
        for question, reply in zip(questions, replies, strict=True):
            if isinstance(reply, Unanswered):
                raise reply
            self._slots += option_slots(question, reply)
            predictions.append(reply)
        return predictions

    def judge_alone(self, state: Content, question: Choice, labels: Sequence[str]) -> list[float]:
        """For each label, the probability that it is right when no other option is shown."""
        nouls = [pointwise_question(question, label) for label in labels]
        return [prediction.shares[1] for prediction in self.ask_all(state, nouls)]

    def compare(self, state: Content, question: Choice, orders: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each list of labels, their shares when only they are shown, in that order."""
        lists = [with_options(question, order, allow_null=False) for order in orders]
        return [prediction.shares for prediction in self.ask_all(state, lists)]

    def forget_answers(self) -> None:
        self.inner.forget_answers()

    def forget_options(self) -> None:
        self.inner.forget_options()

    def counters(self) -> dict[str, int]:
        return self.inner.counters()

    def close(self) -> None:
        self.inner.close()


class Memo(Wrapper):
    """Answers a repeated request once. Under Runoff, that makes every further order free."""

    def __init__(self, inner: System) -> None:
        super().__init__(inner)
        self._replies: OrderedDict[str, Reply] = OrderedDict()

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [request.key for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._replies}
        fresh = dict(zip(new, self.inner.answer(list(new.values())), strict=True)) if new else {}
        replies = [fresh[key] if key in fresh else self._replies[key] for key in keys]
        self._replies.update({key: reply for key, reply in fresh.items() if not isinstance(reply, Failed)})
        while len(self._replies) > REMEMBERED_ANSWERS:
            self._replies.popitem(last=False)
        return replies

    def forget_answers(self) -> None:
        self._replies.clear()


class Listwise(Wrapper):
    """One request in the given order, which is what a bare system gets."""


class Sorted(Wrapper):
    """One request with the options sorted by text."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        labels = sorted_labels(question)
        prediction = self.ask(state, with_options(question, labels))
        return replace(prediction, shares=_in_own_order(question, labels, prediction.shares))


class Cyclic(Wrapper):
    """Every rotation of the given order."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        orders = rotations(list(question.criteria))
        predictions = self.ask_all(state, [with_options(question, order) for order in orders])
        nones = [prediction.none for prediction in predictions if prediction.none is not None]
        shares = cyclic_shares([prediction.shares for prediction in predictions], self.floor)
        return Prediction(shares, float(np.mean(nones)) if nones else None, predictions[0].doubt)


class Pointwise(Wrapper):
    """Each option alone."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        labels = sorted_labels(question)
        yes = np.array(self.judge_alone(state, question, labels))
        return Prediction(_in_own_order(question, labels, pointwise_shares(yes, self.floor)))


class Runoff(Wrapper):
    """Each option alone, then every rotation of the best few."""

    def __init__(self, inner: System, max_candidates: int | None = None) -> None:
        super().__init__(inner)
        self.max_candidates = max_candidates
        self.fingerprint = digest([self.fingerprint, max_candidates])

    def choose(self, state: Content, question: Choice) -> Prediction:
        def pointwise(options: list[tuple[str, str]]) -> list[float]:
            return self.judge_alone(state, question, [label for _, label in options])

        def listwise(orders: list[list[tuple[str, str]]]) -> list[np.ndarray]:
            return self.compare(state, question, [[label for _, label in order] for order in orders])

        options = [(option_text(label, definition), label) for label, definition in question.criteria.items()]
        result = runoff(options, pointwise, listwise, max_candidates=self.max_candidates, floor=self.floor)
        notes = {"candidates": float(len(result.candidates))}
        if self.max_candidates:
            notes["cap_binds"] = float(result.capped)
        return Prediction(np.array(list(result.probabilities.values())), notes=notes)


def _in_own_order(question: Choice, labels: Sequence[str], shares: np.ndarray) -> np.ndarray:
    by_label = dict(zip(labels, shares, strict=True))
    return np.array([by_label[label] for label in question.criteria])
