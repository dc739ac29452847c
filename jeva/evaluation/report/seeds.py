"""The mean and spread over models that differ only in their seed."""

from collections import defaultdict
from statistics import fmean, stdev

from jeva.evaluation.report.summary import columns
from jeva.evaluation.scoring.glossary import show
from jeva.evaluation.scoring.results import Results

TITLE = "Over seeds: the mean, and the standard deviation"


def seed_table(results: Results) -> list[list[str]]:
    """A header, and then a row for each recipe that has several seeds. Empty if there is none."""
    by_recipe: dict[str, dict[int, str]] = defaultdict(dict)
    for system in results.systems:
        if system.recipe and system.seed is not None:
            by_recipe[system.recipe].setdefault(system.seed, system.name)
    table, rows = columns(results), []
    for names in (list(seeds.values()) for seeds in by_recipe.values() if len(seeds) > 1):
        first = next(system for system in results.systems if system.name == names[0])
        shared = {key: value for key, value in first.differences.items() if key != "seed"}
        together = first.model_copy(update={"name": ", ".join(names), "differences": shared})
        rows.append([together.title, str(len(names))])
        for column in table:
            values = [column.by_system[name].value for name in names if name in column.by_system]
            shown = (show(column.metric, statistic(values)) for statistic in (fmean, stdev))
            rows[-1].append(" ± ".join(shown) if len(values) == len(names) else "-")
    return [["models", "seeds", *(column.title for column in table)], *rows] if rows else []
