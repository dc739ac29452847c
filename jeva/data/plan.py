"""The batch plan: a step's rows are a pure function of the seed, the step and the mined options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from jeva.data.sampling import Row, Sampling, draw_rows, pointwise_rows
from jeva.data.schedule import Schedule, generator
from jeva.data.stages import Stage
from jeva.data.tasks import Task
from jeva.decisions.templates import Templates, Text

# By source and then example: the slots of the wrong options that the model liked most.
Mined = dict[str, dict[int, np.ndarray]]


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
            sampling = Sampling(home.options, home.none_rate, vary_wording=True, draws=home.draws)
            rng = generator(self.seed, "options", name, step)
            hard = mined.get(name) if home.mined_options else None
            rows += draw_rows(self.tasks[name], indices, self.templates, sampling, rng, hard)
            if self.fits_pointwise:
                more = pointwise_rows(self.tasks[name], indices, self.templates, rng)
                rows += [row for row in more if self.fits_pointwise(row.state, span.stage)]
        return rows
