"""A user's file as training and validation tasks."""

import logging
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from jeva.artifacts.checkpoints import Checkpoint, Rules
from jeva.artifacts.run_index import find_run, run_around
from jeva.artifacts.run_rows import Rows, file_size, read_rows
from jeva.artifacts.saved import SavedModel
from jeva.data.copies import copy_groups
from jeva.data.formats.grid import column_key
from jeva.data.groups import by_opening, hold_out_groups
from jeva.data.holdout import HeldOutOptions, hold_out_rows
from jeva.data.schedule import generator
from jeva.data.tables.questions import QUESTION_NAME, TableSchema, labelled_question
from jeva.data.tasks import Task
from jeva.data.user_data import LoadedData, load_user_data
from jeva.decisions import Choice, Record, Tags
from jeva.decisions.content import text_key
from jeva.decisions.templates import OptionSet
from jeva.errors import JevaError, excerpt
from jeva.inspection.check import weaknesses
from jeva.training.own_data import continuing
from jeva.training.own_data.continuing import Option, Questions
from jeva.training.own_data.scarce_classes import classes_of, undefined_classes, without_lone_classes
from jeva.training.recipe import OWN_SOURCE, OwnData, Recipe

logger = logging.getLogger(__name__)

UNSEEN_TASK, EARLIER_SOURCE = "unseen options", "earlier data"
NEW_TASK, OLD_TASK = "new classes", "old classes"
USUAL_COPIES = 10  # so many may go into even the smallest validation set


class OwnTasks(NamedTuple):
    training: Task
    validation: list[Task]
    reading: dict[str, Any]  # its label column, or that its questions are named after several
    kept: Rows  # for the run's folder
    size: tuple[int, int]
    questions: Questions | None  # of a continued model: its own, and the file's
    earlier: Task | None  # its earlier rows, and stand-ins for those that are not at hand
    without_rows: Sequence[Option]  # what it has learnt, and no row at hand teaches
    has_other_skills: bool  # beyond the questions that it remembers
    has_traces: bool
    tools: dict[str, Any]

    @property
    def holds_network(self) -> bool:
        """Whether the starting model must stay as it is, apart from the options of the user's file."""
        return bool(self.without_rows or self.has_other_skills)


def load_own_tasks(
    settings: OwnData, start: SavedModel, recipe: Recipe, resumed: Checkpoint | None
) -> OwnTasks:
    rules = resumed.state.rules if resumed else Rules()
    begun = resumed.state.metadata.table_schema().questions if resumed and rules.settled_questions else None
    schema = replace(start.metadata.table_schema(), inspects_labels=rules.inspects_labels, begun=begun)
    data = _load(settings, schema)
    size = file_size([record.state for record in data.records])
    logger.info("Read %s rows. `jeva data check` shows how.", f"{len(data.records):,}")
    for warning in weaknesses(data):
        logger.warning("%s", warning)
    named_columns = data.table is not None and list(data.questions or ()) != [QUESTION_NAME]

    before: Questions = {}
    earlier, has_other_skills = continuing.all_rows({}), False
    if recipe.start_from and not settings.forget and rules.replays:
        before, earlier = schema.questions or {}, _earlier_rows(start, resumed)
        has_other_skills = recipe.sources == [OWN_SOURCE] and (
            resumed.state.metadata.has_other_skills if resumed else continuing.has_other_skills(start)
        )
    elif not rules.replays and begun and begun.keys() == (data.questions or {}).keys():
        data = replace(data, records=[replace(record, questions=begun) for record in data.records])
    questions = before
    if before and continuing.share_questions(data.records):
        is_listed = bool(settings.options) and rules.retires_options
        questions, data = _joined(data, settings, start, earlier, named_columns, is_listed)
        named_columns |= schema.named_columns
        if not resumed:
            continuing.refuse_other_spellings(before, questions)
    if has_other_skills:
        continuing.refuse_what_needs_the_network(data.records, start.config.templates)
        logger.info(
            "The model has other skills, whose rows are not at hand. So it stays as it is, and only this "
            "file's options are trained. %s",
            continuing.FORGETTING,
        )
    old = _learnt_options(start, questions) if before else set()
    if rules.screens_rows:
        data = without_lone_classes(data, old, settings.file)

    if not data.groups and (resumed.state.model if resumed else start.config).templates.conversations:
        data = replace(data, groups=by_opening(data.records))
    training, validation, unseen = _split(data, settings, recipe, earlier, rules.screens_rows)
    kept = {"train": training.records, "validation": validation.records}
    kept |= {f"earlier {split}": rows for split, rows in earlier.items()}
    asked = {**questions, **(training.records[0].questions if questions is not before else {})}
    replayed, graded = (
        continuing.asked_again(continuing.not_answered_by(data.records, earlier[split]), asked)
        for split in ("train", "validation")
    )
    if without_rows := sorted(old - continuing.taught_options([*data.records, *earlier["train"]])):
        logger.info(
            "No rows are at hand for %d of the model's options, such as %s. So it stays as it is, and only "
            "this file's options are trained. With the run that has those rows, all would be trained.",
            len(without_rows),
            excerpt(without_rows[0][1]),
        )
        replayed += continuing.stand_in_rows(
            without_rows, training.records, generator(recipe.seed, "stand-ins")
        )
    elif replayed:
        logger.info("Replaying %s rows of the earlier run.", f"{len(replayed):,}")
    return OwnTasks(
        training,
        [*_old_and_new(validation, graded, old), *unseen],
        {"named_columns": named_columns}
        | ({"label_column": data.label_columns[0]} if len(data.label_columns) == 1 else {}),
        kept,
        size,
        questions or None,
        Task(EARLIER_SOURCE, replayed) if replayed else None,
        without_rows,
        has_other_skills,
        data.has_traces,
        data.tools,
    )


def _joined(
    data: LoadedData, settings: OwnData, start: SavedModel, earlier: Rows, is_named: bool, is_listed: bool
) -> tuple[Questions, LoadedData]:
    before = start.metadata.table_schema().questions or {}
    questions, records = continuing.join_questions(
        before,
        data.records,
        is_named=is_named,
        is_worded=bool(data.table is None or is_named or settings.question),
        is_listed=is_listed,
        reads_question=start.config.templates.reads_question,
    )
    if not is_named and len(questions) == len(before):
        continuing.refuse_another_question(
            before, data, start.metadata.reading.get("label_column"), earlier["train"]
        )
    return questions, replace(data, records=records)


def _learnt_options(start: SavedModel, present: Questions) -> set[Option]:
    """Apart from any that have been retired."""
    templates = start.config.templates
    learnt, questions = (
        start.metadata.learnt_checksums(templates),
        start.metadata.table_schema().questions or {},
    )
    return {
        (name, label)
        for name, one in questions.items()
        for label in OptionSet(one, templates).labels_among(learnt) & present[name].options.keys()
    }


def _load(settings: OwnData, schema: TableSchema) -> LoadedData:
    """A model of a sheet's columns reads them as it did before, unless another column is named."""
    is_known = set(map(column_key, settings.label_column)) <= set(map(column_key, schema.questions or ()))
    keeps_questions = schema.named_columns and is_known and not settings.forget
    known = {} if settings.forget else schema.questions or {}
    lone = known.get(labelled_question(known) or "")
    lone_type = lone.type if isinstance(lone, Choice | Tags) else None
    unasked = replace(schema, questions=None, lone_type=lone_type, continued=known or None)
    return load_user_data(settings, schema if keeps_questions else unasked)


def _earlier_rows(start: SavedModel, resumed: Checkpoint | None) -> dict[str, list[Record]]:
    """A run that has begun has its own copy, so it resumes alike wherever the earlier run has gone."""
    if resumed and (own := read_rows(run_around(resumed.folder))):
        return {split: list(own[f"earlier {split}"]) for split in ("train", "validation")}
    return continuing.all_rows(read_rows(find_run(start.origin, start.metadata)))


def _split(
    data: LoadedData, settings: OwnData, recipe: Recipe, earlier: Rows, screens_rows: bool
) -> tuple[Task, Task, list[Task]]:
    """Training rows, validation rows, and those of any held-out options."""
    seed = settings.split_seed
    rng = generator(seed, "unseen options")
    setting = "--holdout-options" if settings.holdout_options else f"validation.holdout_options.{OWN_SOURCE}"
    options = HeldOutOptions(data.records, recipe.holdout_fraction(OWN_SOURCE), rng, setting)
    seen = [index for index, record in enumerate(data.records) if not options.are_right_for(record)]
    unseen = [index for index, record in enumerate(data.records) if options.are_right_for(record)]

    older = [(row, split) for split in ("validation", "train") for row in earlier[split]]
    texts = [text_key(row.state) for row in (*data.records, *(row for row, _ in older))]
    copies: Sequence[Hashable] = copy_groups(texts) if screens_rows and not data.groups else texts

    # A text keeps the side that it or a copy had in the earlier run, since one that was trained on flatters.
    side = {
        keys[len(data.records) + place]: split
        for keys in (texts, copies)
        for place, (_, split) in enumerate(older)
    }
    sides = {index: side.get(texts[index]) or side.get(copies[index]) for index in seen}
    if data.groups:  # a group follows its last row, which is the least likely to recur by chance
        side_of = {data.groups[index]: sides[index] for index in seen}
        sides, copies = {index: side_of[data.groups[index]] for index in seen}, data.groups
    pairs = undefined_classes(data.records, 2, ())

    def classes_in(indices: set[int]) -> set[Option]:
        return {option for index in indices for option in classes_of(data.records[index])}

    def drawn_from(candidates: list[int]) -> set[int]:
        count = min(recipe.validation.rows, math.ceil(settings.validation_share * len(candidates)))
        if data.groups:
            return hold_out_groups(data.groups, candidates, count, generator(seed, "validation rows"))
        if screens_rows:
            # A large group would fill the validation set alone, and half of a pair is a class of one row.
            sizes, most = Counter(copies[index] for index in candidates), max(count // 2, USUAL_COPIES)
            fit = [index for index in candidates if not classes_of(data.records[index]) & pairs]
            small = [index for index in fit if sizes[copies[index]] <= most]
            for own in (small, fit):
                drawn = hold_out_rows(data.records, copies, own, count, generator(seed, "validation rows"))
                is_sound = own is small or classes_in(drawn) <= classes_in(set(candidates) - drawn)
                if is_sound and count <= 2 * len(drawn) <= len(candidates):
                    return drawn
        return hold_out_rows(data.records, texts, candidates, count, generator(seed, "validation rows"))

    held_out = {index for index in seen if sides[index] == "validation"}
    held_out |= drawn_from([index for index in seen if sides[index] is None])
    if not 0 < len(held_out) < len(seen) and not (held_out := drawn_from(seen)):
        cause = "all are of one conversation or group" if data.groups else "no label has two different texts"
        raise JevaError(f"{settings.file} has too few rows to validate on: {cause}.")
    # Only a person's labels can show how accurate a teacher and its student are.
    checked = [
        index
        for index in seen
        if any(gold.teacher and not gold.teacher.is_gold for gold in data.records[index].gold.values())
    ]
    keys = data.groups or texts
    graded = {keys[index] for index in checked[::2]}
    held_out |= {index for index in seen if keys[index] in graded}
    trained = {copies[index] for index in seen if index not in held_out}
    if shared := sum(copies[index] in trained for index in held_out):
        logger.warning(
            "%d of %d validation rows have near copies among the training rows, so validation will flatter "
            "the model. Add more different requests, and grade it on a separate file with `jeva eval`.",
            shared,
            len(held_out),
        )
    trainable = replace(data, records=options.removed_from(data.records))
    return (
        _task(OWN_SOURCE, trainable, [index for index in seen if index not in held_out]),
        _task(OWN_SOURCE, data, sorted(held_out)),
        [_task(UNSEEN_TASK, data, unseen)] if unseen else [],
    )


def _old_and_new(validation: Task, earlier: list[Record], old: set[Option]) -> list[Task]:
    if not (old or earlier):
        return [validation]
    rows: dict[str, list[Record]] = {OLD_TASK: list(earlier), NEW_TASK: []}
    for record in validation.records:
        for name, gold in record.gold.items():
            answer = replace(record, gold={name: gold})
            rows[NEW_TASK if continuing.taught_options([answer]) - old else OLD_TASK].append(answer)
    return [Task(name, own) for name, own in rows.items() if own]


def _task(name: str, data: LoadedData, indices: list[int]) -> Task:
    return Task(name, [data.records[i] for i in indices], places=[data.places[i] for i in indices])
