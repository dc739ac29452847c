"""Results as rows of text, for the terminal and for the report."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jeva.evaluation.scoring.glossary import heading, show
from jeva.evaluation.scoring.results import Estimate, ExperimentResult, MetricResult, Results, SystemInfo
from jeva.terminal import console, print_table, printable

ROUNDING = 1e-5  # two float32 paths through one model differ by up to this
UNMEASURED = "n/a"


class Cell(NamedTuple):
    """One system's metric, as text."""

    value: str = "-"
    interval: str = ""
    difference: str = ""
    differs: bool = False
    """Whether the interval of the difference from the first system leaves out zero."""


class Line(NamedTuple):
    """One metric of every system, as a table's row."""

    condition: str
    metric: str
    heading: str
    rows: int
    cells: list[Cell]


def lines(experiment: ExperimentResult) -> Iterator[Line]:
    """A line a metric, with a cell a system. A condition is named on its first line only."""
    for condition, metrics in experiment.figures.items():
        shown = condition
        for name, by_system in metrics.items():
            if name == "answered" and all(metric.value == 1 for metric in by_system.values()):
                continue
            yield line_of(experiment, condition, name)._replace(condition=shown)
            shown = ""


def line_of(experiment: ExperimentResult, condition: str, name: str) -> Line:
    by_system, unmeasured = experiment.figures[condition][name], experiment.unmeasured_in(condition, name)
    cells = [
        Cell(UNMEASURED) if system in unmeasured else cell_of(name, by_system.get(system))
        for system in experiment.systems
    ]
    rows = max((metric.rows for metric in by_system.values()), default=0)
    return Line(condition, name, heading(name), rows, cells)


def system_limits(system: SystemInfo) -> Iterator[str]:
    """Those that hold in every part."""
    if system.truncated:
        yield f"{system.name}: texts cut to its length limit: {system.truncated:,}"
    if system.option_budget:
        yield f"{system.name}: not asked questions of more than {system.option_budget:,} options"


def remarks(experiment: ExperimentResult) -> list[str]:
    """What a reader of its table must know."""
    unmeasured = dict.fromkeys(one.remark for one in experiment.unmeasured)
    unanswered = [
        f"{name}: {problem.count:,} of {work.requests:,} requests {problem.status}. "
        f"The first, {problem.first_place}: {problem.first_reason}"
        for name, work in experiment.systems.items()
        for problem in work.problems
    ]
    at_chance = [
        f"{name} is no better than chance here, within its interval. Its other metrics say little."
        for name, work in experiment.systems.items()
        if work.at_chance
    ]
    return [*experiment.limits, *unmeasured, *unanswered, *at_chance]


def print_results(results: Results) -> None:
    terminal = console()
    for experiment in results.experiments:
        if experiment.ran:
            _print_table(experiment, results.titles)
        else:
            terminal.print(printable(f"\n{experiment.name}: not run"), style="bold")
        for remark in [*remarks(experiment), *experiment.notes]:
            terminal.print(printable(remark))
    stars = " *: differs from the first system, by the paired interval." if results.systems[1:] else ""
    terminal.print(f"\nIn brackets: the 95% interval.{stars}")
    for system in results.systems:
        for limit in system_limits(system):
            terminal.print(printable(limit))


def _print_table(experiment: ExperimentResult, titles: Mapping[str, str]) -> None:
    rows = [
        [line.condition, line.heading, f"{line.rows:,}"]
        + [f"{cell.value} {cell.interval}{' *' * cell.differs}".strip() for cell in line.cells]
        for line in lines(experiment)
    ]
    rows.append(["", "on this source", "", *(work.trained for work in experiment.systems.values())])
    first = 0 if any(experiment.figures) else 1  # without conditions, their column is left out
    header = ["", "metric", "rows", *(titles[name] for name in experiment.systems)]
    print_table(
        f"{experiment.name}: {experiment.items:,} questions", header[first:], [row[first:] for row in rows]
    )


def cell_of(name: str, metric: MetricResult | None) -> Cell:
    if metric is None:
        return Cell()
    cell = Cell(show(name, metric.value), _interval(name, metric))
    if (
        (difference := metric.difference) is None
        or difference.interval is None
        or not any(difference.interval)
    ):
        return cell
    low, high = difference.interval
    text = f"{show(name, difference.value, signed=True)} {_interval(name, difference)}"
    return cell._replace(difference=text.strip(), differs=low > ROUNDING or high < -ROUNDING)


def _interval(name: str, estimate: Estimate) -> str:
    ends = [show(name, end) for end in estimate.interval or ()]
    return f"[{', '.join(ends)}]" if len(set(ends)) == 2 else ""
