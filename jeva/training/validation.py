"""Grading each task on held-out rows, and noticing a model that has learnt nothing about its input."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from jeva.data.sampling import Row, Sampling, draw_rows
from jeva.data.schedule import generator
from jeva.data.stages import Stage
from jeva.data.tasks import Task
from jeva.decisions.templates import Templates, Text
from jeva.training.scoring import RowScores, Scorer
from jeva.training.setup.recipe import ValidationSettings

logger = logging.getLogger(__name__)

SWAPPED_ROWS = 48
FEWEST_TO_JUDGE = 20
NEARLY_ALWAYS = 0.95


class TaskResult(NamedTuple):
    figures: dict[str, Any]
    samples: list[tuple[Row, RowScores]]  # drawn as in training, for calibration


def validate_task(
    task: Task, stage: Stage, scorer: Scorer, templates: Templates, settings: ValidationSettings
) -> TaskResult:
    """The rows do not depend on the run's seed, so that runs can be compared."""
    rng = generator(0, "validation", task.name)
    indices = rng.permutation(len(task))[: settings.rows].tolist()
    whole = draw_rows(task, indices, templates, Sampling((settings.max_options, settings.max_options)), rng)
    drawn = draw_rows(task, indices, templates, Sampling(stage.options, stage.none_rate), rng)
    swapped = [
        replace(row, state=row.state._replace(body=other.state.body))
        for row, other in pairwise(whole[: SWAPPED_ROWS + 1])
        if other.state.body != row.state.body
    ]
    results = scorer.rows(whole + drawn + swapped)
    on_whole, on_drawn, on_swapped = (
        results[: len(whole)],
        results[len(whole) : 2 * len(whole)],
        results[2 * len(whole) :],
    )

    answerable = [(row, result) for row, result in zip(whole, on_whole, strict=True) if row.mass.any()]
    answers = {id(row.slots): _top(row, result.scores) for row, result in zip(whole, on_whole, strict=True)}
    figures = {
        "rows": len(answerable),
        "none_share": 1 - len(answerable) / len(whole),
        "accuracy": _mean(row.mass[result.scores.argmax()] >= _right_from(row) for row, result in answerable),
        "majority": _majority([row for row, _ in answerable]),
        "none_auroc": _none_auroc(drawn, on_drawn),
        "loss": _mean(result.loss for result in on_drawn),
        "commonest_answer": _commonest_share([_top(row, result.scores) for row, result in answerable]),
        "state_blindness": _mean(
            _top(row, result.scores) == answers[id(row.slots)]
            for row, result in zip(swapped, on_swapped, strict=True)
        ),
    }
    return TaskResult(figures, list(zip(drawn, on_drawn, strict=True)))


def warn_if_degenerate(name: str, figures: dict[str, Any]) -> None:
    if figures["rows"] < FEWEST_TO_JUDGE or figures["majority"] >= NEARLY_ALWAYS:
        return
    if figures["commonest_answer"] >= NEARLY_ALWAYS:
        logger.warning(
            "%s: the model has learnt only the class prior, and nearly always gives one answer.", name
        )
    elif (figures["state_blindness"] or 0) >= NEARLY_ALWAYS:
        logger.warning(
            "%s: the model ignores the state: with another row's, it gives the same answers.", name
        )


def _top(row: Row, values: np.ndarray) -> Text:
    return row.option_set.texts[row.slots[values.argmax()]]


def _right_from(row: Row) -> float:
    """The least target mass that makes an option right."""
    return float(row.mass[row.mass > 0].min() if row.any_of else row.mass.max())


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def _commonest_share(answers: list[Text]) -> float | None:
    return Counter(answers).most_common(1)[0][1] / len(answers) if answers else None


def _majority(rows: list[Row]) -> float | None:
    """The accuracy of always giving each option set's commonest answer, or of guessing where none recurs."""
    by_options: dict[tuple[Text, int], list[Row]] = {}
    for row in rows:
        by_options.setdefault((row.option_set.texts[0], len(row.option_set)), []).append(row)
    right = sum(
        (_commonest_share([_top(row, row.mass) for row in group]) or 0) * len(group)
        if len(group) >= FEWEST_TO_JUDGE
        else sum(1 / len(row.slots) for row in group)
        for group in by_options.values()
    )
    return right / len(rows) if rows else None


def _none_auroc(rows: list[Row], results: list[RowScores]) -> float | None:
    pairs = [
        (row.mass.sum() >= 0.5, result.coverage_logit)
        for row, result in zip(rows, results, strict=True)
        if row.allow_none and result.coverage_logit is not None and np.isfinite(result.coverage_logit)
    ]
    if len({covered for covered, _ in pairs}) < 2:
        return None
    return float(roc_auc_score(*zip(*pairs, strict=True)))
