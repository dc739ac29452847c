"""Rows of a sheet that are not data: totals below it, and a second header or notes above it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from jeva.data.formats.grid import LABEL_NAMES, TEXT_NAMES, Table, cell_text, column_key, folded
from jeva.data.tables.columns import Columns, reads_as_prose
from jeva.data.tables.labels import as_number

SUMMARIES = {
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "average",
    "mean",
    "count",
    "summe",
    "gesamt",
}
LAST_ROWS, FEWEST_ROWS = 3, 8
WAY_OUT = "Delete it, or pass --skip-bad-rows. If it is data, move it to the middle"


def stray_rows(table: Table, columns: Columns) -> Iterator[tuple[int, str]]:
    """Each one's number, and the reason."""
    for number, cells in table.rows[1:][-LAST_ROWS:]:
        first, *others = [text for cell in cells if (text := cell_text(cell))] or [""]
        is_numbers = others and all(as_number(text.replace(",", "")) is not None for text in others)
        if (
            folded(first).rstrip(":") in SUMMARIES
            and is_numbers
            and not _has_usual_labels(cells, table, columns)
        ):
            yield number, f"this looks like a row of totals. {WAY_OUT}"
    if len(table.rows) >= FEWEST_ROWS and columns.labels and _begins_with_notes(table, columns):
        yield table.rows[0][0], f"this looks like a second header, or notes on the columns. {WAY_OUT}"


def _has_usual_labels(row: list[Any], table: Table, columns: Columns) -> bool:
    return all(
        cell_text(row[position]) and sum(cells[position] == row[position] for _, cells in table.rows) > 1
        for position in columns.labels.values()
    )


def _begins_with_notes(table: Table, columns: Columns) -> bool:
    """Its labels occur nowhere else, though most labels do, and its cells are unlike their columns'."""
    (_, first), *rest = table.rows
    text, *_ = columns.text.values()
    is_unlike = column_key(cell_text(first[text])) in TEXT_NAMES or _is_bracketed(cell_text(first[text]))
    if cell_text(first[text]).isalpha() and not reads_as_prose(cell_text(first[text])):
        is_unlike |= all(reads_as_prose(cell_text(cells[text])) for _, cells in rest[:200])
    for position in columns.labels.values():
        own, counts = cell_text(first[position]), Counter(cell_text(cells[position]) for _, cells in rest)
        is_list = isinstance(first[position], list) or own.startswith("[")
        if not own or is_list or own in counts or 4 * list(counts.values()).count(1) > len(counts):
            return False
        is_wordy = len(own.split()) > 3 + max(len(label.split()) for label in counts)
        is_unlike |= is_wordy or _is_bracketed(own) or column_key(own) in LABEL_NAMES
    return is_unlike


def _is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in ("()", "<>")
