"""Which of a source's options its option bank holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jeva.data.tasks import Task
from jeva.decisions import Choice, Question
from jeva.decisions.templates import OptionSet, Templates


@dataclass(frozen=True, eq=False)
class BankedSet:
    """A source's most used option set, or as much of it as there is room for."""

    source: str
    question: Question
    options: OptionSet
    slots: np.ndarray  # ascending, one for each of the bank's vectors

    @classmethod
    def of(
        cls, source: str, task: Task, templates: Templates, size: int, rng: np.random.Generator
    ) -> Self | None:
        """None if its rows share no large Choice. Options that are some row's answer get room first."""
        question = task.questions()[0]
        options = task.option_set(question, templates)
        is_shared = task.option_set(question, templates) is options  # a task keeps only large, shared sets
        if not (isinstance(question, Choice) and is_shared):
            return None
        order = rng.permutation(len(options))
        if len(options) > size:
            golds = (example.gold.target(question) for example in task if example.question is question)
            answers = [options.slots[label] for gold in golds for label in gold.mass]
            order = order[np.argsort(~np.isin(order, answers), kind="stable")]
        return cls(source, question, options, np.sort(order[:size]))
