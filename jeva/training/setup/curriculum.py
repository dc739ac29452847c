"""Loading a recipe's data and laying out its steps. Every fault is found here, before any weights load."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from jeva.artifacts.metadata import ModelMetadata
from jeva.data.plan import BatchPlan
from jeva.data.schedule import Schedule, Span, apportion, lay_out_stages
from jeva.data.sources import Source, load_source
from jeva.data.stages import Stage
from jeva.data.tasks import Task
from jeva.decisions import Question, render_content
from jeva.decisions.templates import Templates
from jeva.errors import JevaError, raise_problems
from jeva.model.lengths import length_problems
from jeva.model.tokens import TextTokenizer
from jeva.training.setup.own_data import load_own_tasks
from jeva.training.setup.recipe import OWN_SOURCE, Recipe, TrainSettings, source_key

logger = logging.getLogger(__name__)

USUAL_EPOCHS, FEWEST_STEPS, MOST_STEPS = 4, 80, 3000


@dataclass(frozen=True)
class Curriculum:
    """A recipe's stages, with their data loaded."""

    stages: list[Stage]  # the recipe's, with each source under its key
    training: dict[str, Task]  # by key
    validation: dict[str, list[Task]]
    cards: list[dict[str, Any]]
    questions: Mapping[str, Question] | None  # set when every row is asked the same

    def plan(self, recipe: Recipe, templates: Templates) -> BatchPlan:
        sizes = {name: len(task) for name, task in self.training.items()}
        schedule = Schedule(
            lay_out(self.stages, recipe.train, sizes),
            sizes,
            recipe.seed,
            recipe.train.batch_size,
            recipe.train.group_size,
        )
        return BatchPlan(self.training, schedule, templates, recipe.seed)

    def fingerprints(self) -> dict[str, str]:
        prints = {f"{task.name} (train)": task.fingerprint() for task in self.training.values()}
        held_out = (task for tasks in self.validation.values() for task in tasks)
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
    if stage.epochs is not None:
        return math.ceil(stage.epochs * epoch)
    # A small file needs more passes, or only the class prior is learnt; a large one needs fewer.
    return math.ceil(max(FEWEST_STEPS, epoch, min(USUAL_EPOCHS * epoch, MOST_STEPS)))


def open_sources(recipe: Recipe) -> tuple[dict[str, Source], list[str]]:
    """The recipe's sources, and a line for everything that they lack."""
    sources, missing = {}, []
    for name in recipe.sources:
        if name != OWN_SOURCE:
            try:
                sources[name] = load_source(name)
                missing += sources[name].missing(["train", "validation"])
            except JevaError as error:
                missing.append(str(error))
    names = [source.name for source in sources.values()] + [OWN_SOURCE] * (recipe.data is not None)
    if len(set(names)) < len(names):
        missing.append("two sources have the same file name: rename one, so that results tell them apart.")
    return sources, missing


def load_curriculum(
    recipe: Recipe, sources: Mapping[str, Source], start: ModelMetadata, older_keys: Mapping[str, str]
) -> Curriculum:
    """`older_keys` are those that a resumed run began with."""
    keys = {name: older_keys.get(source_key(name), source_key(name)) for name in recipe.sources}
    stages = [
        stage.model_copy(update={"sources": {keys[name]: weight for name, weight in stage.sources.items()}})
        for stage in recipe.stages
    ]
    training, validation = {}, {}
    for name, source in sources.items():
        training[keys[name]] = Task(source.name, source.records("train"), source.wordings)
        validation[keys[name]] = [Task(source.name, source.records("validation"))]
    cards = [source.card() for source in sources.values()]
    if recipe.data is not None:
        own = load_own_tasks(recipe.data, start, recipe.seed, recipe.validation.rows)
        training[OWN_SOURCE], validation[OWN_SOURCE] = own.training, own.validation
        cards.append({"name": Path(recipe.data.file).name, "origin": "the user's own data"})

    for name, task in training.items():
        for split, part in [("train", task), *(("validation", held_out) for held_out in validation[name])]:
            if not len(part):
                raise JevaError(f"The source {part.name} has no question with gold in its {split} split.")
        if task.without_gold:
            logger.warning("%s: %d questions have no gold, and are skipped.", task.name, task.without_gold)
    [(name, task), *others] = training.items()
    questions = None if others else _common_questions([task, *validation[name]])
    return Curriculum(stages, training, validation, cards, questions)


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
    for name, training in curriculum.training.items():
        stages = [span.stage for span in plan.schedule.spans if name in span.mixture]
        for task in (training, *curriculum.validation[name]):
            limits = dict(tokenize.limits)
            for role, stage in product(limits, stages if task is training else []):
                limits[role] = min(limits[role], getattr(stage, f"max_{role}_tokens") or limits[role])
            rows = (
                (task.place(index), example.state, example.question, task.wordings.get(example.name, ()))
                for index, example in enumerate(task)
            )
            problems += length_problems(rows, plan.templates, tokenize, truncate=truncate, limits=limits)
    problems = list(dict.fromkeys(problems))
    if len(problems) > 200:
        problems[200:] = [f"and {len(problems) - 200:,} more."]
    raise_problems("Over-long text", problems)
