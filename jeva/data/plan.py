"""The batch plan: a step's rows are a pure function of the seed, the step and the mined options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jeva.data.sampling import Row, Sampling, draw_rows, pointwise_rows
from jeva.data.schedule import Schedule, generator
from jeva.data.stages import Stage
from jeva.data.tasks import Task
from jeva.decisions import Choice
from jeva.decisions.templates import Templates, Text

# By source and then example: the slots of the wrong options that the model liked most.
Mined = dict[str, dict[int, np.ndarray]]


class Distilled(NamedTuple):
    """A text, as the model reads it and as the starting encoder does."""

    student: Text
    teacher: Text


@dataclass(frozen=True)
class BatchPlan:
    """Draws the rows of any step."""

    tasks: Mapping[str, Task]
    schedule: Schedule
    templates: Templates
    seed: int
    fits_pointwise: Callable[[Text, Stage], bool] | None = None
    """Given for a joint model, which also gets those pointwise rows whose question fits the stage."""

    def rows(self, step: int, mined: Mined) -> list[Row]:
        span = self.schedule.span_of(step)
        rows = []
        for name, indices in self.schedule.examples(step, step).items():
            home = span.homes[name]
            sampling = Sampling(
                home.options,
                home.none_rate,
                vary_wording=True,
                draws=home.draws,
                example_rate=home.example_rate,
            )
            rng = generator(self.seed, "options", name, step)
            hard = mined.get(name) if home.mined_options else None
            rows += draw_rows(self.tasks[name], indices, self.templates, sampling, rng, hard)
            if self.fits_pointwise:
                more = pointwise_rows(self.tasks[name], indices, self.templates, rng)
                rows += [row for row in more if self.fits_pointwise(row.state, span.stage)]
        return rows

    def distilled(self, step: int) -> list[Distilled]:
        """Half of them are put under a Choice of the stage's own sources. The teacher never reads that."""
        stage, rng = self.schedule.span_of(step).stage, generator(self.seed, "distil", step)
        if stage.distil is None:
            return []
        texts = []
        for number in range(stage.distil.texts):
            task = self.tasks[rng.choice(stage.distil.sources)]
            state = task[int(rng.integers(len(task)))].state
            bare = self.templates.render_as_option(state, "choice")
            asker = self.tasks[rng.choice(list(stage.sources))]
            example = asker[int(rng.integers(len(asker)))]
            if number % 2 or not isinstance(example.question, Choice):
                texts.append(Distilled(bare, bare))
            else:
                wordings = asker.wordings_of(example)
                wording = wordings[rng.integers(len(wordings))]
                texts.append(Distilled(self.templates.render_state(state, example.question, wording), bare))
        return texts
