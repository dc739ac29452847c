"""Finding the wrong options that the model likes most, at the start of a stage."""

import logging
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from jeva.data.plan import BatchPlan, Mined
from jeva.data.sampling import target_slots
from jeva.data.schedule import Span, generator
from jeva.decisions import Choice
from jeva.training.scoring import Scorer
from jeva.training.setup.recipe import MiningSettings

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 1024


def mine(span: Span, plan: BatchPlan, scorer: Scorer, settings: MiningSettings) -> Mined:
    """For the examples that this stage will read, from each source's most used option set."""
    if not span.stage.mined_options:
        return {}
    upcoming = plan.schedule.examples(span.start + 1, span.end)
    mined = {
        name: _mine_source(name, upcoming.get(name, []), span, plan, scorer, settings)
        for name in span.stage.sources
    }
    for name, found in mined.items():
        logger.info(
            "%s: mined wrong options for %d of %d rows.", name, len(found), len(set(upcoming.get(name, [])))
        )
    return {name: found for name, found in mined.items() if found}


def _mine_source(
    name: str, upcoming: list[int], span: Span, plan: BatchPlan, scorer: Scorer, settings: MiningSettings
) -> dict[int, np.ndarray]:
    task, stage = plan.tasks[name], span.stage
    question = task.questions()[0]
    options = task.option_set(question, plan.templates)
    indices = [index for index in dict.fromkeys(upcoming) if task[index].question is question][
        : settings.max_rows
    ]
    if not isinstance(question, Choice) or len(options) <= stage.options[0] or not indices:
        return {}

    pool = np.sort(
        generator(plan.seed, "pool", name, span.start).permutation(len(options))[: settings.pool_size]
    )
    texts = [
        plan.templates.render_state(task[index].state, question.type, question.instructions)
        for index in indices
    ]
    states, mine_here, vectors = scorer.vectors(texts, [options.texts[slot] for slot in pool], stage)

    found = {}
    for start in range(0, len(mine_here), ROWS_AT_ONCE):
        scores = (states[start : start + ROWS_AT_ONCE] @ vectors.T).cpu()
        for position, row_scores in zip(mine_here[start : start + ROWS_AT_ONCE], scores, strict=True):
            right = list(target_slots(task[indices[position]], options))
            best = pool[row_scores.topk(min(len(pool), stage.mined_options + len(right))).indices.numpy()]
            found[indices[position]] = best[~np.isin(best, right)][: stage.mined_options]
    return {index: slots for part in scorer.ranks.gather(found) for index, slots in part.items()}


def mined_to_tensors(mined: Mined) -> dict[str, Tensor]:
    """A matrix for each source: the example in column 0, then its slots, padded with -1."""
    return {
        name: torch.nn.utils.rnn.pad_sequence(
            [torch.tensor([index, *found[index]]) for index in sorted(found)],
            batch_first=True,
            padding_value=-1,
        )
        for name, found in mined.items()
    }


def mined_from_tensors(tensors: Mapping[str, Tensor]) -> Mined:
    return {
        name: {int(row[0]): row[1:][row[1:] >= 0] for row in matrix.numpy()}
        for name, matrix in tensors.items()
    }
