"""Tables and progress bars. Users' text is shown as text, never read as markup or escape codes."""

import os
import re
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def discard_output() -> None:
    """Once standard output has failed, or Python would complain when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console(*, stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not terminal.is_terminal:
        terminal.width = 200  # a log file has no right edge to wrap at
    return terminal


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, stderr: bool = False
) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    terminal = console(stderr=stderr)
    terminal.print(f"\n{printable(title)}", style="bold")
    terminal.print(table)
