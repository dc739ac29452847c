"""What is kept out of training: validation rows, and options that show how ones added later will do."""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from jeva.decisions import Choice, Record, Tags
from jeva.decisions.questions import with_options
from jeva.errors import JevaError

logger = logging.getLogger(__name__)


def gold_labels(record: Record) -> tuple[str, ...]:
    return tuple(label for gold in record.gold.values() for label in gold.labels or ())


class HeldOutOptions:
    """A fraction of the options that are ever right. With a fraction of 0, it changes nothing."""

    def __init__(
        self, records: Sequence[Record], fraction: float, rng: np.random.Generator, setting: str
    ) -> None:
        """`setting` is what a message blames."""
        self.labels: set[str] = set()
        if not fraction:
            return
        first = records[0].questions
        is_shared = all(record.questions is first or record.questions == first for record in records)
        if not is_shared or [type(question) for question in first.values()] != [Choice]:
            raise JevaError(f"{setting} needs rows that all choose from one option set, as a table's do.")
        if any(gold.probabilities is not None for record in records for gold in record.gold.values()):
            raise JevaError(f"{setting} needs labels as gold, and some rows have probabilities.")
        used = sorted({label for record in records for label in gold_labels(record)})
        count = max(1, round(fraction * len(used)))
        if len(used) - count < 2:
            raise JevaError(
                f"{setting} {fraction} leaves fewer than two of the {len(used)} options to train on."
            )
        logger.info("%d of %d options are kept out of training, as wrong options too.", count, len(used))
        self.labels = {used[index] for index in rng.permutation(len(used))[:count]}

    def are_right_for(self, record: Record) -> bool:
        return bool(self.labels) and not self.labels.isdisjoint(gold_labels(record))

    def removed_from(self, records: Sequence[Record]) -> list[Record]:
        """The same rows, asked without the held-out options."""
        if not self.labels:
            return list(records)
        [(name, choice)] = records[0].questions.items()
        assert isinstance(choice, Choice)
        questions = {
            name: with_options(choice, (label for label in choice.criteria if label not in self.labels))
        }
        return [replace(record, questions=questions) for record in records]


def hold_out_rows(
    records: list[Record], keys: Sequence[Hashable], indices: list[int], count: int, rng: np.random.Generator
) -> set[int]:
    """Rows with one key stay together, and no label loses more than half of its rows."""
    by_key = defaultdict(list)
    for index in indices:
        if records[index].gold:
            by_key[keys[index]].append(index)
    groups = list(by_key.values())
    uses = Counter(label for index in indices for label in gold_labels(records[index]))

    def kind(index: int) -> tuple[str, ...]:
        """Of several labels, the rarest."""
        labels, questions = gold_labels(records[index]), records[index].questions.values()
        is_tagged = any(isinstance(question, Tags) for question in questions)
        return tuple(sorted(labels, key=lambda label: (uses[label], label))[:1]) if is_tagged else labels

    spare = Counter({key: rows // 2 for key, rows in Counter(map(kind, indices)).items()})
    held_out: set[int] = set()
    order = [groups[position] for position in rng.permutation(len(groups))]
    for group in order:
        needed = Counter(map(kind, group))
        if len(held_out) < count and all(spare[key] >= rows for key, rows in needed.items()):
            spare.subtract(needed)
            held_out.update(group)
    # Where every row has an answer of its own, as in retrieval, there is no label to protect.
    if len(held_out) < count / 2 and len(groups) >= 20:
        held_out = {index for group in order[:count] for index in group}
    return held_out
