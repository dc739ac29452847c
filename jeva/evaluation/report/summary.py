"""The one table: systems by headline metrics, as Markdown, LaTeX and CSV."""

import csv
import io
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from jeva import markup
from jeva.evaluation.report.tables import UNMEASURED, cell_of, system_limits
from jeva.evaluation.scoring.glossary import BEST_IS_LEAST, GLOSSARY, heading, show
from jeva.evaluation.scoring.results import MetricResult, Results

TABLES = ("table.md", "table.tex", "table.csv")

INCOMPLETE = "Some requests went unanswered. They count as wrong in accuracy, and are left out elsewhere."
TRAINED = "The system was trained on this source."
PRINTED = {
    "accuracy": "Accuracy",
    "recall_at_5": "Recall@5",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "none_auroc": "None AUROC",
    "flip_rate": "Flip rate",
    "changed": "Changed",
    "both_right": "Both right",
    "latency_ms": "Latency (ms)",
    "speedup": "Speed-up",
}

Titles = Mapping[str, str]
"""What each system is called, by its name."""


class Marks(NamedTuple):
    """The footnote signs of one format."""

    incomplete: str
    trained: str


class Column(NamedTuple):
    """One headline metric of one part."""

    part: str
    metric: str
    by_system: Mapping[str, MetricResult]
    incomplete: Collection[str]
    """The systems that left some of these requests unanswered."""
    trained: Collection[str]
    unmeasured: Collection[str] = ()
    notes: Sequence[str] = ()
    """Its samples and caps, and why it cannot measure a system."""
    condition: str = ""

    @property
    def place(self) -> str:
        return f"{self.part}, {self.condition}" if self.condition else self.part

    @property
    def title(self) -> str:
        return f"{self.place}: {heading(self.metric)}"

    @property
    def rows(self) -> int:
        return max((result.rows for result in self.by_system.values()), default=0)

    def is_best(self, system: str) -> bool:
        """Among the systems that answered all the rows. Those that show the same digits share the mark."""
        whole = {
            name: result
            for name, result in self.by_system.items()
            if name not in self.incomplete and result.rows == self.rows
        }
        if system not in whole or len(whole) < 2:
            return False
        pick = min if self.metric in BEST_IS_LEAST else max
        best = pick(result.value for result in whole.values())
        return show(self.metric, self.by_system[system].value) == show(self.metric, best)


def columns(results: Results) -> list[Column]:
    found, everywhere = [], [limit for system in results.systems for limit in system_limits(system)]
    suites = {experiment.suite for experiment in results.experiments}
    for experiment in results.experiments:
        part = experiment.name if len(suites) > 1 else experiment.part
        trained = [system for system, work in experiment.systems.items() if work.trained == "trained"]
        for condition, name in experiment.headline:
            metrics = experiment.figures[condition]
            if answered := metrics.get("answered"):
                incomplete = [system for system, fraction in answered.items() if fraction.value < 1]
            else:
                incomplete = [system for system, work in experiment.systems.items() if work.problems]
            unmeasured = experiment.unmeasured_in(condition, name)
            column = Column(
                part, name, metrics[name], incomplete, trained, [*unmeasured], condition=condition
            )
            notes = [*experiment.limits, *(one.remark for one in unmeasured.values())]
            if name == "latency_ms" and column.rows < experiment.items:
                notes.append(f"Latency is the median of {column.rows:,} of the questions.")
            found.append(column._replace(notes=[*(f"{part}: {note}" for note in notes), *everywhere]))
    return found


def render_tables(systems: Titles, table: Sequence[Column]) -> dict[str, str]:
    """By file name."""
    return {
        name: render(systems, table) for name, render in zip(TABLES, (_markdown, _latex, _csv), strict=True)
    }


def _summary_rows(
    systems: Titles, table: Sequence[Column], escape: Callable[[str], str], bold: str, marks: Marks
) -> list[list[str]]:
    def shown(column: Column, system: str) -> str:
        if system in column.unmeasured:
            return UNMEASURED
        result = column.by_system.get(system)
        cell = cell_of(column.metric, result)
        value = bold % cell.value if column.is_best(system) else cell.value
        value += marks.incomplete * (system in column.incomplete) + marks.trained * (system in column.trained)
        text = f"{value} {cell.interval}".strip()
        if result and result.rows < column.rows and system not in column.incomplete:
            return f"{text} n={result.rows}"
        return text

    return [[escape(title), *(shown(column, name) for column in table)] for name, title in systems.items()]


def _footnotes(table: Sequence[Column], escape: Callable[[str], str], marks: Marks) -> str:
    incomplete = f"\n{marks.incomplete} {INCOMPLETE}\n" * any(column.incomplete for column in table)
    trained = f"\n{marks.trained} {TRAINED}\n" * any(column.trained for column in table)
    notes = dict.fromkeys(note for column in table for note in column.notes)
    return incomplete + trained + "".join(f"\n{escape(note)}\n" for note in notes)


def _markdown(systems: Titles, table: Sequence[Column]) -> str:
    marks = Marks("†", "‡")
    header = ["System", *(markup.markdown(column.title) for column in table)]
    rows = _summary_rows(systems, table, markup.markdown, "**%s**", marks)
    return f"{markup.table(header, rows)}\n{_footnotes(table, markup.markdown, marks)}"


def _latex(systems: Titles, table: Sequence[Column]) -> str:
    marks = Marks(r"\dag{}", r"\ddag{}")
    rows = _summary_rows(systems, table, markup.latex, r"\textbf{%s}", marks)
    lines = [
        rf"\begin{{tabular}}{{l{'r' * len(table)}}}",
        r"\hline",
        *map(_latex_row, _latex_header(table)),
        r"\hline",
        *map(_latex_row, rows),
        r"\hline",
        r"\end{tabular}",
        _footnotes(table, markup.latex, marks),
    ]
    return "\n".join(lines)


def _latex_header(table: Sequence[Column]) -> Iterator[list[str]]:
    """Each part spans its metrics, and each metric its conditions. It needs no package."""
    paths = [
        (markup.latex(one.part), _latex_heading(one.metric), markup.latex(one.condition)) for one in table
    ]
    depth = 3 if any(column.condition for column in table) else 2
    for level in range(1, depth + 1):
        spans = ((path[-1], len(list(same))) for path, same in groupby(path[:level] for path in paths))
        cells = [rf"\multicolumn{{{width}}}{{c}}{{{name}}}" for name, width in spans]
        yield ["System" if level == depth else "", *cells]


def _latex_heading(metric: str) -> str:
    unit = "" if GLOSSARY[metric].unit == "number" else r" (\%)"
    return PRINTED[metric] + unit + (r" $\downarrow$" if metric in BEST_IS_LEAST else r" $\uparrow$")


def _latex_row(cells: Sequence[str]) -> str:
    return " " + " & ".join(cells) + r" \\"


def _csv(systems: Titles, table: Sequence[Column]) -> str:
    """A line a metric, with plain numbers as `results.json` has them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "system",
            "part",
            "figure",
            "value",
            "low",
            "high",
            "rows",
            "best",
            "all_answered",
            "trained",
            "notes",
        ]
    )
    for system in systems:
        for column in table:
            if system in column.by_system or system in column.unmeasured:
                result = column.by_system.get(system, MetricResult(value=math.nan, rows=0))
                *names, notes = map(
                    markup.spreadsheet, (system, column.place, column.metric, " | ".join(column.notes))
                )
                interval = result.interval or ("", "")
                marks = column.is_best(system), system not in column.incomplete, system in column.trained
                writer.writerow([*names, result.value, *interval, result.rows, *marks, notes])
    return text.getvalue()
