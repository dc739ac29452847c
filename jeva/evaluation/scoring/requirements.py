"""Bounds on metrics, such as `accuracy>=0.9`, that let an evaluation gate a build."""

import operator
import re
from dataclasses import dataclass

from jeva.errors import JevaError, excerpt, suggestion
from jeva.evaluation.scoring.glossary import GLOSSARY
from jeva.evaluation.scoring.results import Results

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(r"\s*([^<>=]+?)\s*(>=|<=|==|>|<)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)\s*")


@dataclass(frozen=True)
class Requirement:
    """One `--require` bound."""

    text: str
    scope: frozenset[str]
    """Names of a suite, a part or a condition, which narrow where the bound applies."""
    metric: str
    comparison: str
    bound: float

    def misses(self, results: Results, system: str) -> list[str]:
        """One line for each place where the system's metric is out of bounds or missing."""
        values: dict[str, float | None] = {}
        flattered, unmeasured = [], []
        for experiment in results.experiments:
            conditions = self.scope - {experiment.suite, experiment.part}
            work = experiment.systems.get(system)
            if not conditions and (work is None or not work.answered):
                values[experiment.name] = None
            having = [group for group, named in experiment.figures.items() if self.metric in named]
            if conditions:
                groups = [group for group in having if conditions == set(group.split("/"))]
            else:
                groups = [group for group in having if group not in experiment.slices]
            for group in [""] if "" in groups else groups:
                if obstacle := experiment.unmeasured_in(group, self.metric).get(system):
                    unmeasured.append(f"{self.text}: in {experiment.name}, {obstacle.remark}")
                metric = experiment.figures[group][self.metric].get(system)
                values[f"{experiment.name}/{group}".rstrip("/")] = metric.value if metric else None
            if groups and work and work.on_training_rows:
                flattered.append(experiment.name)
        if flattered:
            return [
                f"{self.text}: {place} holds the model's training rows. Give held-out ones"
                for place in flattered
            ]
        if unmeasured:
            return list(dict.fromkeys(unmeasured))
        if not values:
            return [f"{self.text}: this evaluation has no such metric"]
        return [
            f"{self.text}: {place} has {'no such metric' if value is None else f'{value:.6g}'}"
            for place, value in values.items()
            if value is None or not _COMPARISONS[self.comparison](value, self.bound)
        ]


def parse_requirement(text: str) -> Requirement:
    if not (match := _FORM.fullmatch(text)):
        raise JevaError(f"--require {excerpt(text)}: expected a bound such as 'accuracy>=0.9', in quotes.")
    *scope, metric = match[1].split("/")
    if metric not in GLOSSARY:
        raise JevaError(
            f"--require {excerpt(text)}: {metric!r} is not a metric. {suggestion(metric, GLOSSARY)}"
        )
    bound = float(match[3])
    if GLOSSARY[metric].unit != "number" and not 0 <= bound <= 1:
        raise JevaError(f"--require {excerpt(text)}: {metric} runs from 0 to 1, so 90% is 0.9.")
    return Requirement(text, frozenset(scope), metric, match[2], bound)
