"""Calibrating a run on its validation rows, after the last step."""

import logging
import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from jeva.artifacts.checkpoints import CheckpointState
from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.calibration.false_alarms import EXPECTED_ALARMS, NoneFitter
from jeva.calibration.second_look import Looked, fit_look_weights
from jeva.calibration.tags import best_threshold
from jeva.calibration.temperatures import FEWEST_ROWS, FalseAlarmGoal, Sample, fit_temperatures
from jeva.data.sampling import Sampling, draw_rows
from jeva.data.schedule import generator
from jeva.data.tasks import Task
from jeva.decisions import Choice
from jeva.decisions.templates import Text
from jeva.inference.predictor import Predictor
from jeva.inference.runtime import Runtime, Vectors
from jeva.inference.second_look import leaders
from jeva.training.recipe import ValidationSettings
from jeva.training.setup.preparation import Setup
from jeva.training.validation import ask_of, score_rows, tag_chances

logger = logging.getLogger(__name__)

FALSE_ALARM_ROWS = 300  # a rate of a few percent needs more rows than an accuracy does
LOOK_ROWS = 100  # of each source


def calibrate_run(setup: Setup, state: CheckpointState, samples: Sequence[Sample], runtime: Runtime) -> None:
    """Sets the calibration, and the thresholds of any Tags, in the state's metadata."""
    metadata, held_out = (
        state.metadata,
        [task for own in setup.curriculum.validation.values() for task in own],
    )
    if not samples or not all(one.row.is_tags for one in samples):
        metadata.calibration = _temperatures(setup, state, samples, held_out, runtime)
    if state.model.second_look and metadata.calibration:
        # Sources that were never trained on count too: it is for their like that the look is there.
        predictor = Predictor(runtime, truncate=True, metadata=metadata)
        tasks, settings = [*held_out, *setup.curriculum.untrained], setup.recipe.validation
        looked = [row for task in tasks for row in _looked_at(task, predictor, settings)]
        metadata.calibration.look = fit_look_weights(looked) or metadata.calibration.look
        if not metadata.calibration.look.reach:
            logger.info(
                "The second look gained nothing on %d validation rows, so it is never taken.", len(looked)
            )
    _set_tag_thresholds(metadata, samples, held_out)
    if kept := setup.kept_rate:
        metadata.calibration = fitted = NoneFitter(runtime, metadata, kept.rate).fit(kept.examples)
        logger.info(
            "The none threshold is set again for %.1f%% false alarms, on %d validation rows.%s",
            100 * kept.rate,
            fitted.rows,
            " `jeva calibrate` on more rows sets it more exactly."
            * (fitted.rows * kept.rate < EXPECTED_ALARMS),
        )


def _temperatures(
    setup: Setup,
    state: CheckpointState,
    samples: Sequence[Sample],
    held_out: Sequence[Task],
    runtime: Runtime,
) -> Calibration | None:
    settings, unseen, goal, none_fraction = setup.recipe.validation, setup.curriculum.unseen, None, None
    if settings.false_alarm and unseen and state.model.head.gate:
        predictor = Predictor(runtime, truncate=True)
        drawn = [one for task in unseen for one in _at_every_size(task, predictor, settings)]
        goal = FalseAlarmGoal(settings.false_alarm, drawn)
    if settings.none_share:
        in_data = fmean(state.validations[-1].tasks[task.name]["none_share"] for task in held_out)
        none_fraction = min(max(settings.none_share, in_data), 0.9)

    temperature, gate = fit_temperatures(samples, none_fraction, goal)
    fitted = setup.start.metadata.temperatures()  # what cannot be fitted stays as the starting model had it
    if not (temperature or gate):
        logger.warning("%d validation rows are too few to calibrate on.", len(samples))
        return fitted if setup.start.metadata.calibration else None
    fitted.rows, fitted.temperature = len(samples), temperature or fitted.temperature
    if gate:
        fitted.gate_threshold, fitted.gate_temperature = gate
    if goal and temperature and gate:
        fitted.rows = sum(min(len(task), max(settings.rows, FALSE_ALARM_ROWS)) for task in unseen)
        fitted.false_alarm = goal.rate
    return fitted


def _at_every_size(task: Task, predictor: Predictor, settings: ValidationSettings) -> list[Sample]:
    """Its rows with 2, 4, 8 and more options, up to all, and without their answer half the time."""
    rng = generator(0, "every size", task.name)
    indices = rng.permutation(len(task))[: max(settings.rows, FALSE_ALARM_ROWS)].tolist()
    most = min(len(task[0].question.options), settings.max_options)
    sizes = [min(2**power, most) for power in range(1, math.ceil(math.log2(most)) + 1)]
    draws = (
        draw_rows(task, indices, predictor.templates, Sampling((size, size), 0.5), rng) for size in sizes
    )
    rows = [row for own in draws for row in own]
    return score_rows(rows, [ask_of(task, row) for row in rows], predictor)


def _looked_at(task: Task, predictor: Predictor, settings: ValidationSettings) -> Iterator[Looked]:
    """Its Choices, with a look at every leader, however far behind."""
    rng, most = generator(0, "second look", task.name), settings.max_options
    indices = rng.permutation(len(task))[: min(settings.rows, LOOK_ROWS)].tolist()
    rows = draw_rows(task, indices, predictor.templates, Sampling((most, most)), rng)
    rows = [row for row in rows if isinstance(task[row.example].question, Choice) and row.mass.any()]
    asks, known = [ask_of(task, row) for row in rows], dict[Text, Vectors]()
    shares = [first.each for first, _ in predictor.first_pass(asks, known)]
    chosen = [leaders(own, predictor.runtime.config.second_look, math.inf) for own in shares]
    looks = predictor.look_again(list(zip(asks, chosen, strict=True)), known)
    for row, own, slots, log_odds in zip(rows, shares, chosen, looks, strict=True):
        if log_odds is not None and (is_right := row.mass[slots] == row.mass.max()).any():
            yield Looked(len(own), np.log(own[slots]), log_odds, is_right)


def _set_tag_thresholds(metadata: ModelMetadata, samples: Sequence[Sample], held_out: Sequence[Task]) -> None:
    tasks = {task.name: task for task in held_out}
    for name, question in (metadata.questions or {}).items():
        own = [
            one for one in samples if one.row.is_tags and tasks[one.row.source][one.row.example].name == name
        ]
        if (
            len(own) >= FEWEST_ROWS
            and (applies := np.concatenate([one.row.mass >= 0.5 for one in own])).any()
        ):
            metadata.calibration = metadata.calibration or Calibration(rows=len(own))
            question["threshold"] = best_threshold(tag_chances(own, metadata.calibration), applies)
