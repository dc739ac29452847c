"""The one table: systems by headline figures, as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jeva import escaping
from jeva.disk import write_text
from jeva.evaluation.glossary import BEST_IS_LEAST, heading, show
from jeva.evaluation.reporting.tables import cell_of
from jeva.evaluation.results import MetricResult, Results

INCOMPLETE = "Some requests went unanswered. They count as wrong in accuracy, and are left out elsewhere."


class Column(NamedTuple):
    """One headline figure of one part."""

    place: str
    figure: str
    by_system: Mapping[str, MetricResult]
    incomplete: Collection[str]
    """The systems that left some of these requests unanswered."""

    @property
    def title(self) -> str:
        return f"{self.place}: {heading(self.figure)}"

    def is_best(self, system: str) -> bool:
        """Systems that show the same digits share the mark."""
        whole = {name: result for name, result in self.by_system.items() if name not in self.incomplete}
        if system not in whole or len(whole) < 2:
            return False
        pick = min if self.figure in BEST_IS_LEAST else max
        best = pick(result.value for result in whole.values())
        return show(self.figure, self.by_system[system].value) == show(self.figure, best)


def columns(results: Results) -> list[Column]:
    found = []
    for experiment in results.experiments:
        part = experiment.name if len(results.suites) > 1 else experiment.part
        for condition, name in experiment.headline:
            place = f"{part}, {condition}" if condition else part
            figures = experiment.figures[condition]
            if answered := figures.get("answered"):
                incomplete = [system for system, share in answered.items() if share.value < 1]
            else:
                incomplete = [system for system, work in experiment.systems.items() if work.problems]
            found.append(Column(place, name, figures[name], incomplete))
    return found


def write_tables(results: Results, out: Path) -> None:
    write_columns([system.name for system in results.systems], columns(results), out)


def write_columns(systems: Sequence[str], table: Sequence[Column], out: Path) -> None:
    write_text(out / "table.md", _markdown(systems, table))
    write_text(out / "table.tex", _latex(systems, table))
    write_text(out / "table.csv", _csv(systems, table))


def _rows(
    systems: Sequence[str], table: Sequence[Column], escape: Callable[[str], str], bold: str, dagger: str
) -> list[list[str]]:
    def shown(column: Column, system: str) -> str:
        cell = cell_of(column.figure, column.by_system.get(system))
        value = bold % cell.value if column.is_best(system) else cell.value
        return f"{value}{dagger * (system in column.incomplete)} {cell.interval}".strip()

    header = ["System", *(escape(column.title) for column in table)]
    return [header, *([escape(system), *(shown(column, system) for column in table)] for system in systems)]


def _markdown(systems: Sequence[str], table: Sequence[Column]) -> str:
    header, *rows = _rows(systems, table, escaping.markdown, "**%s**", "†")
    text = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---", *["--:"] * len(table)], *rows])
    return text + f"\n† {INCOMPLETE}\n" * any(column.incomplete for column in table)


def _latex(systems: Sequence[str], table: Sequence[Column]) -> str:
    header, *rows = (
        " & ".join(row) + r" \\" for row in _rows(systems, table, escaping.latex, r"\textbf{%s}", r"\dag{}")
    )
    begin = rf"\begin{{tabular}}{{l{'r' * len(table)}}}"
    note = ["", rf"\dag{{}} {INCOMPLETE}"] * any(column.incomplete for column in table)
    return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", *note, ""])


def _csv(systems: Sequence[str], table: Sequence[Column]) -> str:
    """A line a figure, with plain numbers as `results.json` has them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["system", "part", "figure", "value", "low", "high", "rows", "best", "all_answered"])
    for system in systems:
        for column in table:
            if result := column.by_system.get(system):
                names = map(escaping.spreadsheet, (system, column.place, column.figure))
                interval = result.interval or ("", "")
                marks = column.is_best(system), system not in column.incomplete
                writer.writerow([*names, result.value, *interval, result.rows, *marks])
    return text.getvalue()
