"""How a state, a question and an option become the texts that a model reads."""

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from jeva.config import Settings
from jeva.decisions.content import Content, render_content
from jeva.decisions.conversations import Turn, as_conversation, latest_step
from jeva.decisions.html import as_shown
from jeva.decisions.questions import Noul, Question, Score, examples_of, option_text
from jeva.errors import LimitError

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_WORD_BREAK = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


class Text(NamedTuple):
    """Truncation may shorten `body`, and never what the template puts around it."""

    before: str
    body: str
    after: str
    others: tuple[
        str, ...
    ] = ()  # more bodies of one option. Each is read alone, and the vectors are averaged
    earlier: tuple[Turn, ...] = ()  # in a conversation, whose last user turn is `body`
    later: tuple[Turn, ...] = ()
    step: str = ""  # read after `body`, where there is room

    def __str__(self) -> str:
        return self.before + self.body + self.after

    @property
    def history(self) -> tuple[Turn, ...]:
        return self.earlier + self.later

    @property
    def request(self) -> "Text":
        """Without its history, but for the latest call: one request may take several, each in its turn."""
        return self._replace(earlier=(), later=(), step=latest_step(self.later))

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
    """Holds `{state}`, and may hold `{question}` and `{type}`."""
    option: str = "{option}"
    """Holds `{option}`, and may hold `{type}`."""
    option_style: Literal["definition", "labelled"] = "definition"
    """`labelled` renders an option as `label: definition`, so its name can change an answer."""
    noul_criteria: bool = True
    """Whether a Noul's criteria are read. The authors' checkpoint does not read them."""
    noul: str = ""
    """The state template for Nouls. By default, they use `state`."""
    false_word: str = ""
    """If set, the false option of every Noul. A Noul's criteria then follow its question."""
    true_word: str = ""
    """Likewise, the true option. Quote it, or YAML reads `"Yes"` as a boolean."""
    split_identifiers: bool = Field(default=False, exclude_if=lambda splits: not splits)
    """Read `getWeather` and `get_weather` in an option as two words."""
    html_as_text: bool = False
    """Read a state that is HTML as the text that it shows. Training on your own file turns it on, unless
    markup helps to tell its labels apart.
    """
    conversations: bool = Field(default=True, exclude_if=bool)
    """Read a state of `messages` as a conversation, and not as JSON."""
    control_tokens: str = ""
    """Tokens, separated by spaces, that are broken up where they occur in a user's text. The tokenizer's own
    control tokens always are.
    """

    @model_validator(mode="after")
    def _placeholders_are_known(self) -> Self:
        for key in ("state", "option", "noul") if self.noul else ("state", "option"):
            body, optional = ("option", {"type"}) if key == "option" else ("state", {"question", "type"})
            names = _PLACEHOLDER.findall(getattr(self, key))
            if names.count(body) != 1:
                raise ValueError(f"{key}: must hold {{{body}}} exactly once")
            if unknown := set(names) - optional - {body}:
                raise ValueError(f"{key}: {{{min(unknown)}}} is not a placeholder of this template")
        if self.noul and self.reads_question and "{question}" not in self.noul:
            raise ValueError("noul: must hold {question}, as the state's template does")
        if self.true_word and self.true_word == self.false_word:
            raise ValueError("true_word and false_word must differ")
        return self

    @property
    def reads_question(self) -> bool:
        return "{question}" in self.state

    @property
    def state_comes_first(self) -> bool:
        return not _PLACEHOLDER.search(self.state.partition("{state}")[0])

    @property
    def answer_words(self) -> list[str]:
        """False first. Empty where a Noul's options are its criteria."""
        is_set = self.false_word or self.true_word
        return [self.false_word or "false", self.true_word or "true"] if is_set else []

    def render_state(self, state: Content, question: Question, wording: Content | None = None) -> Text:
        """`wording` replaces the question's own instructions."""
        wording = question.instructions if wording is None else wording
        parts, template = [] if wording is None else [render_content(wording)], self.state
        if isinstance(question, Noul):
            parts, template = [*parts, *self._criteria(question)], self.noul or template
        fields = {"type": question.type, "question": self._as_text(" ".join(parts))}
        before, after = _around(template, "{state}", fields)
        if not (self.conversations and (conversation := as_conversation(state))):
            return Text(before, self._as_body(state), after)
        earlier, later = (
            tuple(Turn(*map(self._as_text, turn)) for turn in turns)
            for turns in (conversation.earlier, conversation.later)
        )
        return Text(before, self._as_body(conversation.request), after, (), earlier, later)

    def _as_body(self, state: Content) -> str:
        return self._as_text(as_shown(state) if self.html_as_text else state)

    def _criteria(self, question: Noul) -> list[str]:
        """As a remark after the question. Before it, they cost flan-t5 20 points of RTE."""
        sides = zip(question.options.values(), self.answer_words if self.noul_criteria else (), strict=False)
        remarks = [f"{render_content(side)}: {word.strip()}." for side, word in sides if side]
        return [f"({' '.join(reversed(remarks))})"] if remarks else []

    def _as_text(self, content: Content) -> str:
        return as_plain_text(render_content(content), self.control_tokens)

    def render_as_option(self, content: Content, kind: str) -> Text:
        before, after = _around(self.option, "{option}", {"type": kind})
        return Text(before, self._as_text(content), after)

    def render_options(self, question: Question) -> list[Text]:
        """One text for each of `question.options`, in their order."""
        before, after = _around(self.option, "{option}", {"type": question.type})
        if isinstance(question, Noul) and (self.answer_words or not self.noul_criteria):
            return [Text(before, word, after) for word in self.answer_words or question.options]
        labelled = self.option_style == "labelled" and not isinstance(question, Score)
        render = _labelled_text if labelled else option_text
        bodies: Iterable[str] = (render(*option) for option in question.options.items())
        bodies = map(identifiers_as_words, bodies) if self.split_identifiers else bodies
        texts = [Text(before, self._as_text(body), after) for body in bodies]
        if examples := examples_of(question):
            return [
                text.with_examples(
                    map(self._as_text, examples.get(label, ())), instead=not (value or labelled)
                )
                for text, (label, value) in zip(texts, question.options.items(), strict=True)
            ]
        return texts


def identifiers_as_words(text: str) -> str:
    return _WORD_BREAK.sub(" ", text)


def as_plain_text(text: str, control_tokens: str) -> str:
    """A space after its first character makes a control token ordinary text."""
    if not control_tokens:
        return text
    pattern = _first_characters(control_tokens)
    if not text.isascii() and pattern.search(folded := unicodedata.normalize("NFKC", text)):
        text = folded  # as a tokenizer may, which would make a token of its full-width twin
    return pattern.sub(r"\g<0> ", text)


@lru_cache
def _first_characters(tokens: str) -> re.Pattern[str]:
    rests: dict[str, list[str]] = defaultdict(list)
    for token in tokens.split():
        rests[token[0]] += [re.escape(token[1:])] if token[1:] else []
    ways = (f"{re.escape(first)}(?={'|'.join(own)})" for first, own in rests.items() if own)
    return re.compile("|".join(ways) or "(?!)", re.IGNORECASE)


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

    @cached_property
    def _labels(self) -> dict[int, list[str]]:
        by_slot = defaultdict(list)
        for label, slot in self.slots.items():
            by_slot[slot].append(label)
        return by_slot

    def among(self, slots: np.ndarray) -> "OptionSet":
        """Only these of `texts`, which ascend."""
        if len(slots) == len(self):
            return self
        part = object.__new__(OptionSet)
        part.texts, part.counts = [self.texts[slot] for slot in slots], self.counts[slots]
        part.slots = {label: new for new, slot in enumerate(slots.tolist()) for label in self._labels[slot]}
        return part

    def checksums(self) -> list[int]:
        """One for each of `texts`."""
        return [zlib.crc32("\n".join([text.body, *text.others]).encode()) for text in self.texts]

    def labels_among(self, checksums: Collection[int]) -> set[str]:
        own = self.checksums()
        return {label for label, slot in self.slots.items() if own[slot] in checksums}
