"""How a state, a question and an option become the texts that the encoder reads."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from jeva.decisions.content import Content, render_content
from jeva.decisions.questions import Noul, Question, Score, examples_of, option_text
from jeva.errors import LimitError
from jeva.settings import Settings

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Text(NamedTuple):
    """Truncation may shorten `body`, and never what the template puts around it."""

    before: str
    body: str
    after: str
    others: tuple[
        str, ...
    ] = ()  # more bodies of one option. Each is read alone, and the vectors are averaged

    def __str__(self) -> str:
        return self.before + self.body + self.after

    @property
    def parts(self) -> list["Text"]:
        return (
            [Text(self.before, body, self.after) for body in (self.body, *self.others)]
            if self.others
            else [self]
        )

    def with_examples(self, examples: Iterable[Content], *, instead: bool) -> "Text":
        """They are sorted, so that their order cannot matter."""
        bodies = sorted(set(map(render_content, examples)))
        if not bodies:
            return self
        first = bodies[0] if instead else self.body
        return self._replace(body=first, others=tuple(body for body in bodies if body != first))


def refuse_examples(options: Iterable[Text]) -> None:
    """For a joint model."""
    if any(text.others for text in options):
        raise LimitError("A joint model reads one text for each option, so it cannot take examples.")


class Templates(Settings):
    """Stored with a model. `{type}` is the question's type; without `{question}` a model has one question."""

    state: str = "{state}\n{question}"
    option: str = "{option}"
    option_style: Literal["definition", "labelled"] = "definition"
    noul_criteria: bool = True  # without them, a Noul's options are the bare words false and true

    @model_validator(mode="after")
    def _placeholders_are_known(self) -> Self:
        for body, optional in (("state", {"question", "type"}), ("option", {"type"})):
            names = _PLACEHOLDER.findall(getattr(self, body))
            if names.count(body) != 1:
                raise ValueError(f"{body}: must hold {{{body}}} exactly once")
            if unknown := set(names) - optional - {body}:
                raise ValueError(f"{body}: {{{min(unknown)}}} is not a placeholder of this template")
        return self

    @property
    def reads_question(self) -> bool:
        return "{question}" in self.state

    @property
    def state_comes_first(self) -> bool:
        return not _PLACEHOLDER.search(self.state.partition("{state}")[0])

    def render_state(self, state: Content, kind: str, instructions: Content | None) -> Text:
        fields = {"type": kind, "question": "" if instructions is None else render_content(instructions)}
        before, after = _around(self.state, "{state}", fields)
        return Text(before, render_content(state), after)

    def render_as_option(self, content: Content, kind: str) -> Text:
        before, after = _around(self.option, "{option}", {"type": kind})
        return Text(before, render_content(content), after)

    def render_options(self, question: Question) -> list[Text]:
        """One text for each of `question.options`, in their order."""
        before, after = _around(self.option, "{option}", {"type": question.type})
        if isinstance(question, Noul) and not self.noul_criteria:
            return [Text(before, label, after) for label in question.options]
        labelled = self.option_style == "labelled" and not isinstance(question, Score)
        render = _labelled_text if labelled else option_text
        texts = [Text(before, render(label, value), after) for label, value in question.options.items()]
        if examples := examples_of(question):
            return [
                text.with_examples(examples.get(label, ()), instead=not (value or labelled))
                for text, (label, value) in zip(texts, question.options.items(), strict=True)
            ]
        return texts


def _labelled_text(label: str, definition: Content | None) -> str:
    return label if definition is None else f"{label}: {render_content(definition)}"


def _around(template: str, body: str, fields: Mapping[str, str]) -> tuple[str, str]:
    # One pass over the template alone, so braces in a user's text are never read as placeholders.
    before, after = (_PLACEHOLDER.sub(lambda match: fields[match[1]], part) for part in template.split(body))
    return before, after


class OptionSet:
    """A question's distinct option texts, sorted, so that nothing downstream can see the given order."""

    def __init__(self, question: Question, templates: Templates) -> None:
        rendered = templates.render_options(question)
        self.texts = sorted(set(rendered))
        slot_of = {text: slot for slot, text in enumerate(self.texts)}
        self.slots = {label: slot_of[text] for label, text in zip(question.options, rendered, strict=True)}
        self.counts = np.bincount(list(self.slots.values()))  # how many labels share each text

    def __len__(self) -> int:
        return len(self.texts)
