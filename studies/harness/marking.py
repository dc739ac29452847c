"""Asking a run a source's questions, and marking each answer with and without words and a second look."""

from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from jeva import Choice, Jeva
from jeva.artifacts.opening import open_model
from jeva.data.sources import load_source
from jeva.data.tasks import Example, Task
from jeva.decisions.gold import right_outcomes
from jeva.decisions.templates import OptionSet, Text
from jeva.inference.predictor import BATCH_RECORDS, Ask, Predictor
from jeva.metrics import statistics
from jeva.metrics.intervals import bootstrap, percentile_interval, proportion_interval
from studies.harness.bench import Bench
from studies.harness.rows import percent


class Rows(NamedTuple):
    """A seeded sample of the questions that have a right option."""

    source: str
    size: int | None = None
    split: Any = "test"
    options: int | None = None  # of a shared set: all of the sample's answers, and others at random
    looks: bool = True  # whether to spend time on a second look

    def examples(self, bench: Bench) -> list[Example]:
        task = Task(self.source, load_source(self.source).records(self.split))
        shuffled = (task[index] for index in np.random.default_rng(0).permutation(len(task)))
        return list(islice(filter(_right, shuffled), bench.size(self.size or len(task))))


class Marks(NamedTuple):
    """One value for each question. The first three say whether the best option was right."""

    vectors_alone: list[bool]
    first_pass: list[bool]
    whole: list[bool]
    says_none: list[bool]
    last_share: list[float]  # of a Noul, the chance of true


def mark(bench: Bench, run: Path, rows: Rows) -> Marks:
    return Marks(*bench.once(("marks", run.name, rows), lambda: _marks(bench, _predictor(run), rows)))


@lru_cache(1)
def _predictor(run: Path) -> Predictor:
    runtime = Jeva.from_pretrained(run, dtype="auto").runtime
    return Predictor(runtime, truncate=True, metadata=open_model(run).metadata)


def _marks(bench: Bench, predictor: Predictor, rows: Rows) -> Marks:
    examples = rows.examples(bench)
    questions = {id(one.question): one.question for one in examples}
    sets = {key: OptionSet(question, predictor.templates) for key, question in questions.items()}
    for key, options in sets.items():
        if len(options) > (size := 16 if bench.is_smoke else rows.options or len(options)):
            answers = [options.slots[label] for one in examples for label in _right(one)]
            slots = dict.fromkeys([*answers, *np.random.default_rng(0).permutation(len(options))])
            sets[key] = options.among(np.sort(list(slots)[:size]))

    marks, known, read = Marks([], [], [], [], []), dict[Text, Any](), cache(predictor.embedder.windows)
    for start in range(0, len(examples), BATCH_RECORDS):
        batch = examples[start : start + BATCH_RECORDS]
        asks = [Ask(one.state, one.question, sets[id(one.question)], second_look=rows.looks) for one in batch]
        plain = [ask._replace(second_look=False) for ask in asks]
        with patch.object(predictor.embedder, "windows", lambda texts: read(tuple(texts))):
            whole, first = predictor.score(asks, known), predictor.score(plain, known)
            with patch.object(predictor.runtime, "word_weight", lambda: 0.0):
                alone = predictor.score(plain, known)
        for column, outputs in zip(marks[:3], (alone, first, whole), strict=True):
            for one, ask, output in zip(batch, asks, outputs, strict=True):
                best = list(ask.options.slots.values())[np.argmax(output.shares)]
                column.append(any(ask.options.slots.get(label) == best for label in _right(one)))
        for one, output in zip(batch, whole, strict=True):
            allows_none = isinstance(one.question, Choice) and one.question.allow_null
            marks.says_none.append(allows_none and output.margin <= 0)
            marks.last_share.append(output.shares[-1])
    return marks


def _right(example: Example) -> list[str]:
    return [label for label in right_outcomes(example.gold, example.question) if label is not None]


def majority(examples: list[Example]) -> str:
    """The accuracy of always giving the commonest label."""
    return percent(statistics.majority_is_right([0] * len(examples), list(map(_right, examples))))


def rate(flags: list[bool]) -> str:
    """With Wilson's 95% interval."""
    low, high = map(percent, proportion_interval(sum(flags), len(flags)))
    return f"{percent(flags)} [{low}, {high}]"


def auroc(marks: Marks, examples: list[Example]) -> str:
    """Of Nouls, with a bootstrap interval in which a state's questions are drawn together."""
    area = statistics.auroc(
        np.array(marks.last_share), np.array([float("true" in _right(one)) for one in examples])
    )
    bounds = percentile_interval(bootstrap([area], [str(one.state) for one in examples])[0]) or ()
    return f"{percent(statistics.value_of(area, len(examples)))} [{', '.join(map(percent, bounds))}]"
