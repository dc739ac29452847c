"""Systems made of other systems: rules that change how a question is put to the inner one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np
from cachetools import LRUCache

from jeva.decisions import Choice, Content, Noul, Question, Tags
from jeva.decisions.conversations import request_text
from jeva.decisions.prompts import extend_instructions, pointwise_question, shown_option
from jeva.decisions.questions import examples_of, option_text, with_options
from jeva.decisions.rules import ranked
from jeva.systems.base import (
    Failed,
    Prediction,
    Reply,
    Request,
    System,
    digest,
    independent,
    normalised,
    or_raise,
)
from jeva.systems.runoff import cyclic_shares, pointwise_shares, rotations, runoff

REMEMBERED_ANSWERS = 20_000


def option_slots(question: Question, prediction: Prediction) -> float:
    """How many options were read to reach the prediction. A yes/no question judges one thing."""
    return prediction.notes.get("option_slots", 1 if isinstance(question, Noul) else len(question.options))


class Wrapper(System):
    """Puts a question to the inner system by the rule that `word` names in `RULES`, or a subclass's own."""

    def __init__(self, inner: System, word: str, max_candidates: int | None = None) -> None:
        self.inner, self.word, self.max_candidates = inner, word, max_candidates
        # Saved predictions are found by this spelling of the word.
        stored = {"divide-empty": "DivideEmptyState"}.get(word, word.title().replace("-", ""))
        self.fingerprint = digest([stored, inner.fingerprint])
        if word == "runoff":
            self.fingerprint = digest([self.fingerprint, max_candidates])
        self.hardware, self.decoupled, self.floor = inner.hardware, inner.decoupled, inner.floor
        self.trained_on, self.answers_tags = inner.trained_on, inner.answers_tags or word == "pointwise"
        self.slots_read = 0.0

    def decide(self, request: Request) -> Prediction:
        self.slots_read = 0.0
        if isinstance(question := request.question, Tags) and self.word == "pointwise":
            asked = Choice(instructions=question.instructions, criteria=question.criteria)
            return independent(self.judge_alone(request.state, asked, list(question.criteria)))
        applies = isinstance(request.question, Choice) or self.word in FOR_EVERY_TYPE
        prediction = self.apply_rule(*request) if applies else self.ask(*request)
        return replace(prediction, notes={**prediction.notes, "option_slots": self.slots_read})

    def apply_rule(self, state: Content, question: Any) -> Prediction:
        return RULES[self.word](self, state, question)

    def ask(self, state: Content, question: Question) -> Prediction:
        return self.ask_all(state, [question])[0]

    def ask_all(self, state: Content, questions: Sequence[Question]) -> list[Prediction]:
        predictions = list(map(or_raise, self.inner.answer([Request(state, one) for one in questions])))
        for question, prediction in zip(questions, predictions, strict=True):
            self.slots_read += option_slots(question, prediction)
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
        super().__init__(inner, "memo")
        self._replies: LRUCache[str, Reply] = LRUCache(REMEMBERED_ANSWERS)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [request.key for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._replies}
        fresh = dict(zip(new, self.inner.answer(list(new.values())), strict=True)) if new else {}
        replies = [fresh[key] if key in fresh else self._replies[key] for key in keys]
        self._replies.update({key: reply for key, reply in fresh.items() if not isinstance(reply, Failed)})
        return replies

    def forget_answers(self) -> None:
        self._replies.clear()


def _sorted(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """One request with the options sorted by text."""
    labels = ranked(question)
    prediction = system.ask(state, with_options(question, labels))
    return replace(prediction, shares=in_own_order(question, labels, prediction.shares))


def _cyclic(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Every rotation of the given order."""
    orders = rotations(list(question.criteria))
    predictions = system.ask_all(state, [with_options(question, order) for order in orders])
    nones = [prediction.none for prediction in predictions if prediction.none is not None]
    shares = cyclic_shares([prediction.shares for prediction in predictions], system.floor)
    return Prediction(shares, float(np.mean(nones)) if nones else None, predictions[0].doubt)


def _pointwise(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Each option alone."""
    labels = ranked(question)
    yes = np.array(system.judge_alone(state, question, labels))
    shares = in_own_order(question, labels, pointwise_shares(yes, system.floor))
    return Prediction(shares, doubt=-float(yes.max()))


def _runoff(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Each option alone, then every rotation of the best few."""
    labels = ranked(question)
    result = runoff(
        range(len(labels)),
        lambda places: system.judge_alone(state, question, [labels[place] for place in places]),
        lambda orders: system.compare(state, question, [[labels[at] for at in order] for order in orders]),
        max_candidates=system.max_candidates,
        floor=system.floor,
    )
    notes = {"candidates": float(len(result.candidates))}
    if system.max_candidates:
        notes["cap_binds"] = float(result.capped)
    shares = in_own_order(question, labels, result.probabilities.values())
    return Prediction(shares, doubt=-max(result.pointwise.values()), notes=notes)


def in_own_order(question: Choice, labels: Sequence[str], shares: Iterable[float]) -> np.ndarray:
    by_label = dict(zip(labels, shares, strict=True))
    return np.array([by_label[label] for label in question.criteria])


def _with_question(system: Wrapper, state: Content, question: Question) -> Prediction:
    """Puts the instructions after the state, for a system that reads only the state and the options."""
    parts = (request_text(part) for part in (state, question.instructions) if part)
    return system.ask("\n".join(parts), question)


def _none_option(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Adds the option "none of these"."""
    if not question.allow_null:
        return system.ask(state, question)
    label = "none of these"
    while label in question.criteria:
        label += "."
    changes = {"criteria": {**question.criteria, label: None}, "allow_null": False}
    prediction = system.ask(state, question.model_copy(update=changes))
    return Prediction(
        normalised(prediction.shares[:-1]), float(prediction.shares[-1]), None, prediction.notes
    )


def _none_noul(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Asks separately whether any option fits."""
    if not question.allow_null:
        return system.ask(state, question)
    prediction = system.ask(state, question.model_copy(update={"allow_null": False}))
    listed = [f"- {shown_option(label, question.criteria[label])}" for label in ranked(question)]
    fits = system.ask(
        state, Noul(instructions=extend_instructions(question, *listed, "Does any option fit?"))
    )
    system.slots_read += len(listed) - 1
    return Prediction(prediction.shares, float(fits.shares[0]), None, prediction.notes)


def _arbitrary_labels(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Replaces the labels with letters."""
    return system.ask(state, _lettered(question))


def _divide_empty(system: Wrapper, state: Content, question: Question) -> Prediction:
    """Divides out the answer that an empty state gets."""
    prediction, prior = system.ask(state, question), system.ask("", question)
    return replace(prediction, shares=normalised(prediction.shares / np.maximum(prior.shares, system.floor)))


def _ignore_labels(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Tells the model to go by the definitions."""
    instructions = extend_instructions(question, "Ignore the options' names; go by their definitions.")
    return system.ask(state, question.model_copy(update={"instructions": instructions}))


def _flag_disagreement(system: Wrapper, state: Content, question: Choice) -> Prediction:
    """Asks with the labels and with letters, and keeps the first answer only where the two agree."""
    named, lettered = system.ask_all(state, [question, _lettered(question)])
    return replace(
        named, notes={**named.notes, "kept": float(named.shares.argmax() == lettered.shares.argmax())}
    )


def arbitrary_labels(count: int) -> list[str]:
    return (
        list(ascii_uppercase[:count]) if count <= len(ascii_uppercase) else [str(n + 1) for n in range(count)]
    )


def _lettered(question: Choice) -> Choice:
    """Letters follow the texts and not the positions, so a wrapped Runoff still ignores the order."""
    letters = dict(zip(ranked(question), arbitrary_labels(len(question.criteria)), strict=True))
    criteria = {
        letters[label]: value or option_text(label, value) for label, value in question.criteria.items()
    }
    examples = {letters[label]: texts for label, texts in examples_of(question).items()}
    return question.model_copy(update={"criteria": criteria, "examples": examples or None})


RULES: dict[str, Callable[[Wrapper, Content, Any], Prediction]] = {
    "listwise": Wrapper.ask,
    "sorted": _sorted,
    "cyclic": _cyclic,
    "pointwise": _pointwise,
    "runoff": _runoff,
    "with-question": _with_question,
    "none-option": _none_option,
    "none-noul": _none_noul,
    "arbitrary-labels": _arbitrary_labels,
    "divide-empty": _divide_empty,
    "ignore-labels": _ignore_labels,
    "flag-disagreement": _flag_disagreement,
}
FOR_EVERY_TYPE = ("with-question", "divide-empty")  # the others change only a Choice
