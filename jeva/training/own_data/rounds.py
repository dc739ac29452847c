"""Tuning in rounds, each with its own warm-up and decay, for as long as validation gains."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jeva.artifacts.checkpoints import FITTED, Validation
from jeva.training.own_data.tasks import UNSEEN_TASK, OwnTasks

MOST_ROUNDS = 4
FEWEST_JUDGED_ROWS = 50  # on fewer, one row outweighs what a late round gains
NOTABLE_GAIN = 0.1  # of the loss
CLUTTER_COST = 0.1  # the most accuracy that a first round may lose for it


class Verdict(NamedTuple):
    goes_on: bool
    kept_step: int  # whose weights the run should now have


def is_small(own: OwnTasks) -> bool:
    """Whether the file has too few validation rows to judge a round."""
    return sum(len(task) for task in own.validation if task.name != UNSEEN_TASK) < FEWEST_JUDGED_ROWS


def judge_round(validations: Sequence[Validation], *, teaches_clutter: bool) -> Verdict:
    """Of the round that has just ended, against the one before it or the fit.

    A few hundred rows are a rough measure, so a round is undone only if loss and accuracy agree.
    They have no clutter, so they do not show what the first round has learnt of that.
    """
    *earlier, now = (one for one in validations if one.ends_stage or one.label == FITTED)
    if not earlier:
        return Verdict(True, now.step)
    before = earlier[-1]
    old, new = (math.inf if one.loss is None else one.loss for one in (before, now))
    allowed = CLUTTER_COST if teaches_clutter and before.step == 0 else 0
    is_undone = new > old and _accuracy(now) < _accuracy(before) - allowed
    return Verdict(new < (1 - NOTABLE_GAIN) * old, before.step if is_undone else now.step)


def _accuracy(validation: Validation) -> float:
    tasks = [task for name, task in validation.tasks.items() if name != UNSEEN_TASK]
    right = sum(task["rows"] * task.get("micro_f1", task["accuracy"] or 0) for task in tasks)
    return round(right / max(sum(task["rows"] for task in tasks), 1), 6)
