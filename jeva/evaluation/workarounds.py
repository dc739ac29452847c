"""Wrappers that give a baseline a none outcome, show it the question, or loosen its hold on labels."""

from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from jeva.decisions import Choice, Content, Noul, Question, render_content
from jeva.decisions.prompts import extend_instructions, shown_option
from jeva.decisions.questions import examples_of, option_text
from jeva.evaluation.systems import Prediction, normalised, sorted_labels
from jeva.evaluation.wrappers import Wrapper


class WithQuestion(Wrapper):
    """Puts the instructions after the state, for a system that reads only the state and the options."""

    def decide_any(self, state: Content, question: Question) -> Prediction:
        parts = (render_content(part) for part in (state, question.instructions) if part)
        return self.ask("\n".join(parts), question)


class NoneOption(Wrapper):
    """Adds the option "none of these"."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        if not question.allow_null:
            return self.ask(state, question)
        label = "none of these"
        while label in question.criteria:
            label += "."
        changes = {"criteria": {**question.criteria, label: None}, "allow_null": False}
        prediction = self.ask(state, question.model_copy(update=changes))
        return Prediction(
            normalised(prediction.shares[:-1]), float(prediction.shares[-1]), None, prediction.notes
        )


class NoneNoul(Wrapper):
    """Asks separately whether any option fits."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        if not question.allow_null:
            return self.ask(state, question)
        prediction = self.ask(state, question.model_copy(update={"allow_null": False}))
        listed = [f"- {shown_option(label, question.criteria[label])}" for label in sorted_labels(question)]
        fits = self.ask(
            state, Noul(instructions=extend_instructions(question, *listed, "Does any option fit?"))
        )
        self._slots += len(listed) - 1
        return Prediction(prediction.shares, float(fits.shares[0]), None, prediction.notes)


class ArbitraryLabels(Wrapper):
    """Replaces the labels with letters."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        return self.ask(state, _lettered(question))


class DivideEmptyState(Wrapper):
    """Divides out the answer that an empty state gets."""

    def decide_any(self, state: Content, question: Question) -> Prediction:
        prediction, prior = self.ask(state, question), self.ask("", question)
        return replace(
            prediction, shares=normalised(prediction.shares / np.maximum(prior.shares, self.floor))
        )


class IgnoreLabels(Wrapper):
    """Tells the model to go by the definitions."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        instructions = extend_instructions(question, "Ignore the options' names; go by their definitions.")
        return self.ask(state, question.model_copy(update={"instructions": instructions}))


class FlagDisagreement(Wrapper):
    """Asks with the labels and with letters, and keeps the first answer only where the two agree."""

    def choose(self, state: Content, question: Choice) -> Prediction:
        named, lettered = self.ask_all(state, [question, _lettered(question)])
        return replace(
            named, notes={**named.notes, "kept": float(named.shares.argmax() == lettered.shares.argmax())}
        )


def arbitrary_labels(count: int) -> list[str]:
    return (
        list(ascii_uppercase[:count]) if count <= len(ascii_uppercase) else [str(n + 1) for n in range(count)]
    )


def _lettered(question: Choice) -> Choice:
    """Letters follow the texts and not the positions, so a wrapped Runoff still ignores the order."""
    letters = dict(zip(sorted_labels(question), arbitrary_labels(len(question.criteria)), strict=True))
    criteria = {
        letters[label]: value or option_text(label, value) for label, value in question.criteria.items()
    }
    examples = {letters[label]: texts for label, texts in examples_of(question).items()}
    return question.model_copy(update={"criteria": criteria, "examples": examples or None})
