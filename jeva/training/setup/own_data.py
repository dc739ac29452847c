"""A user's file as training and validation tasks."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from jeva.data.formats.grid import column_key
from jeva.data.schedule import generator
from jeva.data.tables.options import OptionList
from jeva.data.tables.questions import QUESTION_NAME, TableSchema
from jeva.data.tasks import Task
from jeva.data.user_data import LoadedData, load_user_data
from jeva.decisions import Choice, Question
from jeva.errors import JevaError
from jeva.tools.check import weaknesses
from jeva.training.setup.holdout import HeldOutOptions, hold_out_rows
from jeva.training.setup.recipe import OWN_SOURCE, OwnData, Recipe

logger = logging.getLogger(__name__)

UNSEEN_TASK = "unseen options"


class OwnTasks(NamedTuple):
    training: Task
    validation: list[Task]
    named_columns: bool  # whether its questions are a table's label columns


def load_own_tasks(settings: OwnData, schema: TableSchema, recipe: Recipe) -> OwnTasks:
    data = _load(settings, schema)
    logger.info("Read %s rows. `jeva data check` shows how.", f"{len(data.records):,}")
    for warning in weaknesses(data):
        logger.warning("%s", warning)

    rng = generator(recipe.seed, "unseen options")
    setting = "--holdout-options" if settings.holdout_options else f"validation.holdout_options.{OWN_SOURCE}"
    options = HeldOutOptions(data.records, recipe.holdout_fraction(OWN_SOURCE), rng, setting)
    seen = [index for index, record in enumerate(data.records) if not options.are_right_for(record)]
    unseen = [index for index, record in enumerate(data.records) if options.are_right_for(record)]
    count = min(recipe.validation.rows, math.ceil(settings.validation_share * len(seen)))
    held_out = hold_out_rows(data.records, seen, count, generator(recipe.seed, "validation rows"))
    if not held_out:
        raise JevaError(f"{settings.file} has too few rows to validate on: no label has two different texts.")

    trainable = replace(data, records=options.removed_from(data.records))
    return OwnTasks(
        _task(OWN_SOURCE, trainable, [index for index in seen if index not in held_out]),
        [_task(OWN_SOURCE, data, sorted(held_out)), *([_task(UNSEEN_TASK, data, unseen)] if unseen else [])],
        named_columns=data.table is not None and list(data.questions or ()) != [QUESTION_NAME],
    )


def _load(settings: OwnData, schema: TableSchema) -> LoadedData:
    """A model of a sheet's columns goes on with its questions, unless another column is named."""
    if schema.questions and schema.named_columns:
        if set(map(column_key, settings.label_column)) <= set(map(column_key, schema.questions)):
            return load_user_data(settings, schema)
        logger.warning("A label column is new, so the model's questions give way to those of this table.")
    return _continue_asking(
        load_user_data(settings, replace(schema, questions=None)), schema.questions, settings
    )


def _continue_asking(
    data: LoadedData, remembered: Mapping[str, Question] | None, settings: OwnData
) -> LoadedData:
    """A router that goes on training keeps its wording and, if the table's labels meet them, its options."""
    if len(remembered or {}) != 1 or len(data.questions or {}) != 1:
        return data
    [before], [(name, now)] = (remembered or {}).values(), (data.questions or {}).items()
    if not isinstance(before, Choice) or not isinstance(now, Choice):
        return data
    changes: dict[str, Any] = {} if settings.question else {"instructions": before.instructions}
    new = now.criteria.keys() - before.criteria.keys()
    if not settings.options and not any(now.criteria.values()) and len(new) < len(now.criteria):
        logger.info("Keeping the model's %d options, and adding %d.", len(before.criteria), len(new))
        definitions, examples = OptionList.of(before).merged(OptionList.of(now))
        changes |= {"criteria": now.criteria | definitions, "examples": examples or None}
    questions = {name: now.model_copy(update=changes)}
    records = [replace(record, questions=questions) for record in data.records]
    return replace(data, records=records, questions=questions)


def _task(name: str, data: LoadedData, indices: list[int]) -> Task:
    return Task(name, [data.records[i] for i in indices], places=[data.places[i] for i in indices])
