"""Loading a recipe's data and laying out its steps. Every fault is found here, before any weights load."""

import logging
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from jeva.artifacts.checkpoints import Checkpoint, Rules
from jeva.artifacts.run_rows import Rows
from jeva.artifacts.saved import SavedModel
from jeva.config import data_dir
from jeva.data.formats.hub import HubTable, load_from_hub, reading_once
from jeva.data.holdout import HeldOutOptions
from jeva.data.sampling import BatchPlan
from jeva.data.schedule import Schedule, Span, Stage, apportion, generator, lay_out_stages, usual_length
from jeva.data.sources import OWN_ORIGIN, Source, load_source
from jeva.data.tasks import Task
from jeva.decisions import Choice, Content, Question, render_content
from jeva.decisions.questions import allows_none
from jeva.decisions.templates import Templates
from jeva.errors import JevaError, first_missing, raise_problems, suggestion
from jeva.model.legibility import Asked, length_problems
from jeva.model.tokenizer import TextTokenizer
from jeva.training.own_data.tasks import EARLIER_SOURCE, UNSEEN_TASK, OwnTasks, load_own_tasks
from jeva.training.recipe import OWN_SOURCE, Recipe, TrainSettings, ValidationSettings, source_key
from jeva.training.setup.resuming import Lengths

logger = logging.getLogger(__name__)

FEWEST_ROWS = 20
MOST_REPLAYED = 2  # earlier rows for each of the file's


@dataclass(frozen=True)
class Curriculum:
    """The data of a recipe's stages."""

    training: dict[str, Task]  # by key
    validation: dict[str, list[Task]]  # of each, its held-out rows and then any held-out options
    untrained: list[Task]  # sources that are only validated
    cards: list[dict[str, Any]]
    questions: Mapping[str, Question] | None  # those that the model will remember
    own: OwnTasks | None
    rules: Rules

    @property
    def offsets_only(self) -> bool:
        return bool(self.own and self.own.holds_network)

    @property
    def replayed(self) -> int:
        """How many earlier rows go with one pass over the user's file."""
        own = self.own
        return min(len(own.earlier), MOST_REPLAYED * len(own.training)) if own and own.earlier else 0

    @property
    def kept_rows(self) -> Rows:
        """The user's own, or else those of the source whose questions the model remembers."""
        if self.own:
            return self.own.kept
        for key, task in self.training.items():
            if self.questions and any(
                one.records[0].questions is self.questions for one in self.validation[key]
            ):
                return {"train": task.records, "validation": self.validation[key][0].records}
        return {}

    @property
    def unseen(self) -> list[Task]:
        """The tasks of held-out options."""
        return [
            task for tasks in self.validation.values() for task in tasks if task.name.endswith(UNSEEN_TASK)
        ]

    def plan(
        self,
        recipe: Recipe,
        templates: Templates,
        adjust: Callable[[Lengths], Lengths] = list,
        *,
        groups_records: bool = False,
    ) -> BatchPlan:
        """`adjust` fits the recipe's own stage lengths to the steps that a run has already taken."""
        sizes = {name: len(task) for name, task in self.training.items()}
        stages = list(map(self._under_keys, recipe.stages))
        laid_out = lay_out(stages, recipe.train, sizes | {EARLIER_SOURCE: self.replayed})
        planned = {span.stage.name: span for span in laid_out}
        lengths = [(name, span.length) for name, span in planned.items()]
        spans: list[Span] = []
        for name, length in (
            adjusted if dict(adjusted := adjust(lengths)).keys() <= planned.keys() else lengths
        ):
            start = spans[-1].end if spans else 0
            spans.append(planned[name]._replace(start=start, end=start + length))
        records = {name: task.long_records() for name, task in self.training.items() if groups_records}
        schedule = Schedule(
            spans,
            sizes,
            recipe.seed,
            recipe.train.batch_size,
            recipe.train.group_size,
            {name: own for name, own in records.items() if own is not None},
        )
        return BatchPlan(self.training, schedule, templates, recipe.seed)

    def _under_keys(self, stage: Stage) -> Stage:
        """With the earlier rows beside the user's file."""
        sources = {_key(name, self.rules): weight for name, weight in stage.sources.items()}
        if self.replayed and OWN_SOURCE in sources:
            sources[EARLIER_SOURCE] = self.replayed / len(self.training[OWN_SOURCE]) * sources[OWN_SOURCE]
        return stage.model_copy(update={"sources": sources})

    def fingerprints(self) -> dict[str, str]:
        prints = {f"{task.name} (train)": task.fingerprint() for task in self.training.values()}
        held_out = (task for tasks in (*self.validation.values(), self.untrained) for task in tasks)
        return prints | {f"{task.name} (validation)": task.fingerprint() for task in held_out}

    def wordings(self) -> list[str]:
        """Every way that a question is put in training."""
        asked = [question.instructions for task in self.training.values() for question in task.questions()]
        asked += [
            wording
            for task in self.training.values()
            for group in task.wordings.values()
            for wording in group
        ]
        return list(dict.fromkeys(render_content(wording) for wording in asked if wording is not None))


def lay_out(stages: Sequence[Stage], settings: TrainSettings, sizes: Mapping[str, int]) -> list[Span]:
    """`train.max_steps` sets the whole run's length, and the stages keep their proportions."""
    lengths = [_stage_length(stage, sizes, settings.batch_size) for stage in stages]
    if settings.max_steps is not None:
        lengths = apportion(settings.max_steps, lengths if any(lengths) else [1] * len(lengths))
        if any(lengths) and (skipped := [s.name for s, n in zip(stages, lengths, strict=True) if not n]):
            logger.warning("train.max_steps leaves no step for: %s.", ", ".join(skipped))
    return lay_out_stages(stages, lengths)


def _stage_length(stage: Stage, sizes: Mapping[str, int], batch_size: int) -> int:
    if stage.steps is not None:
        return stage.steps
    epoch = sum(sizes[name] for name in stage.sources) / batch_size / (1 - stage.replay)
    return usual_length(epoch) if stage.epochs is None else math.ceil(stage.epochs * epoch)


def open_sources(recipe: Recipe) -> tuple[dict[str, Source], list[str]]:
    """The recipe's sources, and a line for everything that they lack."""
    sources, missing = {}, []
    for name, splits in recipe.splits_read.items():
        try:
            source = load_source(name)
            lacks = source.missing(sorted(splits))  # train first
        except JevaError as error:
            missing.append(str(error))
            continue
        if lacks and name not in recipe.sources:  # training does not depend on it
            logger.warning("%s will not be validated: %s", name, lacks[0])
            continue
        sources[name] = source
        missing += first_missing(lacks)
    names = [source.name for source in sources.values()] + [OWN_SOURCE] * (recipe.data is not None)
    if len(set(names)) < len(names):
        missing.append("two sources have the same file name: rename one, so that results tell them apart.")
    return sources, missing


def load_hub_tables(recipe: Recipe) -> dict[Hashable, Any]:
    """The hub's data sets that the run reads. Each pickles as a path into this machine's cache."""
    tables: list[HubTable] = []
    for name, splits in recipe.splits_read.items() if data_dir() is None else ():
        with suppress(JevaError):  # `open_sources` reports it
            tables += load_source(name).hub_tables(splits)
    return {table: load_from_hub(table) for table in dict.fromkeys(tables)}


@reading_once()
def load_curriculum(
    recipe: Recipe, sources: Mapping[str, Source], start: SavedModel, resumed: Checkpoint | None
) -> Curriculum:
    rules = resumed.state.rules if resumed else Rules()
    keys = {name: _key(name, rules) for name in recipe.sources}
    training, validation = {}, {}
    for name in recipe.sources:
        if name != OWN_SOURCE:
            training[keys[name]], validation[keys[name]] = _source_tasks(
                sources[name], source_key(name), recipe
            )
    cards = [source.card() for name, source in sources.items() if name in keys]
    untrained = [
        Task(source.name, source.validation_records()) for name, source in sources.items() if name not in keys
    ]
    own = None
    if recipe.data is not None:
        own = load_own_tasks(recipe.data, start, recipe, resumed)
        training[OWN_SOURCE], validation[OWN_SOURCE] = own.training, own.validation
        card = {"name": Path(recipe.data.file).name, "origin": OWN_ORIGIN}
        cards.append(
            card | ({"labelled_by": "a model"} if any(one.gold.teacher for one in own.training) else {})
        )

    held_out = [task for tasks in (*validation.values(), untrained) for task in tasks]
    for split, tasks in (("train", list(training.values())), ("validation", held_out)):
        if empty := [task.name for task in tasks if not len(task)]:
            raise JevaError(f"The source {empty[0]} has no question with gold in its {split} split.")
    for task in training.values():
        if task.without_gold:
            logger.warning("%s: %d questions have no gold, and are skipped.", task.name, task.without_gold)
    is_continued = own and own.questions and recipe.remember in (None, OWN_SOURCE)
    questions = own.questions if own and is_continued else _remembered(recipe, training, validation)
    if own and own.earlier:
        training[EARLIER_SOURCE], validation[EARLIER_SOURCE] = own.earlier, []
    curriculum = Curriculum(training, validation, untrained, cards, questions, own, rules)
    for named in (recipe.remember, *recipe.validation.holdout_options):
        if named and source_key(named) not in map(source_key, recipe.sources):
            logger.warning("No stage lists %s, so the settings that name it have no effect.", named)
    if recipe.validation.false_alarm:
        _check_false_alarm(curriculum.unseen, recipe.validation)
    return curriculum


def _key(source: str, rules: Rules) -> str:
    return rules.source_keys.get(source_key(source), source_key(source))


def _check_false_alarm(unseen: Sequence[Task], settings: ValidationSettings) -> None:
    if not unseen and not settings.holdout_options:
        raise JevaError(
            "validation.false_alarm is set on held-out options: give validation.holdout_options too."
        )
    for task in unseen:
        if not allows_none(task[0].question):
            raise JevaError(
                f"validation.false_alarm needs a Choice with allow_null, and {task.name} has none."
            )
    rows = sum(map(len, unseen))
    if unseen and rows < FEWEST_ROWS:
        raise JevaError(
            f"validation.false_alarm needs {FEWEST_ROWS} rows for the held-out options, and has {rows}. "
            "Hold out more options."
        )


def _remembered(
    recipe: Recipe, training: Mapping[str, Task], validation: Mapping[str, list[Task]]
) -> Mapping[str, Question] | None:
    chosen = [key for key in training if source_key(key) == source_key(recipe.remember or "")]
    [key, *others] = chosen or training
    questions = None if others else _common_questions([training[key], *validation[key]])
    if chosen and not questions:
        raise JevaError(f"remember: the rows of {recipe.remember} are not all asked the same questions.")
    return questions


def _source_tasks(source: Source, key: str, recipe: Recipe) -> tuple[Task, list[Task]]:
    """Its training task, and its validation tasks."""
    validation, records = source.records("validation"), source.records("train")
    rng = generator(0, "unseen options", source.name)  # not the run's seed, so that runs can be compared
    options = HeldOutOptions(records, recipe.holdout_fraction(key), rng, f"validation.holdout_options.{key}")
    trainable = [record for record in options.removed_from(records) if not options.are_right_for(record)]
    task = Task(
        source.name,
        trainable,
        source.wordings,
        rephrasings=source.rephrasings if recipe.train.rephrase else {},
    )
    _check_rephrasings(task)
    held_out = [Task(source.name, [record for record in validation if not options.are_right_for(record)])]
    if unseen := list(filter(options.are_right_for, records)):
        held_out.append(Task(f"{source.name}, {UNSEEN_TASK}", unseen))
    return task, held_out


def _check_rephrasings(task: Task) -> None:
    if unknown := sorted(task.rephrasings.keys() - (names := {example.name for example in task})):
        hint = suggestion(unknown[0], names)
        raise JevaError(f"Source {task.name}: rephrasings: no question is {unknown[0]!r}. {hint}")
    one_of_each_kind = {(example.name, example.question.type): example for example in task}
    for example in one_of_each_kind.values():
        if example.name in task.rephrasings:
            task.rephrasings[example.name].check(example.question)


def _common_questions(tasks: list[Task]) -> Mapping[str, Question] | None:
    """The questions of the last task, if every row is asked them. Training may lack some of their options."""

    def wording(questions: Mapping[str, Question]) -> list[object]:
        return [(name, question.type, question.instructions) for name, question in questions.items()]

    for task in tasks:
        first = task.records[0].questions
        if any(record.questions is not first and record.questions != first for record in task.records):
            return None
    last = tasks[-1].records[0].questions
    return last if all(wording(task.records[0].questions) == wording(last) for task in tasks) else None


def check_lengths(curriculum: Curriculum, plan: BatchPlan, tokenize: TextTokenizer, truncate: bool) -> None:
    """List every text that does not fit, so that none can end the run hours in."""
    problems: list[str] = []
    groups = {name: [task, *curriculum.validation[name]] for name, task in curriculum.training.items()}
    for name, tasks in (groups | {"": curriculum.untrained}).items():
        stages = [span.stage for span in plan.schedule.spans if name in span.mixture]
        for task in tasks:
            limits = dict(tokenize.limits)
            for role, stage in product(limits, stages if task is tasks[0] else []):
                limits[role] = min(limits[role], getattr(stage, f"max_{role}_tokens") or limits[role])
            problems += length_problems(_as_asked(task), tokenize, truncate=truncate, limits=limits)
    problems = list(dict.fromkeys(problems))
    if len(problems) > 200:
        problems[200:] = [f"and {len(problems) - 200:,} more."]
    raise_problems("Over-long text", problems)


def _as_asked(task: Task) -> Iterator[Asked]:
    longest: dict[tuple[str, int], list[Content]] = {}
    for index, example in enumerate(task):
        state, name, question, _ = example
        if (rephrasing := task.rephrasings.get(name)) and (name, id(question)) not in longest:
            longest[name, id(question)] = rephrasing.longest(question)
        wordings = [*task.usual_wordings(example), *longest.get((name, id(question)), ())]
        yield task.place(index), state, question, wordings
    if levels := {level for other in task.rephrasings.values() for scale in other.scales for level in scale}:
        yield f"{task.name}, rephrasings", "", Choice(criteria=dict.fromkeys(sorted(levels))), [""]
