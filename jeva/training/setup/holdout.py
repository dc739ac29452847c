"""Keeping some options out of training, to see and to calibrate how options added later will do."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jeva.decisions import Choice, Record
from jeva.decisions.questions import with_options
from jeva.errors import JevaError

logger = logging.getLogger(__name__)


def gold_labels(record: Record) -> tuple[str, ...]:
    return tuple(label for gold in record.gold.values() for label in gold.labels or ())


def choose_unseen(
    records: Sequence[Record], share: float, rng: np.random.Generator, setting: str
) -> set[str]:
    """A share of the options that are ever right. `setting` is what a message blames."""
    first = records[0].questions
    is_shared = all(record.questions is first or record.questions == first for record in records)
    if not is_shared or [type(question) for question in first.values()] != [Choice]:
        raise JevaError(f"{setting} needs rows that all choose from one option set, as a table's do.")
    if any(gold.probabilities is not None for record in records for gold in record.gold.values()):
        raise JevaError(f"{setting} needs labels as gold, and some rows have probabilities.")
    used = sorted({label for record in records for label in gold_labels(record)})
    count = max(1, round(share * len(used)))
    if len(used) - count < 2:
        raise JevaError(f"{setting} {share} leaves fewer than two of the {len(used)} options to train on.")
    logger.info("%d of %d options are kept out of training, as wrong options too.", count, len(used))
    return {used[index] for index in rng.permutation(len(used))[:count]}


def without_options(records: Sequence[Record], unseen: set[str]) -> list[Record]:
    """The same rows, asked without those options."""
    [(name, choice)] = records[0].questions.items()
    assert isinstance(choice, Choice)
    questions = {name: with_options(choice, (label for label in choice.criteria if label not in unseen))}
    return [replace(record, questions=questions) for record in records]
