"""The batch plan: a step's rows are a pure function of the seed, the step and the mined options."""

from collections.abc import Mapping

import numpy as np

from jeva.data.sampling import Row, Sampling, draw_rows
from jeva.data.schedule import Schedule, generator
from jeva.data.tasks import Task
from jeva.decisions.templates import Templates

# By source and then example: the slots of the wrong options that the model liked most.
Mined = dict[str, dict[int, np.ndarray]]


class BatchPlan:
    """Draws the rows of any step."""

    def __init__(
        self, tasks: Mapping[str, Task], schedule: Schedule, templates: Templates, seed: int
    ) -> None:
        self.tasks, self.schedule, self.templates, self.seed = tasks, schedule, templates, seed

    def rows(self, step: int, mined: Mined) -> list[Row]:
        homes = self.schedule.span_of(step).homes
        rows = []
        for name, indices in self.schedule.examples(step, step).items():
            home = homes[name]
            sampling = Sampling(home.options, home.none_rate, vary_wording=True, draws=home.draws)
            rng = generator(self.seed, "options", name, step)
            hard = mined.get(name) if home.mined_options else None
            rows += draw_rows(self.tasks[name], indices, self.templates, sampling, rng, hard)
        return rows
