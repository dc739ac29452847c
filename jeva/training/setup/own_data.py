"""A user's file as training and validation tasks."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jeva.artifacts.metadata import ModelMetadata
from jeva.data.formats.grid import column_key
from jeva.data.schedule import generator
from jeva.data.tables.questions import QUESTION_NAME
from jeva.data.tasks import Task
from jeva.data.user_data import LoadedData, load_user_data
from jeva.decisions import Choice, Question, Record
from jeva.decisions.content import text_key
from jeva.decisions.questions import examples_of
from jeva.errors import JevaError
from jeva.tools.check import weaknesses
from jeva.training.setup.holdout import choose_unseen, gold_labels, without_options
from jeva.training.setup.recipe import OWN_SOURCE, OwnData

logger = logging.getLogger(__name__)

UNSEEN_TASK = "unseen options"


class OwnTasks(NamedTuple):
    training: Task
    validation: list[Task]
    named_columns: bool  # whether its questions are a table's label columns


def load_own_tasks(settings: OwnData, start: ModelMetadata, seed: int, most_rows: int) -> OwnTasks:
    data = _load(settings, start)
    logger.info("Read %s rows. `jeva data check` shows how.", f"{len(data.records):,}")
    for warning in weaknesses(data):
        logger.warning("%s", warning)

    unseen: set[str] = set()
    if settings.holdout_options:
        rng = generator(seed, "unseen options")
        unseen = choose_unseen(data.records, settings.holdout_options, rng, "--holdout-options")
    is_unseen = [not unseen.isdisjoint(gold_labels(record)) for record in data.records]
    seen = [index for index, hidden in enumerate(is_unseen) if not hidden]
    count = min(most_rows, math.ceil(settings.validation_share * len(seen)))
    held_out = _hold_out_rows(data.records, seen, count, generator(seed, "validation rows"))
    if not held_out:
        raise JevaError(f"{settings.file} has too few rows to validate on: no label has two different texts.")

    trainable = replace(data, records=without_options(data.records, unseen)) if unseen else data
    validation = [_task(OWN_SOURCE, data, sorted(held_out))]
    if unseen:
        validation.append(
            _task(UNSEEN_TASK, data, [index for index, hidden in enumerate(is_unseen) if hidden])
        )
    named_columns = data.table is not None and list(data.questions or ()) != [QUESTION_NAME]
    return OwnTasks(
        _task(OWN_SOURCE, trainable, [i for i in seen if i not in held_out]), validation, named_columns
    )


def _load(settings: OwnData, start: ModelMetadata) -> LoadedData:
    """A model of a sheet's columns goes on with its questions, unless another column is named."""
    remembered = start.remembered_questions()
    if remembered and start.reading.get("named_columns"):
        if set(map(column_key, settings.label_columns)) <= set(map(column_key, remembered)):
            return load_user_data(settings, questions=remembered, usual=start.reading)
        logger.warning("A label column is new, so the model's questions give way to those of this table.")
    return _continue_asking(load_user_data(settings, usual=start.reading), remembered, settings)


def _continue_asking(
    data: LoadedData, remembered: Mapping[str, Question] | None, settings: OwnData
) -> LoadedData:
    """A router that goes on training keeps its wording and, if the table's labels meet them, its options."""
    if len(remembered or {}) != 1 or len(data.questions or {}) != 1:
        return data
    [before], [now] = (remembered or {}).values(), (data.questions or {}).values()
    if not isinstance(before, Choice) or not isinstance(now, Choice):
        return data
    changes: dict[str, Any] = {} if settings.question else {"instructions": before.instructions}
    new = now.criteria.keys() - before.criteria.keys()
    if not settings.options and not any(now.criteria.values()) and len(new) < len(now.criteria):
        logger.info("Keeping the model's %d options, and adding %d.", len(before.criteria), len(new))
        changes["criteria"] = now.criteria | before.criteria
        changes["examples"] = {**examples_of(before), **examples_of(now)} or None
    return _ask_instead(data, changes)


def _task(name: str, data: LoadedData, indices: list[int]) -> Task:
    return Task(name, [data.records[i] for i in indices], places=[data.places[i] for i in indices])


def _ask_instead(data: LoadedData, changes: dict[str, Any]) -> LoadedData:
    questions = {
        name: question.model_copy(update=changes) for name, question in (data.questions or {}).items()
    }
    return replace(
        data, records=[replace(record, questions=questions) for record in data.records], questions=questions
    )


def _hold_out_rows(
    records: list[Record], indices: list[int], count: int, rng: np.random.Generator
) -> set[int]:
    """Rows with one text stay together, and no label loses more than half of its rows."""
    by_text = defaultdict(list)
    for index in indices:
        if records[index].gold:
            by_text[text_key(records[index].state)].append(index)
    groups = list(by_text.values())

    def kind(index: int) -> tuple[str, ...]:
        return gold_labels(records[index])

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
