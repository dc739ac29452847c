"""The one table: systems by headline figures, as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jeva import escaping
from jeva.disk import write_text
from jeva.evaluation.glossary import BEST_IS_LEAST, heading, show
from jeva.evaluation.reporting.tables import cell_of
from jeva.evaluation.results import MetricResult, Results


class Column(NamedTuple):
    """One headline figure of one part."""

    place: str
    figure: str
    by_system: Mapping[str, MetricResult]

    @property
    def title(self) -> str:
        return f"{self.place}: {heading(self.figure)}"

    def is_best(self, system: str) -> bool:
        """Systems that show the same digits share the mark."""
        if system not in self.by_system or len(self.by_system) < 2:
            return False
        pick = min if self.figure in BEST_IS_LEAST else max
        best = pick(result.value for result in self.by_system.values())
        return show(self.figure, self.by_system[system].value) == show(self.figure, best)


def columns(results: Results) -> list[Column]:
    found = []
    for experiment in results.experiments:
        part = experiment.name if len(results.suites) > 1 else experiment.part
        for condition, name in experiment.headline:
            place = f"{part}, {condition}" if condition else part
            found.append(Column(place, name, experiment.figures[condition][name]))
    return found


def write_tables(results: Results, out: Path) -> None:
    systems, table = [system.name for system in results.systems], columns(results)
    write_text(out / "table.md", _markdown(systems, table))
    write_text(out / "table.tex", _latex(systems, table))
    write_text(out / "table.csv", _csv(systems, table))


def _rows(
    systems: Sequence[str], table: Sequence[Column], escape: Callable[[str], str], bold: str
) -> list[list[str]]:
    def shown(column: Column, system: str) -> str:
        cell = cell_of(column.figure, column.by_system.get(system))
        value = bold % cell.value if column.is_best(system) else cell.value
        return f"{value} {cell.interval}".strip()

    header = ["System", *(escape(column.title) for column in table)]
    return [header, *([escape(system), *(shown(column, system) for column in table)] for system in systems)]


def _markdown(systems: Sequence[str], table: Sequence[Column]) -> str:
    header, *rows = _rows(systems, table, escaping.markdown, "**%s**")
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---", *["--:"] * len(table)], *rows])


def _latex(systems: Sequence[str], table: Sequence[Column]) -> str:
    header, *rows = (
        " & ".join(row) + r" \\" for row in _rows(systems, table, escaping.latex, r"\textbf{%s}")
    )
    begin = rf"\begin{{tabular}}{{l{'r' * len(table)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def _csv(systems: Sequence[str], table: Sequence[Column]) -> str:
    """A line a figure, with plain numbers as `results.json` has them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["system", "part", "figure", "value", "low", "high", "rows", "best"])
    for system in systems:
        for column in table:
            if result := column.by_system.get(system):
                names = map(escaping.spreadsheet, (system, column.place, column.figure))
                interval = result.interval or ("", "")
                writer.writerow([*names, result.value, *interval, result.rows, column.is_best(system)])
    return text.getvalue()
