"""Greetings, signatures, quoted replies and filler, put around a request so that a model looks past them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from jeva.data.synthetic.phrases import pick, read_phrases
from jeva.data.tasks import Task
from jeva.decisions import Content, render_content
from jeva.decisions.conversations import messages_in

LONGEST_REQUEST = 500  # characters. With its clutter, a longer one would seldom fit a window
FILLER_WORDS = (5, 70)
SWAPPED_WORDS = (0, 0.3, 0.6)  # of a filler sentence, so that filler is more than these few sentences
FEWEST_TELLING_ROWS = 3
# How often each set of kinds is drawn.
MIXTURE = {
    ("greeting", "signature"): 5,
    ("greeting",): 1,
    ("signature",): 1,
    ("quote",): 5,
    ("greeting", "signature", "quote"): 2,
    ("quote above",): 1,
    ("filler",): 8,
    ("greeting", "filler", "signature"): 1,
    ("markup",): 1,
}


@dataclass(frozen=True)
class Clutter:
    """The clutter for one task's rows."""

    rate: float
    requests: Sequence[str]  # to be quoted
    words: Sequence[str]  # for filler
    telling: Collection[str]  # the kinds that are left out

    @classmethod
    def for_task(cls, task: Task, rate: float, vocabulary: Sequence[str]) -> "Clutter":
        texts = [_main_text(record.state) for record in task.records]
        options = (str(question.options) for question in task.questions())
        own = {word for text in (*texts, *options) for word in re.findall(r"[^\W_]+", text.lower())}
        return cls(
            rate,
            [text for text in texts if 0 < len(text) <= LONGEST_REQUEST],
            [word for word in vocabulary if word.lower() not in own],
            telling_kinds(task),
        )

    def around(self, state: Content, rng: np.random.Generator) -> Content | None:
        """The state with clutter, or None for one that is left alone this time."""
        text = request = _main_text(state)
        if rng.random() >= self.rate or not 0 < len(text) <= LONGEST_REQUEST:
            return None
        drawn = pick([kinds for kinds, weight in MIXTURE.items() for _ in range(weight)], rng)
        kinds = {kind for kind in drawn if kind.split()[0] not in self.telling}
        if "markup" in kinds:
            text = _phrase("markup", rng, request=text)
        if "filler" in kinds:
            count = int(rng.integers(*FILLER_WORDS))
            before = pick([0, count, count, int(rng.integers(count))], rng)
            text = f"{self._filler(before, rng)} {text} {self._filler(count - before, rng)}".strip()
        if "greeting" in kinds:
            text = f"{_phrase('greeting', rng)}\n{text}"
        if "signature" in kinds:
            text = f"{text}\n{_phrase('signature', rng)}"
        if "quote" in kinds:
            quoted = self._quoted(rng)
            text = f"{text}\n\n{_phrase('quote', rng, quoted=quoted, marked=_marked(quoted))}"
        if "quote above" in kinds:
            text = f"{_phrase('attribution', rng)}\n{_marked(pick(self.requests, rng))}\n\n{text}"
        if text == request:
            return None
        if isinstance(state, dict):
            return {key: text if part is request else part for key, part in state.items()}
        return text

    def alone(self, rng: np.random.Generator) -> str:
        """A stretch that holds no request."""
        if "quote" not in self.telling and rng.random() < 1 / 3:
            return _marked(self._quoted(rng))
        return self._filler(int(rng.integers(20, FILLER_WORDS[1])), rng)

    def _quoted(self, rng: np.random.Generator) -> str:
        return "\n".join(pick(self.requests, rng) for _ in range(pick([1, 1, 2, 3], rng)))

    def _filler(self, count: int, rng: np.random.Generator) -> str:
        words: list[str] = []
        while len(words) < count:
            swapped = pick(SWAPPED_WORDS, rng) if self.words else 0
            sentence = _phrase(pick(["filler", "rambling"], rng), rng).split()
            words += [pick(self.words, rng) if rng.random() < swapped else word for word in sentence]
        return " ".join(words)


def telling_kinds(task: Task) -> set[str]:
    """The kinds of clutter that go with some answer in these rows, as a greeting does with "polite"."""
    texts = [render_content(record.state).lower() for record in task.records]
    answers = [
        [(name, label) for name, gold in record.gold.items() for label in gold.labels or ()]
        for record in task.records
    ]
    everywhere, telling = Counter(answer for own in answers for answer in own), set()
    for kind, cues in read_phrases("clutter")["cues"].items():
        cued = [own for text, own in zip(texts, answers, strict=True) if re.search(cues, text)]
        for answer, count in Counter(answer for own in cued for answer in own).items():
            share, elsewhere = (
                count / len(cued),
                (everywhere[answer] - count) / max(len(texts) - len(cued), 1),
            )
            if count >= FEWEST_TELLING_ROWS and len(cued) < len(texts) and share > max(0.25, 4 * elsewhere):
                telling.add(kind)
    return telling


def _main_text(state: Content) -> str:
    """Of several columns, the longest. A conversation has clutter of its own."""
    if messages_in(state):
        return ""
    parts = state.values() if isinstance(state, dict) else [state]
    return max((part for part in parts if isinstance(part, str)), key=len, default="")


def _marked(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _phrase(name: str, rng: np.random.Generator, **given: str) -> str:
    def filled(match: re.Match[str]) -> str:
        if match[0] == "#":
            return str(rng.integers(10))
        return given[match[1]] if match[1] in given else _phrase(match[1], rng)

    return re.sub(r"#|\{(\w+)\}", filled, pick(read_phrases("clutter")["phrases"][name], rng))
